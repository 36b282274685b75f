"""The header and rows of a CSV or TSV file, whose cells may be long and span lines."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...files import InputError
from .opening import lines, suffix_of
from .records import MAX_DOCUMENT_CHARACTERS, ReadState

Row = tuple[int, list[str]]
_TITLE_ROWS = 10


def header_and_rows(path: Path, state: ReadState) -> tuple[list[str], Iterator[Row]]:
    """The names of the columns, and the rows below them that are not empty, each with its line."""
    source = (line for _, line in lines(path, state, newline=""))
    opening = list(islice(source, 100))
    wanted = (state.text_field or "text").lower()
    marks = "\t,;|" if suffix_of(path) == ".tsv" else ",\t;|"
    _, width, delimiter, line = max(
        (_header(opening, mark, wanted) for mark in marks), key=lambda found: found[:2]
    )
    # With one column there is nothing to part, and a text's own commas need no quoting.
    delimiter = delimiter if width > 1 else "\0"
    is_spaced = delimiter in ",;" and f"{delimiter} " in "".join(opening[line - 1 : line])
    dialect = {"delimiter": delimiter, "strict": True, "skipinitialspace": is_spaced}
    if delimiter in "\t\0" and path.is_file() and not _is_quoted(path, state, dialect, line, width):
        dialect["quoting"] = csv.QUOTE_NONE
    rows = (row for row in _rows(chain(opening, source), path, dialect) if "".join(row[1]).strip())
    for number, cells in rows:
        if number >= line:
            return [cell.strip() for cell in cells], rows
        state.notes["rows above the header skipped"] += 1
    return [], rows


def _header(opening: list[str], delimiter: str, wanted: str) -> tuple[bool, int, str, int]:
    """Under one delimiter: whether the header names the text, its width, and its line."""
    rows = [row for row in _rows(opening, Path(), {"delimiter": delimiter}) if any(row[1])]
    for number, cells in rows[:_TITLE_ROWS]:
        if wanted in (cell.strip().lower() for cell in cells):
            return True, len(cells), delimiter, number
    width = max(
        widths := Counter(len(cells) for _, cells in rows), key=widths.__getitem__, default=1
    )
    is_full = (n for n, cells in rows if len(cells) == width and sum(map(bool, cells)) * 2 > width)
    return False, width * (widths[width] > 0.8 * len(rows)), delimiter, next(is_full, 1)


def _is_quoted(path: Path, state: ReadState, dialect: dict, line: int, width: int) -> bool:
    """Whether quotation marks enclose cells. Most programs write TSV with no quoting at all."""
    source = (text for _, text in lines(path, state, newline=""))
    try:
        sizes = Counter(
            len(cells) for n, cells in _rows(source, path, dialect) if n >= line and cells
        )
    except InputError:
        return False
    delimiter = dialect["delimiter"]
    plain = (
        text.count(delimiter) + 1 for n, text in lines(path, state) if n >= line and text.strip()
    )
    return set(sizes) == {width} or set(plain) != {width}


def _rows(source: Iterable[str], path: Path, dialect: dict[str, Any]) -> Iterator[Row]:
    reader = csv.reader(source, **dialect)
    while True:
        number = reader.line_num + 1
        # The csv module has only a global limit, so it is raised for one row at a time.
        usual = csv.field_size_limit(MAX_DOCUMENT_CHARACTERS + 1)
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(f"{path}:{number}", f"bad CSV: {error}") from None
        finally:
            csv.field_size_limit(usual)
        if cells is None:
            return
        yield number, cells
