"""Copy and store pipelines so that equal vector tables exist once."""

import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import srsly
from spacy.language import Language
from spacy.util import load_config, load_model_from_config
from spacy.vectors import Vectors
from spacy.vocab import Vocab
from thinc.api import to_numpy

WITHOUT_VECTORS = ["vectors"]
_SAMPLED_ROWS = slice(None, None, 101)


def copy_pipeline(nlp: Language, without: Collection[str] = ()) -> Language:
    """A pipeline of one's own, less the components in `without`. It shares `nlp`'s vector table."""
    table = nlp.vocab.vectors if has_table(nlp.vocab) else None
    with TemporaryDirectory() as folder:
        nlp.to_disk(folder, exclude=[*without, *(() if table is None else WITHOUT_VECTORS)])
        copy = load_with_table(Path(folder), table, without)
    copy.max_length = nlp.max_length
    return copy


def load_with_table(folder: Path, table: Any, without: Collection[str] = ()) -> Language:
    """`spacy.load` for a part of another pipeline. A `table` stands for the folder's vectors."""
    nlp = load_model_from_config(load_config(folder / "config.cfg"), meta={}, exclude=list(without))
    if table is not None:
        share_table(table, nlp.vocab)
    nlp.from_disk(folder, exclude=[*without, *(() if table is None else WITHOUT_VECTORS)])
    # The folder may be a temporary one, and may lack the vectors.
    nlp._path = None
    return nlp


def packed(write: Callable[[Path], None]) -> bytes:
    """The files that `write` puts in a folder.

    Pipelines are always copied as files. Some components have no `to_bytes`, and spaCy's
    `entity_ruler` stops matching its phrases after `from_bytes`.
    """
    with TemporaryDirectory() as folder:
        write(root := Path(folder))
        entries = {path.relative_to(root).as_posix(): path for path in sorted(root.rglob("*"))}
        return srsly.msgpack_dumps(
            {name: path.read_bytes() if path.is_file() else None for name, path in entries.items()}
        )


@contextmanager
def unpacked(bytes_data: bytes) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        for name, content in srsly.msgpack_loads(bytes_data).items():
            if not (path := Path(folder, name)).resolve().is_relative_to(Path(folder).resolve()):
                raise ValueError(f"These bytes are damaged: they name the file {name!r}")
            if content is None:
                path.mkdir()
            else:
                path.write_bytes(content)
        yield Path(folder)


def share_table(table: Vectors, vocab: Vocab) -> None:
    # Assigning to vocab.vectors would take the table's strings away from its own vocab.
    own = vocab.vectors
    own.from_bytes(table.to_bytes(exclude=["strings", "key2row", "vectors"]))
    own.data, own.key2row, own.name = table.data, table.key2row, table.name


def has_table(vocab: Vocab) -> bool:
    return type(vocab.vectors) is Vectors and vocab.vectors.size > 0


def same_table(first: Vocab, second: Vocab) -> bool:
    if not (has_table(first) and has_table(second)):
        return False
    one, other = first.vectors, second.vectors
    settings = [table.to_bytes(exclude=["strings", "key2row", "vectors"]) for table in (one, other)]
    return (
        one.shape == other.shape
        and settings[0] == settings[1]
        and (one.key2row is other.key2row or one.key2row == other.key2row)
        and (one.data is other.data or bool((one.data == other.data).all()))
    )


def find_table(vocab: Vocab, stored: Sequence[Vocab]) -> dict[str, Any] | None:
    """A reference to the first of `stored` that has `vocab`'s table, if one has."""
    for place, other in enumerate(stored):
        if same_table(vocab, other):
            return {"place": place, "sample": _sample(other)}
    return None


def table_at(reference: dict[str, Any] | None, stored: Sequence[Vocab]) -> Any:
    """The table that `find_table` referred to."""
    if reference is None:
        return None
    vocab = stored[reference["place"]]
    if not has_table(vocab) or _sample(vocab) != reference["sample"]:
        raise ValueError(
            "A merged member uses the word vectors of the pipeline that it was saved in, and this "
            "pipeline has others. Use `partial-ner merge` to join it with another pipeline."
        )
    return vocab.vectors


def _sample(vocab: Vocab) -> int:
    return zlib.crc32(to_numpy(vocab.vectors.data[_SAMPLED_ROWS]).tobytes())
