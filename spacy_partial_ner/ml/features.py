"""Turn Docs into the tensors that our encoders read, with Python work only for distinct words."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import torch
from spacy.attrs import ORTH
from spacy.lang.lex_attrs import word_shape
from spacy.strings import get_string_id, hash_string  # type: ignore[attr-defined]
from spacy.tokens import Doc
from spacy.vectors import Mode
from spacy.vocab import Vocab
from thinc.api import to_numpy

from . import compact, subwords
from .layers import CHARACTER_ROWS, Words

MAX_WORD_CHARACTERS = 32
# Vector tables differ tenfold in scale, so every vector is given this root mean square.
_VECTOR_SCALE = 0.4


def vector_width(vocab: Vocab | None, tables: Mapping[str, Any]) -> int:
    """How wide the vectors are that an encoder with these tables would read."""
    own = tables.get(subwords.TABLE)
    if tables.get(compact.TABLE):
        width = compact.width(tables[compact.TABLE])
    else:
        width = int(vocab.vectors.shape[1]) if vocab is not None and vocab.vectors.size else 0
    return width + (0 if own is None else own.shape[1])


def extract_words(
    docs: Sequence[Doc], width: int, tables: Mapping[str, Any], device: torch.device, hidden: float
) -> Words:
    """`width` counts the static vectors and the encoder's subword vectors. `tables` has those
    that the encoder holds itself. The share `hidden` of the words is spelt as its shape alone."""
    vocab = docs[0].vocab
    orths = np.concatenate([doc.to_array(ORTH) for doc in docs])
    distinct, tokens = np.unique(orths, return_inverse=True)
    strings = vocab.strings
    texts = [strings[key][:MAX_WORD_CHARACTERS] for key in distinct.tolist()]
    spelt = _as_shapes(texts, hidden) if hidden else texts
    points = np.array(spelt, dtype=str).view(np.uint32).reshape(len(texts), -1).astype(np.int64)
    half = CHARACTER_ROWS // 2
    characters = np.where(points < half, points, half + points % half)
    hashes = np.array([hash_string(text.lower()) for text in spelt], dtype=np.uint64)
    halves = hashes.view(np.uint32).reshape(-1, 2).astype(np.int64)
    parts = []
    if (own := tables.get(subwords.TABLE)) is not None:
        parts, width = [subwords.look_up(own, texts, vocab)], width - own.shape[1]
    if width:
        parts.insert(0, _static_vectors(vocab, tables.get(compact.TABLE), texts, width))
    vectors = np.hstack([np.empty((len(texts), 0), np.float32), *map(_scaled, parts)])
    lengths = np.array([len(doc) for doc in docs])
    return Words(lengths, tokens, characters, halves, torch.from_numpy(vectors).to(device))


def _as_shapes(texts: list[str], share: float) -> list[str]:
    is_hidden = [True] * len(texts) if share == 1 else (torch.rand(len(texts)) < share).tolist()
    return [word_shape(text) if hide else text for text, hide in zip(texts, is_hidden)]


def _static_vectors(vocab: Vocab, own: compact.Table | None, texts: list[str], width: int) -> Any:
    if own:
        rows = _rows(partial(compact.find, own), texts)
        return compact.vectors(own, rows) * (rows >= 0)[:, None]
    table = vocab.vectors
    if table.shape[1] != width:
        raise ValueError(
            f"This encoder was trained with word vectors of width {width}, but the pipeline's "
            f"have width {table.shape[1]}. Set [initialize] vectors to those it was trained "
            "with, or let it carry its own: `partial-ner compact`."
        )
    if table.mode == Mode.floret:
        return table.get_batch(texts)
    rows = _rows(lambda keys: list(map(table.key2row.get, keys, repeat(-1))), texts)
    return to_numpy(table.data[rows]) * (rows >= 0)[:, None]


def _scaled(vectors: Any) -> np.ndarray:
    vectors = to_numpy(vectors)
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(min=1e-6)
    return vectors * (_VECTOR_SCALE * vectors.shape[1] ** 0.5 / norms)[:, None]


def _rows(find: Callable[[list[int]], Any], texts: list[str]) -> np.ndarray:
    """Each word's row, else that of the word in another letter case, else -1."""
    rows = np.array(find(list(map(get_string_id, texts))), dtype=int)
    if absent := (rows < 0).nonzero()[0].tolist():
        cases = str.lower, str.title, str.upper
        keys = [get_string_id(recase(texts[index])) for index in absent for recase in cases]
        others = np.array(find(keys)).reshape(-1, len(cases))
        rows[absent] = others[np.arange(len(absent)), (others >= 0).argmax(1)]
    return rows
