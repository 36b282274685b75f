"""Docs to and from DocBins, at a speed that suits a corpus of sentences."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab
from srsly import msgpack

from ..annotation import GIVEN_SENTENCES
from ..files import InputError, replacing
from .formats import docbin_writer
from .formats.packing import BinWriter
from .formats.records import Record

_BATCH = 256


def load(path: Path) -> DocBin:
    try:
        return DocBin().from_disk(path)
    except (ValueError, KeyError, TypeError):
        raise InputError(path, "this is not a DocBin, or it is cut short") from None


def docs_of(docbin: DocBin, vocab: Vocab) -> Iterator[Doc]:
    docs = docbin.get_docs(vocab)
    while True:
        with cached_codecs():
            batch = list(islice(docs, _BATCH))
        if not batch:
            return
        yield from batch


@contextmanager
def cached_codecs() -> Iterator[None]:
    """Look up srsly's msgpack codecs once for a block. This is the only place that touches srsly.

    srsly scans every installed entry point each time it packs or unpacks, which spaCy has it do
    three times for a declared Doc. That is most of the time that spaCy takes over a DocBin.
    """
    registries = [msgpack.msgpack_encoders, msgpack.msgpack_decoders]
    ours = [registry for registry in registries if "get_all" not in vars(registry)]
    for registry in ours:
        registry.get_all = registry.get_all().copy
    try:
        yield
    finally:
        for registry in ours:
            del registry.get_all


def save(docs: Iterable[Doc], path: Path) -> None:
    """Write tokens, entities, sentences, span groups and user_data, in constant memory."""
    stored: Any = docs
    with BinWriter(Counter()) as writer:
        if hasattr(stored, "records"):
            docbin_writer.add_all(writer, map(_without_layers, stored.records()), stored.name)
        else:
            known: set[int] = set()
            for doc in docs:
                _add(writer, doc, known)
        with replacing(path) as scratch, scratch.open("wb") as file:
            writer.write(file)


def _without_layers(record: Record) -> Record:
    return replace(record, layers=None) if record.layers else record


def _add(writer: BinWriter, doc: Doc, known: set[int]) -> None:
    """As `DocBin.add`, less its nine string lookups a token for attributes that we do not store."""
    columns = {
        name: doc.to_array(name)
        for name in ("ORTH", "ENT_IOB", "ENT_TYPE", "ENT_KB_ID", "SENT_START")
    }  # type: ignore[arg-type]
    groups = {
        key: (
            group.name,
            group.attrs,
            [(s.id, s.kb_id, s.label, s.start, s.end, s.start_char, s.end_char) for s in group],
        )  # type: ignore[attr-defined]
        for key, group in doc.spans.items()
    }
    keys = {key for name in ("ORTH", "ENT_TYPE", "ENT_KB_ID") for key in columns[name].tolist()}
    keys.update(key for *_, spans in groups.values() for span in spans for key in span[:3])
    strings = doc.vocab.strings
    writer.keys.update((strings[key], key) for key in keys - known if key in strings)
    known |= keys
    if not columns["ENT_KB_ID"].any():
        del columns["ENT_KB_ID"]
    if not columns["SENT_START"][1:].any() and not doc.user_data.get(GIVEN_SENTENCES):
        del columns["SENT_START"]
    spaces = doc.to_array("SPACY").astype(bool).tobytes()  # type: ignore[arg-type]
    writer.add(
        columns,
        spaces,
        doc.has_unknown_spaces,
        doc.cats,
        writer.packed_groups(groups),
        doc.user_data,
    )
