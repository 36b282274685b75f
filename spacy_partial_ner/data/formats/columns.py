"""Column files: a token a row, in IOB1, IOB2, IOBES or BILOU."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple, TextIO

from ...files import InputError, lines
from .records import ReadState, Record
from .schemes import Tag, decode, parse_tag

_DOCUMENT_MARKER = re.compile(r"-*doc[-_ ]?start-*", re.IGNORECASE)
_HEADER = re.compile(r"(ner|bio|iob|entity)?[-_ ]?(tags?|labels?|ner|ne|entity|class)", re.I)
_QUOTED = re.compile(r'"(?:[^"]|"")+"')
_TEXT_COMMENT = "# text = "
_SAMPLE_ROWS, _KNOWN_ROWS = 200, 100_000


class _Layout(NamedTuple):
    separator: str
    width: int
    token: int
    tag: int


def read(path: Path, state: ReadState) -> Iterator[Record]:
    numbered = lines(path, state.encoding)
    sample = _opening(numbered)
    layout = _layout(path, [line for _, line in sample], state)
    rows: list[tuple[str, Tag]] = []
    text, first_line, is_first_row = None, 0, True
    # Most rows of a corpus have been seen before.
    known: dict[str, tuple[str, Tag]] = {}
    for number, line in chain(sample, numbered, [(0, "")]):
        if rows and line in known:
            rows.append(known[line])
            continue
        cells = _cells(line, layout.separator)
        if not cells or _is_marker(cells, layout.token):
            if rows or (text is not None and not text.strip()):
                record = _record(rows, text, f"{path}:{first_line}", state.notes)
                record.id = state.default_id(first_line)
                yield record
            rows, text = [], None
            continue
        tag = parse_tag(cells[layout.tag]) if len(cells) == layout.width else None
        if line.startswith(_TEXT_COMMENT) and not rows:
            text = _stated_text(line)
        elif tag and cells[layout.token]:
            first_line = first_line if rows else number
            rows.append((cells[layout.token], tag))
            if len(known) < _KNOWN_ROWS:
                known[line] = rows[-1]
            is_first_row = False
        elif line.lstrip().startswith("#"):
            state.notes["comment lines skipped"] += 1
        elif is_first_row and len(cells) == layout.width and _HEADER.fullmatch(cells[layout.tag]):
            state.notes["header rows skipped"] += 1
        else:
            raise InputError(f"{path}:{number}", _fault(cells, layout))


def write(records: Iterable[Record], file: TextIO, notes: Counter[str]) -> None:
    """IOB2 with tabs. A comment keeps the text where the tokens alone would not."""
    for record in records:
        tokens = [span for span in record.tokens or () if record.text[slice(*span)].strip()]
        words = [" ".join(record.text[start:end].split()) for start, end in tokens]
        if marker := next(filter(_DOCUMENT_MARKER.fullmatch, words), None):
            raise InputError(record.where, f"the token {marker!r} would end a column document")
        tags = ["O"] * len(record.text)
        for start, end, *_ in record.unknown:
            tags[start:end] = ["-"] * (end - start)
        for start, end, label, *_ in record.mentions:
            tags[start:end] = [f"B-{label}", *[f"I-{label}"] * (end - start - 1)]
        if not words or " ".join(words) != record.text:
            file.write(f"{_TEXT_COMMENT}{json.dumps(record.text, ensure_ascii=False)}\n")
        for word, (start, _) in zip(words, tokens):
            quoted = '"{}"'.format(word.replace('"', '""')) if _QUOTED.fullmatch(word) else word
            file.write(f"{quoted}\t{tags[start]}\n")
        file.write("\n")


def _opening(numbered: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    """The file's first lines, as far as it takes to see a sample of rows."""
    opening, rows = [], 0
    for number, line in numbered:
        opening.append((number, line))
        rows += bool(line.strip()) and not line.startswith("#")
        if rows == _SAMPLE_ROWS:
            break
    return opening


def _layout(path: Path, sample: list[str], state: ReadState) -> _Layout:
    tag = state.tag_column - 1 if state.tag_column else -1
    sample = [line for line in sample if line.strip() and not line.startswith(_TEXT_COMMENT)]

    def table(separator: str) -> list[list[str]]:
        rows = (_cells(line, separator) for line in sample)
        return [
            row
            for row in rows
            if len(row) > max(tag, 1) and parse_tag(row[tag]) and not _is_marker(row, 1)
        ]

    separator, rows = max(((mark, table(mark)) for mark in "\t,;|"), key=lambda pair: len(pair[1]))
    if rows:
        width = Counter(map(len, rows)).most_common(1)[0][0]
    else:
        width = max([2, *(len(_cells(line, separator)) for line in sample[:1])])
    token = (state.token_column or 1) - 1
    if not state.token_column and width > 2 and _is_numbering([row[0] for row in rows]):
        state.notes["files whose first column numbers the rows, read from the second"] += 1
        token = 1
    if not (0 <= token < width and tag < width and token != tag % width):
        cause = f"the token and the tag must be two different columns out of {width}"
        raise InputError(path, f"{cause}; check --token-column and --tag-column")
    return _Layout(separator, width, token, tag)


def _is_numbering(cells: list[str]) -> bool:
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    numbers = list(map(int, cells))
    return all(b - a in (0, 1) or b <= 1 for a, b in zip(numbers, numbers[1:]))


def _cells(line: str, separator: str) -> list[str]:
    if separator != "\t":
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator), [])
    elif "\t" in line.strip():
        cells = line.split("\t")
        if '"' in line:
            # Spreadsheets quote every cell, or just those that hold a quotation mark.
            everywhere = all(_QUOTED.fullmatch(cell.strip()) for cell in cells)
            cells = [_unquoted(cell.strip(), everywhere) for cell in cells]
    elif line.startswith("\t") and line.strip():
        cells = ["", line]
    else:
        return line.split()
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _unquoted(cell: str, always: bool) -> str:
    if _QUOTED.fullmatch(cell) and (always or '""' in cell):
        return cell[1:-1].replace('""', '"')
    return cell


def _is_marker(cells: list[str], token: int) -> bool:
    return any(map(_DOCUMENT_MARKER.fullmatch, cells[: token + 1]))


def _fault(cells: list[str], layout: _Layout) -> str:
    if len(cells) == 1:
        return f"the row {cells[0][:40]!r} has no tag (if this is no column file, set --format)"
    if len(cells) != layout.width:
        return f"this row has {len(cells)} columns, and the others have {layout.width}"
    if not cells[layout.token]:
        return "the row has no token"
    return (
        f"{cells[layout.tag][:40]!r} is not a tag such as O or B-Type "
        "(--tag-column picks another column, --format another format)"
    )


def _stated_text(line: str) -> str:
    stated = line.removeprefix(_TEXT_COMMENT).rstrip("\n")
    with suppress(ValueError):
        return json.loads(stated) if stated.startswith('"') else stated
    return stated


def _record(
    rows: list[tuple[str, Tag]], text: str | None, where: str, notes: Counter[str]
) -> Record:
    words = [word for word, _ in rows]
    tokens = None if text is None else _find_tokens(words, text)
    if text is None or tokens is None:
        if text is not None:
            notes["text comments that do not match their tokens, ignored"] += 1
        record = Record(" ".join(words), where, spacing_is_lost=True)
        ends = accumulate(len(word) + 1 for word in words)
        tokens = [(end - 1 - len(word), end - 1) for word, end in zip(words, ends)]
    else:
        record = Record(text, where)
    record.tokens = tokens
    record.mentions, record.unknown = decode(tokens, [tag for _, tag in rows], notes)
    return record


def _find_tokens(words: list[str], text: str) -> list[tuple[int, int]] | None:
    """Where each word is in `text`; None unless the text is just those words and white space."""
    solid = [index for index, character in enumerate(text) if not character.isspace()]
    squeezed = ["".join(word.split()) for word in words]
    if "".join(squeezed) != "".join(text.split()):
        return None
    ends = accumulate(map(len, squeezed))
    return [(solid[end - len(word)], solid[end - 1] + 1) for word, end in zip(squeezed, ends)]
