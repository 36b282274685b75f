"""spaCy's DocBin, straight to records and back. `docbin_writer` has the way back."""

import zlib
from collections.abc import Iterator
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import numpy as np

from ...annotation import DECLARATION, GIVEN_SENTENCES, INCOMPLETE, REJECTED
from ...files import InputError
from ...spans import Mention
from .opening import Opening
from .packing import SPAN, Keys, Unpacker, symbols
from .records import Layers, ReadState, Record
from .tokens import Tokens

# What our pipelines and readers keep in a Doc's user_data, as against the user's own fields.
OWN_DATA = ("id", "title_end", GIVEN_SENTENCES, "entity_subtypes")
CONFIDENCE = ("._.", "confidence")
STRING_COLUMNS = ("NORM", "LEMMA", "POS", "TAG", "MORPH", "DEP", "ENT_ID")
NUMBER_COLUMNS = ("HEAD", "SENT_START")
INSIDE, OUTSIDE, BEGINS = 1, 2, 3


def recognises(opening: Opening) -> bool:
    return opening.suffix == ".spacy"


def read(path: Path, state: ReadState) -> Iterator[Record]:
    try:
        yield from _records(path.read_bytes(), str(path), state)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, IndexError, zlib.error):
        raise InputError(path, "this is not a DocBin, or it is cut short") from None


def _records(data: bytes, where: str, state: ReadState) -> Iterator[Record]:
    stored, unpack = Unpacker()(zlib.decompress(data)), Unpacker()
    keys, names = Keys(), {number: name for name, number in symbols().items()}
    strings = names | {keys[string]: string for string in stored["strings"]}
    attributes = [names[number] for number in stored["attrs"]]
    table = np.frombuffer(stored["tokens"], "uint64").reshape(-1, len(attributes))
    lengths = np.frombuffer(stored["lengths"], "int32").tolist()
    for index, (size, end) in enumerate(zip(lengths, accumulate(lengths))):
        own = {
            k: v[index]
            for k in ("cats", "flags", "span_groups", "user_data")
            if (v := stored.get(k))
        }
        columns = _columns(attributes, table[end - size : end], strings)
        is_lost = bool(own.get("flags", {}).get("has_unknown_spaces"))
        spaces = b"\1" * (size - 1) + b"\0" if is_lost else stored["spaces"][end - size : end]
        try:
            record = _text(columns.pop("ORTH", []), spaces, f"{where}: document {index + 1}")
        except InputError as error:
            state.reject(error)
            continue
        record.spacing_is_lost = is_lost
        data_of_user = unpack(own["user_data"]) if own.get("user_data") else {}
        groups = _groups(own.get("span_groups"), unpack, strings)
        _annotate(record, columns, groups, data_of_user, own.get("cats") or {}, state)
        record.id = data_of_user.get("id", state.default_id(index + 1))
        yield record


def _columns(attributes: list[str], rows: np.ndarray, strings: dict[int, str]) -> dict[str, list]:
    """Each attribute that any token has, as strings or as signed numbers."""
    columns: dict[str, list] = {}
    for name, values in zip(attributes, rows.T):
        if name in (*NUMBER_COLUMNS, "ENT_IOB") and values.any():
            columns[name] = values.astype("int32").tolist()
        elif name in (*STRING_COLUMNS, "ORTH", "ENT_TYPE", "ENT_KB_ID") and values.any():
            columns[name] = [strings[key] for key in values.tolist()]
    return columns


def _text(words: list[str], spaces: bytes, where: str) -> Record:
    pieces = [word + " " * space for word, space in zip(words, spaces)]
    starts = accumulate(map(len, pieces), initial=0)
    return Record(
        "".join(pieces), where, tokens=[(at, at + len(w)) for w, at in zip(words, starts)]
    )


def _groups(data: bytes | None, unpack: Unpacker, strings: dict[int, str]) -> dict[str, Any]:
    packed = unpack(data) if data else ()
    groups = {}
    for group_bytes in packed:
        group = unpack(group_bytes)
        spans = [
            (start, end, *(strings.get(key, "") for key in (label, kb_id, span_id)))
            for span_id, kb_id, label, _, _, start, end in map(SPAN.unpack, group["spans"])
        ]
        # The first versions of spaCy 3 stored a list of groups, with no keys.
        for key in packed[group_bytes] if isinstance(packed, dict) else [group["name"]]:
            groups[key] = group["name"], group["attrs"], spans
    return groups


def _annotate(
    record: Record, columns: dict, groups: dict, data: dict, cats: dict, state: ReadState
) -> None:
    tokens, size = record.tokens or [], len(record.text)
    record.title_end = data.get("title_end")
    record.fields = {
        k: _thawed(v) for k, v in data.items() if isinstance(k, str) and k not in OWN_DATA
    }
    starts = [start for (start, _), mark in zip(tokens, columns.get("SENT_START", ())) if mark == 1]
    if data.get(GIVEN_SENTENCES):
        record.sentence_starts = starts or None
    if data.get(GIVEN_SENTENCES) or len(starts) < 2 and -1 not in columns.get("SENT_START", ()):
        columns.pop("SENT_START", None)
    entities = [columns.pop(name, [none] * len(tokens)) for name, none in _ENTITY_COLUMNS]
    declared, incomplete, rejected = (
        groups.pop(key)[2] if key in groups else None for key in (DECLARATION, INCOMPLETE, REJECTED)
    )
    if state.text_only:
        columns.pop("ENT_ID", None)
    else:
        if state.span_group is None:
            record.mentions, record.unknown = _entities(tokens, *entities)
            record.is_annotated = declared is not None or any(entities[0])
            if groups and not record.is_annotated:
                state.notes[
                    f"documents with only the span groups {sorted(groups)}; see --span-group"
                ] += 1
        elif state.span_group in groups:
            record.mentions = [
                Mention(start, end, label, None, kb_id)
                for start, end, label, kb_id, _ in groups[state.span_group][2]
            ]
            declared = None
        else:
            cause = f"there is no span group {state.span_group!r}, only {sorted(groups)}"
            raise InputError(record.where, cause)
        record.mentions = [m._replace(confidence=_confidence(data, m)) for m in record.mentions]
        record.rejected = [
            Mention(start, min(end, size), label) for start, end, label, *_ in rejected or ()
        ]
        record.shares = {
            label: float(share) if share else None for _, _, label, share, _ in incomplete or ()
        }
        record.types = None if declared is None else _shared_types(declared)
    extensions = {k: v for k, v in data.items() if isinstance(k, tuple) and k[:2] != CONFIDENCE}
    if columns or groups or cats or extensions:
        record.layers = Layers(tokens, columns, groups, cats, extensions)


_ENTITY_COLUMNS = (("ENT_IOB", 0), ("ENT_TYPE", ""), ("ENT_KB_ID", ""))


def _entities(
    tokens: Tokens, roles: list[int], labels: list[str], concepts: list[str]
) -> tuple[list[Mention], list[Mention]]:
    mentions: list[Mention] = []
    for index, ((start, end), role, label) in enumerate(zip(tokens, roles, labels)):
        if label and role == INSIDE and mentions and mentions[-1].end == tokens[index - 1][1]:
            mentions[-1] = mentions[-1]._replace(end=end)
        elif label and role in (INSIDE, BEGINS):
            mentions.append(Mention(start, end, label, None, concepts[index]))
    runs = [list(run) for role, run in groupby(zip(roles, tokens), lambda row: row[0]) if not role]
    return mentions, [Mention(run[0][1][0], run[-1][1][1], "") for run in runs]


def _confidence(data: dict, mention: Mention) -> float | None:
    labelled = CONFIDENCE[0], f"{CONFIDENCE[1]} {mention.label}", *mention[:2]
    return data.get(labelled, data.get((*CONFIDENCE, *mention[:2])))


def _shared_types(spans: list[tuple]) -> frozenset[str]:
    """A Doc that was joined from several has a declaration for each; what they share holds."""
    parts = [
        {span[2] for span in part} for _, part in groupby(sorted(spans), lambda span: span[:2])
    ]
    return frozenset(set.intersection(*parts) if parts else ())


def _thawed(value: Any) -> Any:
    """Lists are unpacked as tuples, since the keys of extensions are lists."""
    if isinstance(value, dict):
        return {key: _thawed(each) for key, each in value.items()}
    return list(map(_thawed, value)) if isinstance(value, tuple) else value
