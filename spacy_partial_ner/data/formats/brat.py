"""brat stand-off: NAME.ann beside NAME.txt."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...files import InputError, lines
from .offsets import Claim, place
from .records import ReadState, Record

_TEXT_BOUND = re.compile(r"T\S*\s+(\S+) +(\d+ +\d+(?: *; *\d+ +\d+)*)(?:\s(.*))?")
_OTHER = re.compile(r"[REAMN#*]\S*\s.*")


def partner(path: Path, suffix: str) -> Path | None:
    names = (path.with_suffix(ending) for ending in (suffix, suffix.upper()))
    return next(filter(Path.is_file, names), None)


def read(path: Path, state: ReadState) -> Iterator[Record]:
    text_path, annotations = partner(path, ".txt"), partner(path, ".ann")
    if not text_path or not annotations:
        raise InputError(path, f"brat needs both {path.stem}.txt and {path.stem}.ann")
    text = "".join(line for _, line in lines(text_path, state.encoding, newline=""))
    record = Record(text, str(text_path), path.stem)
    claims = []
    for number, line in () if state.text_only else lines(annotations, state.encoding):
        where, line = f"{annotations}:{number}", line.strip()
        if match := _TEXT_BOUND.fullmatch(line):
            numbers = [int(offset) for offset in re.findall(r"\d+", match[2])]
            claims.append(Claim(list(zip(numbers[::2], numbers[1::2])), match[1], match[3], where))
        elif _OTHER.fullmatch(line):
            state.notes["event, relation, attribute and note lines skipped"] += 1
        elif line:
            raise InputError(where, "expected a brat line such as 'T1<tab>Type 0 4<tab>text'")
    place(record, text, claims, state)
    yield record
