"""Between format-neutral records and spaCy Docs."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from ..annotation import (
    GIVEN_SENTENCES,
    REJECTED,
    annotated_types,
    declare,
    marked_shares,
    register_confidence,
    set_sentences,
)
from ..files import InputError, replacing
from . import docbins, formats
from .formats.records import Mention, ReadState, Record
from .formats.tokens import fit_tokens, spaces_after

_OWN_DATA = ("id", "title_end", GIVEN_SENTENCES)


def read_records(path: Path, format: str | None, state: ReadState) -> Iterator[Record]:
    for file, name in formats.files(path, format, state):
        reader = _read_docbin if name == "docbin" else formats.READERS[name]
        state.member = "" if file == path else file.relative_to(path).as_posix()
        for record in reader(file, state):
            record.member = state.member
            yield record


def write_docs(docs: Iterable[Doc], path: Path, notes: Counter[str]) -> None:
    """Write in the format that the name says. Nothing is left if this fails."""
    if formats.of_output(path) == "docbin":
        docbins.save(docs, path)
    else:
        write_records(map(to_record, docs), path, notes)


def write_records(records: Iterable[Record], path: Path, notes: Counter[str]) -> None:
    writer = formats.WRITERS[formats.of_output(path)]
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        writer(records, file, notes)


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
        mentions=_mentions(doc.ents if span_group is None else doc.spans[span_group]),
        unknown=[Mention(tokens[first][0], tokens[stop - 1][1], "") for first, stop in runs],
        tokens=tokens,
        spacing_is_lost=doc.has_unknown_spaces and doc.text.endswith(" "),
        types=annotated_types(doc),
        title_end=data.get("title_end"),
        rejected=_mentions(doc.spans.get(REJECTED, ())),
        shares=marked_shares(doc),
        fields={k: v for k, v in data.items() if isinstance(k, str) and k not in _OWN_DATA},
    )
    if data.get(GIVEN_SENTENCES):
        starts = np.flatnonzero(doc.to_array("SENT_START") == 1)
        record.sentence_starts = [tokens[first][0] for first in starts]
    return record


def token_spans(doc: Doc) -> list[tuple[int, int]]:
    rows = doc.to_array([IDX, LENGTH]).reshape(-1, 2).tolist()  # type: ignore[list-item]
    return [(start, start + size) for start, size in rows]


def _mentions(spans: Iterable[Span]) -> list[Mention]:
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
    doc.user_data.update({k: v for k, v in record.fields.items() if k not in _OWN_DATA})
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


def _read_docbin(path: Path, state: ReadState) -> Iterator[Record]:
    for number, doc in enumerate(docbins.docs_of(docbins.load(path), Vocab()), 1):
        record = to_record(doc, f"{path}: document {number}", state.span_group)
        if record.id is None:
            record.id = state.default_id(number)
        yield record
