"""What a model was trained on, where that is known."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path

from spacy.language import Language

from ..data.corpora import Corpora, ReadOptions
from ..data.formats.records import Record
from ..data.inputs import named, records_of
from ..pipeline.pipelines import Pipeline, saved_path
from .sentences import squeezed


def name_key(text: str) -> str:
    """Two mentions are of one name if they differ only in letter case and spacing."""
    return squeezed(text).casefold()


def fingerprint(text: str) -> bytes:
    """The same for two texts that differ only in letter case and spacing."""
    return blake2b(name_key(text).encode(), digest_size=8).digest()


def training_data(model: Pipeline) -> list[Path]:
    """The corpora that `train` left beside a `model-best`, if they are still there."""
    folder = model.path if isinstance(model, Language) else saved_path(model)
    if folder is None or folder.resolve().name != "model-best":
        return []
    return sorted((folder.resolve().parent / "training-data" / "train").glob("*.spacy"))


def raw_records(corpora: Corpora, read: ReadOptions | None = None) -> Iterator[Record]:
    """The corpora's records with all their mentions, as the files name them."""
    read = replace(read or ReadOptions(), group_sentences=None)
    for name, source in named(corpora).items():
        yield from records_of(name, source, read, read.state())


def names_in(corpora: Corpora, read: ReadOptions | None = None) -> set[str]:
    return {
        name_key(record.text[mention.start : mention.end])
        for record in raw_records(corpora, read)
        for mention in record.mentions
    }
