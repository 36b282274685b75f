"""One reader or writer a format, and how a path's format is told. Nothing here knows spaCy."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from ...files import InputError, raw_lines
from . import bioc, brat, columns, jsonl, pubtator, text
from .records import ReadState

READERS = {
    "columns": columns.read,
    "pubtator": pubtator.read,
    "brat": brat.read,
    "bioc": bioc.read,
    "jsonl": jsonl.read_lines,
    "json": jsonl.read_array,
    "text": text.read,
}
WRITERS = {"columns": columns.write, "pubtator": pubtator.write, "jsonl": jsonl.write}
_ALIASES = {
    **dict.fromkeys(("conll", "tsv", "iob", "iob1", "iob2", "bio", "iobes", "bilou"), "columns"),
    **dict.fromkeys(("prodigy", "doccano", "ndjson"), "jsonl"),
    **dict.fromkeys(("label-studio", "labelstudio"), "json"),
    "spacy": "docbin",
    "xml": "bioc",
    "ann": "brat",
}
_NOT_DATA = re.compile(r"(readme|licen[cs]e|copying|notice)(\..*)?|.*\.(md|conf|dtd|key|pdf)", re.I)


def named(name: str) -> str:
    """The format that a `--format` value means."""
    known = [*READERS, "docbin"]
    found = _ALIASES.get(name.lower(), name.lower())
    if found not in known:
        raise ValueError(f"There is no format {name!r}. The formats are {', '.join(known)}.")
    return found


def of_output(path: Path) -> str:
    suffix = path.suffix.lower().lstrip(".")
    found = _ALIASES.get(suffix, suffix)
    if found not in (*WRITERS, "docbin"):
        raise InputError(path, "the name must end in .spacy, .jsonl, .tsv, .conll or .pubtator")
    return found


def files(path: Path, name: str | None, state: ReadState) -> Iterator[tuple[Path, str]]:
    """Each file to read at or under `path`, with its format."""
    chosen = named(name) if name else None
    if not path.exists():
        raise InputError(path, "no such file or folder")
    if not path.is_dir():
        yield path, chosen or detect(path, state)
        return
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(p.startswith(".") for p in file.relative_to(path).parts)
    ]
    brat_folders = {file.parent for file in found if file.suffix.lower() == ".ann"}
    for file in found:
        is_brat_text = file.suffix.lower() == ".txt" and file.parent in brat_folders
        if is_brat_text and brat.partner(file, ".ann"):
            continue
        if is_brat_text and not state.text_only:
            state.notes[f"texts with no .ann file skipped ({file.parent.name})"] += 1
        elif _NOT_DATA.fullmatch(file.name):
            state.notes[f"files skipped ({file.name})"] += 1
        else:
            yield file, chosen or detect(file, state)


def detect(path: Path, state: ReadState) -> str:
    suffix = path.suffix.lower()
    if suffix == ".spacy":
        return "docbin"
    if suffix == ".ann" or suffix == ".txt" and brat.partner(path, ".ann"):
        return "brat"
    if suffix == ".xml":
        return "bioc"
    if not path.is_file():
        raise InputError(path, "a stream can be read once only, so name its format with --format")
    with closing(raw_lines(path, state.encoding)) as numbered:
        opening = list(islice(filter(None, (line.strip() for _, line in numbered)), 2))
    first = opening[0] if opening else ""
    if pubtator.TEXT_LINE.match(first) and not first.startswith(("{", "[")):
        return "pubtator"
    if re.match(r"<(\?xml|!DOCTYPE|collection)", first):
        return "bioc"
    if re.match(r"\[\s*(\{|\]$)", " ".join(opening)) and not re.match(r"\[\s+[{\]]\s+\w", first):
        return "json"
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\{\s*"[^"\t]+"\s*:', first):
        return "json" if first == "{" or suffix == ".json" and not _is_json(first) else "jsonl"
    if suffix == ".pubtator":
        return "pubtator"
    is_columns = _ALIASES.get(suffix.lstrip(".")) == "columns"
    return "text" if state.text_only and not is_columns else "columns"


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
