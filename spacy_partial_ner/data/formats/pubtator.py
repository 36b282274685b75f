"""PubTator: a title line, an abstract line, then a row for each mention or relation."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from ...files import InputError, lines
from .offsets import Claim, place, whole_number
from .records import ReadState, Record

TEXT_LINE = re.compile(r"([^|\t]+)\|([ta])\|(.*)", re.IGNORECASE | re.DOTALL)
_RELATION_NAME = re.compile(r"[A-Za-z][\w -]*")
_LINE_BREAK = re.compile("[\r\n]")


def read(path: Path, state: ReadState) -> Iterator[Record]:
    name, start = None, ""
    parts: dict[str, str] = {}
    claims: list[Claim] = []
    for number, line in lines(path, state.encoding):
        where = f"{path}:{number}"
        if not line.strip():
            continue
        if match := TEXT_LINE.fullmatch(line.removesuffix("\n")):
            kind = match[2].lower()
            if match[1].strip() != name or kind in parts:
                if name is not None:
                    yield _record(name, parts, claims, start, state)
                name, start, parts, claims = match[1].strip(), where, {}, []
            parts[kind] = match[3]
            continue
        cells = line.rstrip().split("\t")
        if len(cells) < 4:
            raise InputError(where, "expected ID|t|title, ID|a|abstract or a row of tabbed columns")
        if cells[0].strip() != name:
            raise InputError(
                where, f"this row is about {cells[0]!r}, but the text above is {name!r}"
            )
        if _RELATION_NAME.fullmatch(cells[1]) and not (
            len(cells) > 4 and _is_mention(cells, parts)
        ):
            state.notes["relation rows skipped"] += 1
        elif len(cells) < 5:
            raise InputError(where, "a mention row needs an id, two offsets, the text and a type")
        else:
            span = whole_number(cells[1], where), whole_number(cells[2], where)
            claims.append(Claim([span], cells[4], cells[3], where))
    if name is not None:
        yield _record(name, parts, claims, start, state)


def write(records: Iterable[Record], file: TextIO, notes: Counter[str]) -> None:
    for number, record in enumerate(records, 1):
        name = str(number if record.id is None else record.id)
        if not name.strip() or re.search(r"[|\t\r\n]", name):
            raise InputError(record.where, f"the id {name!r} cannot be written in PubTator")
        text, breaks = _LINE_BREAK.subn(" ", record.text)
        if breaks:
            notes["line breaks written as spaces"] += breaks
        cut = record.title_end
        if cut is None:
            cut = text.find(". ") + 1
        if not 0 < cut < len(text) - 1 or text[cut] != " ":
            cut = len(text)
        file.write(f"{name}|t|{text[:cut]}\n{name}|a|{text[cut + 1 :]}\n")
        unknown = [stretch._replace(label="-") for stretch in record.unknown]
        for start, end, label, *_ in sorted(record.mentions + unknown):
            stored = text[start:end].replace("\t", " ")
            file.write(f"{name}\t{start}\t{end}\t{stored}\t{label}\t\n")
        file.write("\n")


def _is_mention(cells: list[str], parts: dict[str, str]) -> bool:
    """Whether a row that starts like a relation is a mention with a mistyped offset."""
    return (
        cells[2].isdecimal() and not cells[3].isdecimal() and cells[3] in " ".join(parts.values())
    )


def _record(
    name: str, parts: dict[str, str], claims: list[Claim], where: str, state: ReadState
) -> Record:
    title, abstract = parts.get("t"), parts.get("a", "")
    if title and not _fits(claims, f"{title} {abstract}"):
        # White space after the title counts in the offsets, unless an editor added it later.
        title = title.rstrip() if _fits(claims, f"{title.rstrip()} {abstract}") else title
    text = abstract if title is None else f"{title} {abstract}" if abstract else title
    record = Record(text, where, name, title_end=len(title or ""))
    if not state.text_only:
        place(record, text, claims, state)
    return record


def _fits(claims: list[Claim], text: str) -> bool:
    return all(text[slice(*claim.fragments[0])] == claim.stored for claim in claims)
