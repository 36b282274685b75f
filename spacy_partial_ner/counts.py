"""Counts of the mentions that are right, predicted and there to be found, and their scores."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from typing import Any

import numpy as np

# A set for each document.
Mentions = Sequence[Set[Any]]
# The three counts by a corpus's or a source's name, and by type.
Tallies = dict[str, dict[str, np.ndarray]]


def new_tallies() -> Tallies:
    return defaultdict(lambda: defaultdict(lambda: np.zeros(3)))


def tally(predicted: Mentions, gold: Mentions) -> np.ndarray:
    """The counts [documents, 3]."""
    counts = [(len(p & g), len(p), len(g)) for p, g in zip(predicted, gold, strict=True)]
    return np.array(counts, dtype=float).reshape(-1, 3)


def prf(counts: Iterable[Any]) -> dict[str, float]:
    """The precision, recall and F1 of some counts together. They need not be whole numbers."""
    right, predicted, gold = sum(counts, np.zeros(3)).tolist()
    f_score = 2 * right / (predicted + gold or 1)
    return {"p": right / (predicted or 1), "r": right / (gold or 1), "f": f_score}
