"""Read and write DocBins at a speed that suits a corpus of sentences."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import srsly
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab
from srsly import msgpack

from ..files import InputError, replacing

_ATTRIBUTES, _STRING_COLUMNS = ["ORTH", "ENT_IOB", "ENT_TYPE", "SENT_START"], [0, 2]
_EMPTY = srsly.msgpack_dumps({})


@contextmanager
def cached_codecs() -> Iterator[None]:
    """Look up srsly's msgpack codecs once for a block.

    srsly scans every installed entry point each time it packs or unpacks, which a declared Doc
    needs three times. That is most of the time that a DocBin takes.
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


def load(path: Path) -> DocBin:
    try:
        return DocBin().from_disk(path)
    except (ValueError, KeyError, TypeError):
        raise InputError(path, "this is not a DocBin, or it is cut short") from None


def docs_of(docbin: DocBin, vocab: Vocab) -> Iterator[Doc]:
    with cached_codecs():
        yield from docbin.get_docs(vocab)


def save(docs: Iterable[Doc], path: Path) -> None:
    docbin = DocBin(_ATTRIBUTES, store_user_data=True)
    stored: set[int] = set()
    with cached_codecs():
        for doc in docs:
            _add(docbin, doc, stored)
    with replacing(path) as scratch:
        docbin.to_disk(scratch)


def _add(docbin: DocBin, doc: Doc, stored: set[int]) -> None:
    """`DocBin.add`, less its nine string lookups a token for attributes that we do not store."""
    docbin.tokens.append(doc.to_array(docbin.attrs))  # type: ignore[arg-type]
    docbin.spaces.append(doc.to_array("SPACY").astype(bool)[:, None])  # type: ignore[arg-type]
    docbin.flags.append({"has_unknown_spaces": doc.has_unknown_spaces})
    docbin.cats.append(doc.cats)
    docbin.user_data.append(srsly.msgpack_dumps(doc.user_data) if doc.user_data else _EMPTY)
    docbin.span_groups.append(doc.spans.to_bytes())
    keys = set(docbin.tokens[-1][:, _STRING_COLUMNS].ravel().tolist())
    for group in doc.spans.values():
        keys.update(key for span in group for key in (span.label, span.kb_id))
    docbin.strings.update(doc.vocab.strings[key] for key in keys - stored)
    stored |= keys
