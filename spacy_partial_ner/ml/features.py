"""Turn Docs into the tensors that our encoders read, with Python work only for distinct words."""

from collections.abc import Sequence

import numpy as np
import torch
from spacy.attrs import ORTH
from spacy.strings import get_string_id, hash_string  # type: ignore[attr-defined]
from spacy.tokens import Doc
from spacy.vectors import Mode
from spacy.vocab import Vocab
from thinc.api import xp2torch
from torch import Tensor

from . import subwords
from .layers import CHARACTER_ROWS, Words

MAX_WORD_CHARACTERS = 32
# Vector tables differ tenfold in scale, so every vector is given this root mean square.
_VECTOR_SCALE = 0.4


def extract_words(
    docs: Sequence[Doc], vector_width: int, subword_table: np.ndarray | None, device: torch.device
) -> Words:
    """`vector_width` counts the pipeline's vectors and the encoder's own subword vectors."""
    vocab = docs[0].vocab
    orths = np.concatenate([doc.to_array(ORTH) for doc in docs])
    distinct, tokens = np.unique(orths, return_inverse=True)
    strings = vocab.strings
    texts = [strings[key][:MAX_WORD_CHARACTERS] for key in distinct.tolist()]
    points = np.array(texts, dtype=str).view(np.uint32).reshape(len(texts), -1).astype(np.int64)
    half = CHARACTER_ROWS // 2
    characters = np.where(points < half, points, half + points % half)
    hashes = np.array([hash_string(text.lower()) for text in texts], dtype=np.uint64)
    halves = hashes.view(np.uint32).reshape(-1, 2).astype(np.int64)
    arrays = (np.array([len(doc) for doc in docs]), tokens, characters, halves)
    lengths, indices, spellings, rows = (torch.as_tensor(a, device=device) for a in arrays)
    if subword_table is None:
        vectors = _static_vectors(vocab, texts, vector_width, device)
    else:
        own = _scaled(xp2torch(subwords.look_up(subword_table, texts, vocab), device=device))
        static = _static_vectors(vocab, texts, vector_width - own.shape[1], device)
        vectors = torch.cat([static, own], dim=1)
    return Words(lengths, indices, spellings, rows, vectors)


def _static_vectors(vocab: Vocab, texts: list[str], width: int, device: torch.device) -> Tensor:
    if not width:
        return torch.zeros(len(texts), 0, device=device)
    table = vocab.vectors
    if table.shape[1] != width:
        raise ValueError(
            f"This encoder was trained with word vectors of width {width}, but the pipeline's "
            f"have width {table.shape[1]}. Set [initialize] vectors to those it was trained with."
        )
    if table.mode == Mode.floret:
        return _scaled(xp2torch(table.get_batch(texts), device=device))
    rows = np.array([_vector_row(table.key2row, text) for text in texts])
    vectors = xp2torch(table.data[rows], device=device)
    vectors[np.flatnonzero(rows < 0)] = 0
    return _scaled(vectors)


def _scaled(vectors: Tensor) -> Tensor:
    norms = vectors.norm(dim=1, keepdim=True).clamp(min=1e-6)
    return vectors.mul_(_VECTOR_SCALE * vectors.shape[1] ** 0.5 / norms)


def _vector_row(rows: dict[int, int], text: str) -> int:
    """The word's row, else that of the word in another letter case, else -1."""
    for recase in (str, str.lower, str.title, str.upper):
        row = rows.get(get_string_id(recase(text)))
        if row is not None:
            return row
    return -1
