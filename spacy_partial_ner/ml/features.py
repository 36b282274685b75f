"""Turn Docs into the arrays that our encoders read, with Python work only for distinct words."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, repeat
from typing import Any, NamedTuple

import numpy as np
from spacy.attrs import ORTH
from spacy.lang.lex_attrs import word_shape
from spacy.strings import get_string_id, hash_string  # type: ignore[attr-defined]
from spacy.tokens import Doc
from spacy.vectors import Mode
from spacy.vocab import Vocab
from thinc.api import to_numpy
from thinc.compat import torch

from ..crf.chain import positions
from . import compact, subwords

Array = np.ndarray
CHARACTER_ROWS, MAX_WORD_CHARACTERS = 512, 32
# Vector tables differ tenfold in scale, so every vector is given this root mean square.
_VECTOR_SCALE = 0.4


class WordBatch(NamedTuple):
    """A batch of sentences, with what is known of each distinct word held once."""

    lengths: Array  # [sentences]
    tokens: Array  # [tokens]: which distinct word each is
    characters: Array  # [words, longest]: rows of the character table, 0 after the word's end
    hashes: Array  # [words, 2]
    vectors: Array  # [words, vector width]


def vector_width(vocab: Vocab | None, tables: Mapping[str, Any]) -> int:
    """How wide the vectors are that an encoder with these tables would read."""
    own = tables.get(subwords.TABLE)
    if tables.get(compact.TABLE):
        width = compact.width(tables[compact.TABLE])
    else:
        width = int(vocab.vectors.shape[1]) if vocab is not None and vocab.vectors.size else 0
    return width + (0 if own is None else own.shape[1])


def token_keys(docs: Sequence[Doc]) -> tuple[Array, Array]:
    """The docs' lengths, and their tokens' string ids, end to end."""
    keys = [doc.to_array(ORTH) for doc in docs]
    return np.array(list(map(len, keys))), np.concatenate(keys)


class Lexicon:
    """What an encoder is told of a word.

    Args:
        vocab: It has the words' strings, and their static vectors.
        tables: The vector tables that the encoder holds itself.
        width: That of the static vectors and the encoder's subword vectors together.
        hidden: The share of the words that is spelt as its shape alone.
    """

    def __init__(self, vocab: Vocab, tables: Mapping[str, Any], width: int, hidden: float = 0.0):
        self.vocab, self.hidden = vocab, hidden
        self.compact: Any = tables.get(compact.TABLE)
        self.subwords = tables.get(subwords.TABLE)
        static_width = width - (0 if self.subwords is None else self.subwords.shape[1])
        self.compact = self.compact if static_width else None
        self.static = vocab.vectors if static_width and not self.compact else None
        if self.static is not None and self.static.shape[1] != static_width:
            raise ValueError(
                f"This encoder was trained with word vectors of width {static_width}, but the "
                f"pipeline's have width {self.static.shape[1]}. Set [initialize] vectors to those "
                "it was trained with, or let it carry its own: `partial-ner compact`."
            )

    def words(self, docs: Sequence[Doc]) -> WordBatch:
        lengths, keys = token_keys(docs)
        distinct, tokens = np.unique(keys, return_inverse=True)
        texts = self.texts(distinct)
        spelt = self.spelt(texts)
        return WordBatch(lengths, tokens, characters(spelt), hashes(spelt), self.vectors(texts)[0])

    def texts(self, keys: Array) -> list[str]:
        strings = self.vocab.strings
        return [strings[key][:MAX_WORD_CHARACTERS] for key in keys.tolist()]

    def spelt(self, texts: list[str]) -> list[str]:
        if self.hidden in (0, 1):
            return list(map(word_shape, texts)) if self.hidden else texts
        is_hidden = (torch.rand(len(texts)) < self.hidden).tolist()
        return [word_shape(text) if hide else text for text, hide in zip(texts, is_hidden)]

    def vectors(self, texts: list[str]) -> tuple[Array, Array]:
        """The words' vectors, and the rows of the pipeline's table that they are from, or -1."""
        parts, rows, table = [], np.full(len(texts), -1), self.static
        if self.compact:
            own = _rows(lambda keys: compact.find(self.compact, keys).tolist(), texts)
            parts.append(compact.vectors(self.compact, own) * (own >= 0)[:, None])
        elif table is not None and table.mode == Mode.floret:
            parts.append(table.get_batch(texts))
        elif table is not None:
            rows = _rows(lambda keys: list(map(table.key2row.get, keys, repeat(-1))), texts)
            parts.append(to_numpy(table.data[rows]) * (rows >= 0)[:, None])
        if self.subwords is not None:
            parts.append(subwords.look_up(self.subwords, texts, self.vocab))
        parts = [np.empty((len(texts), 0), np.float32), *map(_scaled, parts)]
        return np.concatenate(parts, axis=1), rows

    def sources(self) -> tuple[list[Any], tuple]:
        """The objects and the values that must stay the same if every word is to read the same."""
        objects = [self.compact, self.subwords, getattr(self.static, "data", None)]
        return objects, (self.hidden, getattr(self.static, "n_keys", None))

    def static_bits(self) -> Array:
        """The pipeline's table as integers, whose sums are exact. Without one, a row of zeros."""
        if self.static is None:
            return np.zeros((1, 1), np.uint32)
        return np.ascontiguousarray(to_numpy(self.static.data)).view(np.uint32)


def characters(texts: list[str]) -> Array:
    points = np.array(texts, dtype=str).view(np.uint32).reshape(len(texts), -1).astype(np.int64)
    half = CHARACTER_ROWS // 2
    return np.where(points < half, points, half + points % half)


def hashes(texts: list[str]) -> Array:
    whole = np.array([hash_string(text.lower()) for text in texts], dtype=np.uint64)
    return whole.view(np.uint32).reshape(-1, 2).astype(np.int64)


def spelt_out(characters: Array, lengths: Array) -> tuple[Array, Array, Array]:
    """Lay each sentence's tokens out as " word word word ".

    Returns:
        The characters, each sentence's number of them, and for each token the places of the spaces
        after it and before it.
    """
    sizes = (characters > 0).sum(1)
    sentence, _ = positions(lengths)
    after = (sizes + 1).cumsum(0) + sentence
    before = after - sizes - 1
    counts = 1 + np.bincount(sentence, sizes + 1, len(lengths)).astype(int)
    text = np.full(counts.sum(), ord(" "))
    token, offset = positions(sizes)
    text[before[token] + 1 + offset] = characters[token, offset]
    return text, counts, np.stack([after, before], axis=1)


def _scaled(vectors: Any) -> np.ndarray:
    vectors = to_numpy(vectors)
    norms = np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-6)
    return vectors * (_VECTOR_SCALE * vectors.shape[1] ** 0.5 / norms)[:, None]


def _rows(find: Callable[[list[int]], list[int]], texts: list[str]) -> Array:
    """Each word's row, else that of the word in another letter case, else -1."""
    rows = find(list(map(get_string_id, texts)))
    if absent := [index for index, row in enumerate(rows) if row < 0]:
        cases = str.lower, str.title, str.upper
        others = find([get_string_id(recase(texts[index])) for recase in cases for index in absent])
        for index, row in zip(cycle(absent), others):
            if rows[index] < 0:
                rows[index] = row
    return np.array(rows)
