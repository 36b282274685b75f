"""What an encoder has worked out for frequent words, kept in a table of fixed size."""

from collections.abc import Callable
from operator import is_
from threading import Lock

import numpy as np

from .features import Lexicon

Array = np.ndarray
MAX_BYTES, MAX_WORDS = 32 * 2**20, 16_384
# A word that was met in this many batches keeps its slot against as many others.
_MAX_CREDIT = 8


class WordTable:
    """A word's string id names its one slot. A result from here equals a new one in every bit."""

    def __init__(self, width: int):
        size = min(MAX_BYTES // (4 * width), MAX_WORDS)
        self.values = np.empty((size, width), np.float32)
        # Each slot's word and its credit, and the row and the sum of its static vector.
        self.keys, self.credits = np.zeros(size, np.uint64), np.zeros(size, np.int8)
        self.rows, self.sums = np.zeros(size, int), np.zeros(size, np.float32)
        self.sources: tuple[list, tuple] = [], ()
        self.lock = Lock()

    def look_up(
        self, keys: Array, lexicon: Lexicon, work_out: Callable[[list[str], Array], Array]
    ) -> Array:
        """The values of distinct words. `work_out` gives new ones from spellings and vectors."""
        slots = (keys % np.uint64(len(self.keys))).astype(int)
        with self.lock:
            self._follow(lexicon)
            is_held = self.keys[slots] == keys
            held = slots[is_held]
            is_held[is_held] = self.sums[held] == lexicon.row_sums(self.rows[held])
            self.credits[slots[is_held]] = np.minimum(self.credits[slots[is_held]] + 1, _MAX_CREDIT)
            values = self.values.take(slots, 0)
            if len(new := np.flatnonzero(~is_held)):
                texts = lexicon.texts(keys[new])
                vectors, rows = lexicon.vectors(texts)
                values[new] = work_out(lexicon.spelt(texts), vectors)
                chosen = self._claim(slots[new])
                won = slots[new[chosen]]
                self.keys[won], self.values[won] = keys[new[chosen]], values[new[chosen]]
                self.rows[won], self.sums[won] = rows[chosen], lexicon.row_sums(rows[chosen])
        return values

    def _follow(self, lexicon: Lexicon) -> None:
        """Forget all words if the vectors are no longer the same."""
        objects, values = sources = lexicon.sources()
        if values != self.sources[1] or not all(map(is_, objects, self.sources[0])):
            self.keys[:], self.credits[:], self.sources = 0, 0, sources

    def _claim(self, slots: Array) -> Array:
        """Which of the words that want these slots get them. A holder pays a credit to stay."""
        wanted, firsts = np.unique(slots, return_index=True)
        is_free = self.credits[wanted] == 0
        self.credits[wanted[~is_free]] -= 1
        return firsts[is_free]
