"""What an encoder has worked out for the words that it met last, in a table of fixed size."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import is_
from threading import Lock

import numpy as np
from numpy import uint64

from ..crf.jit import compiled
from .features import Lexicon

Array = np.ndarray
MAX_BYTES, MAX_WORDS = 32 * 2**20, 16_384
# A word may lie in any of this many slots, from the one that its string id names.
_CHOICES = 8
# The columns of a slot's record: the call that last used it, the row of the word's static vector,
# and a checksum of that row, which shows if `set_vector` has changed it in place.
_USED, _ROW, _SUM = range(3)
_UNFINISHED = -1


class WordTable:
    """A value from the table equals one that is worked out anew, in every bit."""

    def __init__(self, width: int, size: int | None = None):
        size = size or min(MAX_BYTES // (4 * width), MAX_WORDS)
        self.values = np.empty((size, width), np.float32)
        self.keys, self.records = np.zeros(size, uint64), np.zeros((size, 3), np.int64)
        self.calls, self.lock = 0, Lock()
        self.sources: tuple[list, tuple] = [], ()

    @contextmanager
    def holding(
        self, keys: Array, lexicon: Lexicon, work_out: Callable[[list[str], Array], Array]
    ) -> Iterator[tuple[Array, Array]]:
        """A table of values, and each token's row of it. They last until the block ends.

        Args:
            keys: The tokens' string ids.
            lexicon: What is known of the words.
            work_out: It gives new words' values, from their spellings and their vectors.
        """
        table = self
        if len(keys) > len(self.keys) and (needed := 2 * len(np.unique(keys))) > len(self.keys):
            table = WordTable(self.values.shape[1], needed)
        with table.lock:
            yield table.values, table._fill(keys, lexicon, work_out)

    def _fill(self, keys: Array, lexicon: Lexicon, work_out: Callable) -> Array:
        objects, values = sources = lexicon.sources()
        if values != self.sources[1] or not all(map(is_, objects, self.sources[0])):
            self.keys[:], self.sources = 0, sources
        self.calls += 1
        bits, (slots, new) = lexicon.static_bits(), np.empty((2, len(keys)), int)
        if count := _place(keys, self.keys, self.records, self.calls, bits, slots, new):
            new = new[:count]
            texts = lexicon.texts(self.keys[new])
            vectors, rows = lexicon.vectors(texts)
            self.values[new] = work_out(lexicon.spelt(texts), vectors)
            self.records[new, _ROW] = rows
            self.records[new, _SUM] = bits[rows] @ np.arange(1, bits.shape[1] + 1)
        return slots


@compiled()
def _place(
    keys: Array, held: Array, records: Array, call: int, bits: Array, slots: Array, new: Array
) -> int:
    """Give each key a slot, and count those in `new`, whose values are yet to be worked out.

    A new word replaces the one among its choices that was used longest ago. If this call uses all
    of them, it looks further.
    """
    count = 0
    for token in range(len(keys)):
        slot = oldest = int(np.int64(keys[token] % uint64(len(held))))
        tried = 0
        while held[slot] != keys[token]:
            tried += 1
            if records[slot, _USED] < records[oldest, _USED]:
                oldest = slot
            if tried >= _CHOICES and records[oldest, _USED] < call:
                slot, held[oldest], records[oldest, _SUM] = oldest, keys[token], _UNFINISHED
            else:
                slot = slot + 1 if slot + 1 < len(held) else 0
        slots[token] = slot
        if records[slot, _USED] < call:
            records[slot, _USED], total = call, np.int64(0)
            is_finished = records[slot, _SUM] != _UNFINISHED
            for k in range(uint64(bits.shape[1] if is_finished else 0)):
                total += np.int64(bits[records[slot, _ROW], k]) * (np.int64(k) + 1)
            if total != records[slot, _SUM]:
                new[count], records[slot, _SUM] = slot, _UNFINISHED
                count += 1
    return count
