"""Options that several commands share, and their parsing."""

import json
from collections.abc import Callable, Iterable
from functools import wraps
from inspect import Parameter, Signature, isfunction, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..files import write_text

Corpora = Annotated[
    list[Path], Argument(metavar="CORPUS...", help="Files or folders, in any format.")
]
Model = Annotated[str, Argument(help="A pipeline's folder or package name.")]
Source = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A pipeline, names:[TYPE=]FILE, patterns:FILE, hf:NAME, llm:NAME or predictions.",
    ),
]
Output = Annotated[Path, Option("--output", "-o", help="The folder that gets model-best.")]
Lang = Annotated[str, Option(help="The language, for its tokenizer.")]
GpuId = Annotated[int, Option(help="The GPU to use, or -1 for the CPU.")]
JsonFile = Annotated[Path | None, Option("--json", help="Also write the results as JSON.")]
HtmlFile = Annotated[Path | None, Option("--html", help="Also write a self-contained page.")]
Restrict = Annotated[
    bool,
    Option(
        "--restrict",
        help="The paper's masking: turn off the types that a corpus lacks before decoding. A "
        "Unified-11 model then tends to give their mentions the types that are left.",
    ),
]


def with_groups(command: Callable) -> Callable:
    """A parameter that is `Annotated[T, builder]` is a group of options: the command line shows
    the builder's parameters in its place, and the command gets what that builds of them."""
    own, builders = [], {}
    for name, parameter in signature(command).parameters.items():
        if isfunction(builder := getattr(parameter.annotation, "__metadata__", [None])[0]):
            builders[name] = with_groups(builder)
        else:
            own.append(parameter)
    groups = {name: signature(builder).parameters for name, builder in builders.items()}

    @wraps(command)
    def run(**values: Any) -> Any:
        for name, keys in groups.items():
            values[name] = builders[name](**{key: values.pop(key) for key in keys})
        return command(**values)

    shared = [parameter for group in groups.values() for parameter in group.values()]
    parameters = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in (*own, *shared)]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def names(text: str) -> list[str]:
    found = [name.strip() for name in text.split(",") if name.strip()]
    if not found:
        raise ValueError(f"Expected type names with commas between them, got {text!r}")
    return found


def pairs(
    option: str, values: Iterable[str] | None, cut: Callable = str.rpartition
) -> dict[str, str]:
    found: dict[str, str] = {}
    for value in values or ():
        key, _, setting = (part.strip() for part in cut(value, "="))
        if not key or not setting:
            raise ValueError(f"{option} takes NAME=VALUE, got {value!r}")
        if found.setdefault(key, setting) != setting:
            raise ValueError(f"{option} gives {key!r} two values: {found[key]!r} and {setting!r}")
    return found


def numbers(option: str, values: Iterable[str] | None) -> dict[str, float]:
    return {key: number(option, value) for key, value in pairs(option, values).items()}


def number(option: str, value: str) -> float:
    try:
        return float(value)
    except ValueError:
        raise ValueError(f"{option} needs a number, got {value!r}") from None


def report(tables: Iterable[object], results: Any = None, path: Path | None = None) -> None:
    print("", *tables, sep="\n")
    if path:
        write_text(path, json.dumps(results, indent=1, ensure_ascii=False) + "\n")
