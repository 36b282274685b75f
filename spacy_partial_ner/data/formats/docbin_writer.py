"""Write records as a DocBin, with no Doc made."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import Any, TextIO

from ...annotation import DECLARATION, GIVEN_SENTENCES, INCOMPLETE, REJECTED
from .docbin import BEGINS, CONFIDENCE, INSIDE, NUMBER_COLUMNS, OUTSIDE, OWN_DATA
from .packing import BinWriter, Keys
from .records import Layers, Record, WriteState
from .tokens import Tokens, spaces_after

_NO_LAYERS = Layers([], {}, {}, {}, {})


def write(records: Iterable[Record], file: TextIO, state: WriteState) -> None:
    with BinWriter(state.notes) as writer:
        for record in records:
            add(writer, record, state.corpus)
        writer.write(file.buffer)


def add(writer: BinWriter, record: Record, corpus: str) -> None:
    """Add a record whose tokens have been fitted to its mentions."""
    keys, text, tokens = writer.keys, record.text, record.tokens or []
    layers = record.layers or _NO_LAYERS
    columns = _entity_columns(record, keys) | _other_columns(layers, tokens, keys)
    columns["ORTH"] = array("Q", [keys[text[start:end]] for start, end in tokens])
    data: dict[Any, Any] = {
        f"source_{k}" if k in OWN_DATA else k: v for k, v in record.fields.items()
    }
    data |= {k: v for k, v in (("id", record.id), ("title_end", record.title_end)) if v is not None}
    data |= {
        (*CONFIDENCE, *m[:2]): float(m.confidence)
        for m in record.mentions
        if m.confidence is not None
    }
    if record.sentence_starts and tokens:
        data[GIVEN_SENTENCES] = True
        columns["SENT_START"] = marks = array("q", [-1]) * len(tokens)
        for start in (0, *record.sentence_starts):
            if (first := bisect_left(tokens, (start,))) < len(tokens):
                marks[first] = 1
    groups = {
        key: (name, attrs, [_span(tokens, keys, *span) for span in spans])
        for key, (name, attrs, spans) in (layers.groups | _own_groups(record, corpus)).items()
    }
    is_lost = record.spacing_is_lost
    spaces = b"\1" * len(tokens) if is_lost else bytes(spaces_after(record))
    packed = {name: values.tobytes() for name, values in columns.items()}
    writer.add(packed, spaces, is_lost, layers.cats, groups, layers.extensions | data)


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


def _own_groups(record: Record, corpus: str) -> dict[str, tuple[str, dict, list]]:
    size, spans = len(record.text), {}
    if record.types is not None:
        spans[DECLARATION] = [(0, size, name, corpus, "") for name in sorted(record.types)]
    if shares := sorted((name, share) for name, share in record.shares.items() if share != 1):
        spans[INCOMPLETE] = [(0, size, name, str(share or ""), "") for name, share in shares]
    if record.rejected:
        spans[REJECTED] = [(*span[:3], "", "") for span in record.rejected]
    return {key: (key, {}, each) for key, each in spans.items()}


def _span(
    tokens: Tokens, keys: Keys, start: int, end: int, label: str, kb_id: str, span_id: str
) -> tuple:
    first, stop = bisect_left(tokens, (start,)), bisect_left(tokens, (end,))
    characters = (tokens[first][0], tokens[stop - 1][1]) if first < stop else (start, start)
    return keys[span_id], keys[kb_id], keys[label], first, stop, *characters


def _other_columns(layers: Layers, tokens: Tokens, keys: Keys) -> dict[str, array]:
    columns = layers.columns
    if columns and tokens != layers.tokens:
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
