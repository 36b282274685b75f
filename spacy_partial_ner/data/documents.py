"""Between format-neutral records and spaCy Docs, and reading or writing either at a path."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from ..annotation import DECLARATION, annotated_types, register_confidence
from ..files import replacing
from . import docbins, formats
from .formats.records import MAX_DOCUMENT_CHARACTERS, Mention, ReadState, Record


def read_records(path: Path, format: str | None, state: ReadState) -> Iterator[Record]:
    for file, name in formats.files(path, format, state):
        reader = _read_docbin if name == "docbin" else formats.READERS[name]
        state.member = "" if file == path else file.relative_to(path).as_posix()
        yield from reader(file, state)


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
    """The record's text as a Doc with its id, in the file's own tokens if it has them."""
    if record.tokens is None or not keep_tokens:
        nlp.max_length = max(nlp.max_length, MAX_DOCUMENT_CHARACTERS)
        doc = nlp.make_doc(record.text)
    elif record.spacing_is_lost:
        doc = Doc(nlp.vocab, words=[record.text[start:end] for start, end in record.tokens])
    else:
        doc = _cut_at(nlp.vocab, record.text, {edge for span in record.tokens for edge in span})
    for key, value in (("id", record.id), ("title_end", record.title_end)):
        if value is not None:
            doc.user_data[key] = value
    return doc


def to_doc(nlp: Language, record: Record, notes: Counter[str]) -> Doc:
    """A Doc with the record's mentions, which must not overlap. Tokens give way to mentions."""
    doc = tokenize(nlp, record)
    marked = [*record.mentions, *record.unknown]
    starts, ends = _token_offsets(doc) if marked else ({}, {})
    if cutting := sum(m.start not in starts or m.end not in ends for m in marked):
        notes["mentions that split a token"] += cutting
        edges = {*starts, *ends, *(edge for mention in marked for edge in mention[:2])}
        doc, data = _cut_at(nlp.vocab, record.text, edges), doc.user_data
        doc.user_data.update(data)
        starts, ends = _token_offsets(doc)
    spans = [Span(doc, starts[m.start], ends[m.end] + 1, m.label) for m in marked]
    doc.set_ents(spans[: len(record.mentions)], missing=spans[len(record.mentions) :])
    for span, mention in zip(spans, record.mentions):
        if mention.confidence is not None:
            register_confidence()
            span._.confidence = mention.confidence
    return doc


def to_record(doc: Doc, where: str = "") -> Record:
    text = doc.text.removesuffix(" ") if doc.has_unknown_spaces else doc.text
    tokens = token_spans(doc)
    register_confidence()
    missing = np.diff(np.concatenate([[0], doc.to_array("ENT_IOB") == 0, [0]]))
    runs = np.flatnonzero(missing).reshape(-1, 2)
    return Record(
        text,
        where or f"document {doc.user_data.get('id', repr(text[:30]))}",
        doc.user_data.get("id"),
        mentions=[Mention(e.start_char, e.end_char, e.label_, e._.confidence) for e in doc.ents],
        unknown=[Mention(tokens[first][0], tokens[stop - 1][1], "") for first, stop in runs],
        tokens=tokens,
        spacing_is_lost=doc.has_unknown_spaces,
        types=annotated_types(doc),
        title_end=doc.user_data.get("title_end"),
    )


def _read_docbin(path: Path, state: ReadState) -> Iterator[Record]:
    for number, doc in enumerate(docbins.docs_of(docbins.load(path), Vocab()), 1):
        if groups := len(doc.spans.keys() - {DECLARATION}):
            state.notes["span groups skipped (only doc.ents is read)"] += groups
        record = to_record(doc, f"{path}: document {number}")
        if record.id is None:
            record.id = state.default_id(number)
        yield record


def token_spans(doc: Doc) -> list[tuple[int, int]]:
    return list(zip(*_token_offsets(doc)))


def _token_offsets(doc: Doc) -> tuple[dict[int, int], dict[int, int]]:
    """The token that starts, and the token that ends, at each offset."""
    rows: list[tuple[int, Any]] = list(
        enumerate(doc.to_array([IDX, LENGTH]).reshape(-1, 2).tolist())
    )
    return {start: i for i, (start, _) in rows}, {start + size: i for i, (start, size) in rows}


def _cut_at(vocab: Vocab, text: str, edges: set[int]) -> Doc:
    words: list[str] = []
    spaces: list[bool] = []
    for start, end in pairwise(sorted({0, len(text), *edges})):
        piece = text[start:end]
        if piece == " " and spaces and not spaces[-1]:
            spaces[-1] = True
        else:
            words.append(piece)
            spaces.append(False)
    return Doc(vocab, words=words, spaces=spaces)
