"""Run a study's steps, except those whose command and files are as they last left them."""

import hashlib
import inspect
import re
import shlex
from importlib import import_module
from pathlib import Path

import typer
from runs import partial_ner
from steps import Step, Steps, Variables

DONE = Path("training", "done")


def steps_of(study: str, given: dict[str, str]) -> Steps:
    file, _, part = study.partition(".")
    return getattr(import_module(f"studies.{file}"), part or "steps")(Variables(given))


def words_of(step: Step) -> list[str]:
    if isinstance(step, str):
        return ["partial-ner", *shlex.split(step)]
    keywords = (f"{key}={value}" for key, value in step.keywords.items())
    return [step.func.__name__, *map(str, step.args), *keywords]


def paths_in(words: list[str]) -> list[Path]:
    """The paths that the words name, also as in `--dev=PATH`, `names:PATH` and within `@PATH`."""
    paths = []
    for word in words:
        if "/" in (ending := re.split("[@=:]", word)[-1]):
            paths.append(Path(word if Path(word).exists() else ending))
        if word.startswith("@"):
            paths += paths_in(shlex.split(Path(word[1:]).read_text("utf-8"), comments=True))
    return paths


def stamp_of(step: Step) -> Path:
    """A file whose name changes with the step, and with any of its inputs or outputs."""
    code = "" if isinstance(step, str) else inspect.getsource(step.func)
    digest = hashlib.sha256(repr([words_of(step), code]).encode())
    for path in paths_in(words_of(step)):
        for file in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return DONE / digest.hexdigest()


def run(step: Step, force: bool) -> None:
    line = shlex.join(words_of(step))
    if not force and stamp_of(step).exists():
        print(f"Skipping, as nothing changed and --vars.force is not true: {line}")
        return
    print(f"Running: {line}", flush=True)
    if isinstance(step, str):
        partial_ner(*shlex.split(step))
    else:
        step()
    DONE.mkdir(parents=True, exist_ok=True)
    stamp_of(step).touch()


def main(study: str, variables: list[str]) -> None:
    """STUDY is a file in studies/, or FILE.FUNCTION for a part of one. VARIABLES are NAME=VALUE."""
    given = dict(variable.split("=", 1) for variable in variables)
    for step in steps_of(study, given):
        if given["only"] in " ".join(words_of(step)):
            run(step, force=given["force"].lower() == "true")


if __name__ == "__main__":
    typer.run(main)
