"""A pipeline's word vectors at 3 bits a value, which an encoder then holds in their place."""

from typing import Any

import numpy as np
from spacy.vectors import Vectors
from thinc.api import to_numpy

# The attribute of an encoder that holds the table, and so is saved with its weights.
TABLE = "compact_vectors"
Table = dict[str, np.ndarray]
# Eight even steps of this many standard deviations lose the least of a normal variable.
_BITS, _STEP = 3, 0.586
_ROWS_AT_ONCE = 20_000


def quantise(table: Vectors) -> Table:
    """Every row's direction. Its length is lost, which our encoders do not read."""
    data = to_numpy(table.data)
    sample = _unit(data[:: max(len(data) // _ROWS_AT_ONCE, 1)])
    steps = (_STEP * sample.std(0)).clip(min=1e-6)
    lowest = sample.mean(0) - steps * (2**_BITS - 1) / 2
    planes = []
    for start in range(0, len(data), _ROWS_AT_ONCE):
        levels = (_unit(data[start : start + _ROWS_AT_ONCE]) - lowest) / steps
        codes = levels.round().clip(0, 2**_BITS - 1).astype(np.uint8)[:, None]
        planes.append(np.packbits(codes >> np.arange(_BITS, dtype=np.uint8)[:, None] & 1, axis=2))
    is_filled = data.any(1)
    pairs = sorted(pair for pair in table.key2row.items() if is_filled[pair[1]])
    keys, rows = np.array(pairs, dtype=np.uint64).reshape(-1, 2).T.copy()
    return {
        "keys": keys,
        "rows": rows.astype(np.int32),
        "planes": np.concatenate(planes),
        "lowest": lowest,
        "steps": steps,
    }


def width(table: Table) -> int:
    return len(table["steps"])


def find(table: Table, keys: Any) -> np.ndarray:
    """The row of each string id, or -1."""
    keys = np.array(keys, dtype=np.uint64)
    places = table["keys"].searchsorted(keys) % len(table["keys"])
    return np.where(table["keys"][places] == keys, table["rows"][places], -1)


def vectors(table: Table, rows: np.ndarray) -> np.ndarray:
    bits = np.unpackbits(table["planes"][rows], axis=2, count=width(table))
    return table["lowest"] + table["steps"] * sum(bits[:, n] << n for n in range(_BITS))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-6)
