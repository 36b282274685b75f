"""Read and write DocBins at a speed that suits a corpus of sentences."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab
from srsly import msgpack

from .files import InputError, replacing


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
    with cached_codecs():
        docbin = DocBin(["ORTH", "ENT_IOB", "ENT_TYPE"], store_user_data=True, docs=docs)
    with replacing(path) as scratch:
        docbin.to_disk(scratch)
