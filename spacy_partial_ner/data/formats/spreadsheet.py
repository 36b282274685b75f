"""CSV and TSV tables of texts, a record a row. We write a CSV with an entity a row."""

import ast
import csv
import json
import pickle
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from ...files import InputError
from .items import Item, records_of
from .json_fields import is_prose
from .opening import Opening
from .records import ReadState, Record, WriteState, renamed_apart
from .rows import header_and_rows, names_the_text, table_of_texts

_COLUMNS = ["id", "entity", "label", "start", "end", "confidence", "kb_id", "text"]
_ITEM = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|-?\d+""")
_LIST_START = re.compile(r"\[[\[{'\"]")
_FORMULA = re.compile(r"['\t\r]|\s*(?!-?\d+(\.\d+)?\Z)[-=+@]")


def recognises(opening: Opening) -> bool:
    state = opening.state
    is_named = opening.suffix in (".csv", ".tsv")
    if state.text_field or is_named and state.text_only:
        return True
    if is_named and any(_LIST_START.search(line) for line in opening.lines[:20]):
        return True
    rows = table_of_texts([opening.first], opening.path).rows
    if is_named:
        return any(names_the_text(header, state) for header in rows)
    # Under any other name the line may be prose, where a space follows each comma.
    return any(len(header) > 1 and "text" in map(str.lower, header) for header in rows)


def read(path: Path, state: ReadState) -> Iterator[Record]:
    header, rows = header_and_rows(path, state)
    header = [name or f"column {number}" for number, name in enumerate(header, 1)]
    if twice := [name for name, count in Counter(header).items() if count > 1]:
        raise InputError(path, f"two columns are called {twice[0]!r}; the first row must name them")

    def items() -> Iterator[Item]:
        for number, cells in rows:
            where = f"{path}:{number}"
            if len(cells) >= len(header) and not any(cells[len(header) :]):
                yield dict(zip(header, cells)), where, number
            else:
                cause = f"this row has {len(cells)} cells, and the header has {len(header)}"
                state.reject(InputError(where, cause))

    if header[: len(_COLUMNS)] == _COLUMNS:
        return records_of(_gathered(items()), state)
    sample = list(islice(rest := items(), 200))
    name = _text_column(path, header, sample, state)
    if state.text_only and name:
        return records_of(chain(sample, rest), state)
    return records_of((_parsed(*item, name) for item in chain(sample, rest)), state)


def _text_column(path: Path, header: list[str], sample: list[Item], state: ReadState) -> str:
    named = {name.lower(): name for name in header}
    for option, given in (("text_field", state.text_field), ("id_field", state.id_field)):
        if given and given.lower() not in named:
            cause = f'`{option}="{given}"` is none of the columns {", ".join(header)}'
            raise InputError(path, cause)
    chosen = named.get((state.text_field or "text").lower())
    if chosen or "tokens" in named or not header:
        return chosen or ""

    def holds_prose(name: str) -> bool:
        cells = [row[name] for row, *_ in sample]
        return 2 * sum(is_prose(cell) and not cell.startswith("[") for cell in cells) > len(cells)

    prose = list(filter(holds_prose, header))
    if len(prose) != 1 or is_prose(prose[0]):
        cause = f"it is unclear which column holds the text, of {', '.join(n[:30] for n in header)}"
        raise InputError(path, f'{cause}; name it with `text_field`, or use `format="text"`')
    return prose[0]


def _parsed(row: dict[str, Any], where: str, number: int, text: str) -> Item:
    """The row with its lists parsed, as Label Studio and pandas save mentions, tokens and tags."""
    for name, cell in row.items():
        if name != text and re.fullmatch(r"\[([\[{'\"\d].*)?\]", cell, re.DOTALL):
            # NumPy prints its arrays with no commas, and Python would join their strings.
            items = _ITEM.findall(cell)
            is_array = not _ITEM.sub("", cell).strip("[] \r\n")
            for parse in (ast.literal_eval, json.loads):
                with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
                    row[name] = parse(f"[{','.join(items)}]" if is_array else cell)
    return row, where, number


def _gathered(rows: Iterable[Item]) -> Iterator[Item]:
    """The records of a CSV that we wrote. A record's text stands in its first row only."""
    current: Item | None = None
    for row, where, number in rows:
        row = {_plain(name): _plain(cell) for name, cell in row.items()}
        name, entity, label, start, end, confidence, concept, text = map(row.pop, _COLUMNS)
        if text or not label:
            yield from [current] if current else ()
            fields = {key: cell for key, cell in row.items() if cell}
            current = {**fields, "id": name or None, "text": text, "spans": []}, where, number
        if not current or (current[0]["id"] or "") != name:
            raise InputError(where, "this entity's text is in no row just above it")
        if label:
            span = {"start": start, "end": end, "label": label, "text": entity, "kb_id": concept}
            with suppress(ValueError):
                span["confidence"] = float(confidence)
            current[0]["spans"].append(span)
    yield from [current] if current else ()


def write(records: Iterable[Record], file: TextIO, state: WriteState) -> None:
    """A record with no entity has one row too, and unknown stretches have the label `-`."""
    names: dict[str, None] = {}
    # The header has every record's fields, so the rows wait for it in a file.
    with tempfile.TemporaryFile() as waiting:
        count = 0
        for record in records:
            fields = {str(name): as_cell(value) for name, value in record.fields.items()}
            names |= dict.fromkeys(fields)
            pickle.dump((list(_rows(record)), fields), waiting)
            count += 1
        waiting.seek(0)
        # Excel takes a file for UTF-8 only if it has a byte-order mark.
        file.write("\ufeff")
        writer = csv.writer(file)
        writer.writerow(map(as_cell, [*_COLUMNS, *renamed_apart(names, _COLUMNS)]))
        for _ in range(count):
            rows, fields = pickle.load(waiting)
            writer.writerows([*row, *(fields.get(name, "") for name in names)] for row in rows)


def _rows(record: Record) -> Iterator[list[str]]:
    marked = sorted(record.mentions + [stretch._replace(label="-") for stretch in record.unknown])
    entities: list[list[Any]] = []
    for start, end, label, confidence, concept, _ in marked:
        rounded = None if confidence is None else round(float(confidence), 4)
        entities.append([record.text[start:end], label, start, end, rounded, concept])
    for number, cells in enumerate(entities or [[None] * 6]):
        yield list(map(as_cell, [record.id, *cells, None if number else record.text]))


def as_cell(value: Any) -> str:
    """A spreadsheet takes what starts with = + - or @ for a formula, unless ' stands before it."""
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _plain(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
