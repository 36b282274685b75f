"""Between format-neutral records and spaCy Docs."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from ..annotation import (
    DECLARATION,
    GIVEN_SENTENCES,
    INCOMPLETE,
    REJECTED,
    annotated_types,
    declare,
    marked_shares,
    register_confidence,
    set_sentences,
)
from ..files import InputError
from ..spans import Mention
from .formats import read_records, write_records
from .formats.docbin import CONFIDENCE, NUMBER_COLUMNS, OWN_DATA, STRING_COLUMNS
from .formats.records import Layers, Record
from .formats.tokens import fit_tokens, spaces_after

__all__ = [
    "declared_doc",
    "layers_of",
    "mentions_of",
    "read_records",
    "to_doc",
    "to_record",
    "token_spans",
    "tokenize",
    "write_records",
]


def tokenize(nlp: Language, record: Record, keep_tokens: bool = True) -> Doc:
    """The record's text as a Doc with its id and sentences, in the file's tokens if it has them."""
    if record.tokens is None or not keep_tokens:
        # Not `make_doc`: its limit on length is for the parser's sake, and records have their own.
        return _with_structure(nlp.tokenizer(record.text), record)
    plain = replace(record, mentions=[], unknown=[], rejected=[])
    fit_tokens(plain)
    return _in_own_tokens(nlp.vocab, plain)


def to_doc(nlp: Language, record: Record, notes: Counter[str]) -> Doc:
    """A Doc with the record's mentions, which must not overlap. Tokens give way to mentions."""
    record = replace(record)
    if record.tokens is None:
        record.tokens = token_spans(nlp.tokenizer(record.text))
    if cutting := fit_tokens(record):
        notes["mentions that split a token"] += cutting
    return _annotated(nlp.vocab, record)


def declared_doc(vocab: Vocab, record: Record, corpus: str) -> Doc:
    """The Doc of a record whose tokens have been fitted, with its declaration."""
    return declare(_annotated(vocab, record), record.types or (), corpus, share=record.shares)


def to_record(doc: Doc, where: str = "", span_group: str | None = None) -> Record:
    """A Doc's text and annotation. The mentions are `doc.ents`, or the span group `span_group`."""
    text = doc.text.removesuffix(" ") if doc.has_unknown_spaces else doc.text
    where = where or f"document {doc.user_data.get('id', repr(text[:30]))}"
    tokens, data = token_spans(doc), doc.user_data
    register_confidence()
    missing = np.diff(np.concatenate([[0], doc.to_array("ENT_IOB") == 0, [0]]))
    runs = np.flatnonzero(missing).reshape(-1, 2) if span_group is None else ()
    if span_group is not None and span_group not in doc.spans:
        raise InputError(where, f"there is no span group {span_group!r}, only {sorted(doc.spans)}")
    record = Record(
        text,
        where,
        data.get("id"),
        mentions=mentions_of(doc.ents if span_group is None else doc.spans[span_group]),
        unknown=[Mention(tokens[first][0], tokens[stop - 1][1], "") for first, stop in runs],
        tokens=tokens,
        spacing_is_lost=doc.has_unknown_spaces and doc.text.endswith(" "),
        types=annotated_types(doc),
        title_end=data.get("title_end"),
        rejected=mentions_of(doc.spans.get(REJECTED, ())),
        shares=marked_shares(doc),
        fields={k: v for k, v in data.items() if isinstance(k, str) and k not in OWN_DATA},
    )
    if data.get(GIVEN_SENTENCES):
        starts = np.flatnonzero(doc.to_array("SENT_START") == 1)
        record.sentence_starts = [tokens[first][0] for first in starts]
    return record


def layers_of(doc: Doc) -> Layers | None:
    """What a Doc says besides its entities, for writing it to a DocBin."""
    columns = {}
    for name in {*STRING_COLUMNS, *NUMBER_COLUMNS} - {"NORM"}:
        values = doc.to_array(name)  # type: ignore[arg-type]
        if name in STRING_COLUMNS and values.any():
            columns[name] = [doc.vocab.strings[key] for key in values.tolist()]
        elif values[name == "SENT_START" :].any():
            columns[name] = values.astype("int32").tolist()
    if doc.user_data.get(GIVEN_SENTENCES):
        columns.pop("SENT_START", None)
    groups = {
        key: (
            group.name,
            group.attrs,
            [(s.start_char, s.end_char, s.label_, s.kb_id_, s.id_) for s in group],
        )  # type: ignore[attr-defined]
        for key, group in doc.spans.items()
        if key not in (DECLARATION, INCOMPLETE, REJECTED)
    }
    extensions = {
        k: v for k, v in doc.user_data.items() if isinstance(k, tuple) and k[:2] != CONFIDENCE
    }
    layers = Layers(token_spans(doc), columns, groups, doc.cats, extensions)
    return layers if layers.kinds() else None


def token_spans(doc: Doc) -> list[tuple[int, int]]:
    rows: Any = doc.to_array([IDX, LENGTH]).reshape(-1, 2).tolist()  # type: ignore[list-item]
    return [(start, start + size) for start, size in rows]


def mentions_of(spans: Iterable[Span]) -> list[Mention]:
    return [Mention(s.start_char, s.end_char, s.label_, s._.confidence, s.kb_id_) for s in spans]


def _in_own_tokens(vocab: Vocab, record: Record) -> Doc:
    words = [record.text[start:end] for start, end in record.tokens or ()]
    spaces = None if record.spacing_is_lost else spaces_after(record)
    return _with_structure(Doc(vocab, words=words, spaces=spaces), record)


def _with_structure(doc: Doc, record: Record) -> Doc:
    for key, value in (("id", record.id), ("title_end", record.title_end)):
        if value is not None:
            doc.user_data[key] = value
    if record.sentence_starts:
        firsts = np.searchsorted(doc.to_array("IDX").astype(int), record.sentence_starts)
        set_sentences(doc, firsts[firsts < len(doc)].tolist())
    return doc


def _annotated(vocab: Vocab, record: Record) -> Doc:
    doc = _in_own_tokens(vocab, record)
    doc.user_data.update({k: v for k, v in record.fields.items() if k not in OWN_DATA})
    tokens = record.tokens or []

    def spans(mentions: list[Mention]) -> list[Span]:
        return [
            Span(doc, bisect_left(tokens, (start,)), bisect_left(tokens, (end,)), label, kb_id=kb)
            for start, end, label, _, kb in mentions
        ]

    entities = spans(record.mentions)
    doc.set_ents(entities, missing=spans(record.unknown))
    if record.rejected:
        doc.spans[REJECTED] = spans(record.rejected)
    for span, mention in zip(entities, record.mentions):
        if mention.confidence is not None:
            register_confidence()
            span._.confidence = mention.confidence
    return doc
