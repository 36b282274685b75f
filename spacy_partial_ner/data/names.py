"""Read name lists and patterns."""

import csv
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from spacy.matcher import Matcher
from spacy.schemas import validate_token_pattern
from spacy.vocab import Vocab

from ..files import InputError, lines
from ..pipeline.name_index import Concept
from .formats.delimiters import Row, Table, best_table, trimmed
from .options import ReadOptions

_TYPE_HEADER = re.compile(r"(entity[ _-]?)?(type|label|tag|class|category)s?", re.I)
_NAME_HEADER = re.compile(r"(entity[ _-]?)?(name|term|text|pattern|mention|string)s?|entity", re.I)
_NEEDS_A_MODEL = {"POS", "TAG", "LEMMA", "MORPH", "DEP", "ENT_TYPE", "ENT_IOB", "ENT_ID", "_"}
_SAMPLE_ROWS = 1000


def read_concepts(path: Path, label: str | None, read: ReadOptions) -> list[Concept]:
    """The entries of a name list. `label` is their type, if it is given."""
    (_, header), *rows = list(_rows(path, read.encoding)) or [(0, [])]
    if not {"id", "name"} <= set(header):
        by_type = read_names(path, label, read.encoding)
        return [Concept(own, (), (name,)) for own, names in by_type.items() for name in names]
    concepts = []
    for _, cells in rows:
        row = defaultdict(str, zip(header, cells))
        ids = filter(None, [row["id"], *row["other_ids"].split("|")])
        names = filter(None, [row["name"], *row["synonyms"].split("|")])
        concepts.append(Concept(label or row["type"], tuple(ids), tuple(names)))
    return concepts


def read_names(path: Path, label: str | None, encoding: str) -> dict[str, list[str]]:
    """Names by type, from a name a line or a table of types and names. "" holds those with none.

    `label` is the type of a list's names, and of a table's rows that have none.
    """
    rows = list(_rows(path, encoding))
    header = next((i for i, (_, cells) in enumerate(rows[:10]) if _headed(cells, rows)), None)
    if header is None:
        kind, name = _columns(path, rows)
    else:
        kind, name = (_find(pattern, rows[header][1]) for pattern in (_TYPE_HEADER, _NAME_HEADER))
        rows = rows[header + 1 :]
    found = defaultdict(list)
    for number, cells in rows:
        own, text = ("" if i is None or i >= len(cells) else cells[i] for i in (kind, name))
        if not text or header is None and kind is not None and len(cells) != 2:
            cause = "the row needs a type and a name, and a name with a comma needs quotation marks"
            raise InputError(f"{path}:{number}", cause)
        found[own or label or ""].append(text)
    if not found:
        raise InputError(path, "no names were found")
    return {unicodedata.normalize("NFC", label): names for label, names in found.items()}


def read_patterns(path: Path, encoding: str) -> list[dict[str, Any]]:
    """Patterns in JSON Lines, or in one JSON array."""
    numbered = [(number, line) for number, line in lines(path, encoding) if line.strip()]
    if numbered and numbered[0][1].lstrip().startswith("["):
        items = _parsed("".join(line for _, line in numbered), str(path))
        patterns = [_checked(item, f"{path}: pattern {n}") for n, item in enumerate(items, 1)]
    else:
        patterns = [_checked(_parsed(line, f"{path}:{n}"), f"{path}:{n}") for n, line in numbered]
    if not patterns:
        raise InputError(path, "no patterns were found")
    return patterns


def _rows(path: Path, encoding: str) -> Iterator[Row]:
    numbered = [(number, line) for number, line in lines(path, encoding) if line.strip()]
    sample = [line for _, line in numbered[:_SAMPLE_ROWS]]

    def is_table(table: Table) -> bool:
        """Names hold commas too, as in `1,2-DMH` or `Smith, John`. So outside a .csv, a comma parts
        cells only under a header, or if what stands on one side of it repeats, as types do."""
        parted = [cells for cells in table.rows if len(cells) > 1]
        if table.delimiter == "\t":
            return bool(parted)
        if len(parted) <= 0.8 * len(sample):
            return False
        kinds = min(len({cells[side] for cells in parted}) for side in (0, -1))
        return path.suffix.lower() == ".csv" or kinds <= len(parted) / 2 or _headed(parted[0], [])

    table = best_table(lambda mark: [_cells(line, mark) for line in sample], is_table)
    delimiter = table.delimiter if is_table(table) else "\t"
    for number, line in numbered:
        if cells := trimmed(_cells(line, delimiter)):
            yield number, cells


def _cells(line: str, delimiter: str) -> list[str]:
    is_quoted = '"' in line and (delimiter != "\t" or line.count('"') % 2 == 0)
    if is_quoted:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    return [" ".join(cell.split()) for cell in cells]


def _headed(cells: list[str], rows: list[Row]) -> bool:
    if len(cells) == 1:
        is_alone = all(len(others) == 1 for _, others in rows[:_SAMPLE_ROWS])
        return is_alone and cells is rows[0][1] and bool(_NAME_HEADER.fullmatch(cells[0]))
    return _find(_NAME_HEADER, cells) is not None and (
        len(cells) > 2 or _find(_TYPE_HEADER, cells) is not None
    )


def _find(pattern: re.Pattern, cells: list[str]) -> int | None:
    return next((i for i, cell in enumerate(cells) if pattern.fullmatch(cell.strip())), None)


def _columns(path: Path, rows: list[Row]) -> tuple[int | None, int | None]:
    """The columns of types and of names. The types come first, unless the second repeats more."""
    wide = [cells for _, cells in rows if len(cells) > 1]
    if not wide:
        return None, 0
    if len(wide[0]) > 2:
        raise InputError(
            path, "this table has over two columns: head two of them `type` and `name`"
        )
    first, second = (len({cells[side] for cells in wide}) for side in (0, 1))
    return (1, 0) if second < first else (0, 1)


def _parsed(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(where, f"bad JSON: {error}") from None


_scratch_vocab = cache(Vocab)


def _checked(item: Any, where: str) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in item.items()} if isinstance(item, dict) else {}
    label, kinds = fields.get("label"), [key for key in ("pattern", "regex") if fields.get(key)]
    if not isinstance(label, str) or not label.strip() or len(kinds) != 1:
        raise InputError(where, 'a pattern needs a "label", and either a "pattern" or a "regex"')
    pattern = fields[kinds[0]]
    if kinds == ["regex"]:
        try:
            re.compile(pattern)
        except (re.error, TypeError) as error:
            raise InputError(where, f"bad regular expression: {error}") from None
    elif not isinstance(pattern, str):
        if faults := validate_token_pattern(pattern):
            raise InputError(where, f"bad token pattern: {faults[0]}")
        if needed := _NEEDS_A_MODEL & {key.upper() for token in pattern for key in token}:
            cause = f"{min(needed)} is set by a trained pipeline, and patterns see the text alone"
            raise InputError(where, f"{cause}. Give that pipeline, with its ruler, as a teacher.")
        try:
            Matcher(_scratch_vocab(), validate=False).add(label, [pattern])
        except (re.error, ValueError) as error:
            raise InputError(where, f"bad token pattern: {error}") from None
    return {"label": unicodedata.normalize("NFC", label.strip()), kinds[0]: pattern}
