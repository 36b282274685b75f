"""Write records as a DocBin, with no Doc made."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import Any, TextIO

from ...annotation import DECLARATION, GIVEN_SENTENCES, INCOMPLETE, REJECTED
from .docbin import BEGINS, CONFIDENCE, INSIDE, NUMBER_COLUMNS, OUTSIDE, OWN_DATA
from .packing import BinWriter, Groups, Keys
from .records import Layers, Record, WriteState
from .tokens import Tokens, spaces_after

_NO_LAYERS = Layers([], {}, {}, {}, {})
_KNOWN_SIZES = 10_000


def write(records: Iterable[Record], file: TextIO, state: WriteState) -> None:
    with BinWriter(state.notes) as writer:
        add_all(writer, records, state.corpus)
        writer.write(file.buffer)


def add_all(writer: BinWriter, records: Iterable[Record], corpus: str) -> None:
    """Add records whose tokens have been fitted to their mentions."""
    keys = writer.keys
    # Most records have only a declaration, which is the same for all of one size.
    declarations: dict[tuple, bytes] = {}
    for record in records:
        text, tokens, layers = record.text, record.tokens or [], record.layers or _NO_LAYERS
        columns = _entity_columns(record, keys)
        if layers.columns:
            columns |= _other_columns(layers, tokens, keys)
        columns["ORTH"] = array("Q", [keys[text[start:end]] for start, end in tokens])
        if record.sentence_starts and tokens:
            columns["SENT_START"] = _sentence_column(record.sentence_starts, tokens)
        is_usual = not (layers.groups or record.shares or record.rejected)
        size = record.types, len(tokens), tokens[-1][1] if tokens else 0
        if not (groups := is_usual and declarations.get(size)):
            groups = writer.packed_groups(_groups(record, layers, corpus, keys))
            if is_usual and len(declarations) < _KNOWN_SIZES:
                declarations[size] = groups
        is_lost = record.spacing_is_lost
        spaces = b"\1" * len(tokens) if is_lost else bytes(spaces_after(record))
        writer.add(columns, spaces, is_lost, layers.cats, groups, _user_data(record, layers))


def _user_data(record: Record, layers: Layers) -> dict[Any, Any]:
    data: dict[Any, Any] = dict(layers.extensions)
    for key, value in record.fields.items():
        data[f"source_{key}" if key in OWN_DATA else key] = value
    for key, value in (("id", record.id), ("title_end", record.title_end)):
        if value is not None:
            data[key] = value
    if record.sentence_starts and record.tokens:
        data[GIVEN_SENTENCES] = True
    for mention in record.mentions:
        if mention.confidence is not None:
            data[*CONFIDENCE, mention.start, mention.end] = float(mention.confidence)
    return data


def _sentence_column(starts: list[int], tokens: Tokens) -> array:
    marks = array("q", [-1]) * len(tokens)
    for start in (0, *starts):
        if (first := bisect_left(tokens, (start,))) < len(tokens):
            marks[first] = 1
    return marks


def _entity_columns(record: Record, keys: Keys) -> dict[str, array]:
    tokens = record.tokens or []
    blank = array("Q", bytes(8 * len(tokens)))
    columns = {"ENT_IOB": array("Q", [OUTSIDE]) * len(tokens), "ENT_TYPE": blank[:]}
    for start, end, label, _, concept in record.unknown + record.mentions:
        first, stop = bisect_left(tokens, (start,)), bisect_left(tokens, (end,))
        for index in range(first, stop):
            columns["ENT_IOB"][index] = (INSIDE if index > first else BEGINS) if label else 0
            columns["ENT_TYPE"][index] = keys[label]
        if concept:
            concepts = columns.setdefault("ENT_KB_ID", blank)
            concepts[first:stop] = array("Q", [keys[concept]]) * (stop - first)
    return columns


def _groups(record: Record, layers: Layers, corpus: str, keys: Keys) -> Groups:
    size, spans = len(record.text), {}
    if record.types is not None:
        spans[DECLARATION] = [(0, size, name, corpus, "") for name in sorted(record.types)]
    if shares := sorted((name, share) for name, share in record.shares.items() if share != 1):
        spans[INCOMPLETE] = [(0, size, name, str(share or ""), "") for name, share in shares]
    if record.rejected:
        spans[REJECTED] = [(*span[:3], "", "") for span in record.rejected]
    groups: dict[str, Any] = layers.groups | {key: (key, {}, each) for key, each in spans.items()}
    return {
        key: (name, attrs, [_span(record.tokens or [], keys, *span) for span in each])
        for key, (name, attrs, each) in groups.items()
    }


def _span(
    tokens: Tokens, keys: Keys, start: int, end: int, label: str, kb_id: str, span_id: str
) -> tuple:
    first, stop = bisect_left(tokens, (start,)), bisect_left(tokens, (end,))
    characters = (tokens[first][0], tokens[stop - 1][1]) if first < stop else (start, start)
    return keys[span_id], keys[kb_id], keys[label], first, stop, *characters


def _other_columns(layers: Layers, tokens: Tokens, keys: Keys) -> dict[str, array]:
    columns = layers.columns
    if tokens != layers.tokens:
        columns = _after_splitting(layers, tokens)
    return {
        name: array("q", values)
        if name in NUMBER_COLUMNS
        else array("Q", map(keys.__getitem__, values))
        for name, values in columns.items()
    }


def _after_splitting(layers: Layers, tokens: Tokens) -> dict[str, list]:
    """Each piece of a token that a mention split has its tags, and hangs on the first piece."""
    starts = [start for start, _ in layers.tokens]
    olds = [max(bisect_right(starts, start) - 1, 0) for start, _ in tokens]
    columns = {name: [values[old] for old in olds] for name, values in layers.columns.items()}
    for index, old in enumerate(olds):
        changes: dict[str, Any] = (
            {} if tokens[index] == layers.tokens[old] else {"NORM": "", "LEMMA": ""}
        )
        head = old + layers.columns["HEAD"][old] if "HEAD" in columns else old
        if index and olds[index - 1] == old:
            changes |= {"DEP": "dep", "SENT_START": -1}
            head = old
        changes["HEAD"] = min(bisect_left(olds, head), len(olds) - 1) - index
        for name in changes.keys() & columns.keys():
            columns[name][index] = changes[name]
    return columns
