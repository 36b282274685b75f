"""Paired tests and intervals on sets of mentions, one set a document."""

from typing import Any

import numpy as np
from scipy.stats import binomtest

from ..counts import Mentions

RESAMPLES = 1000


def mcnemar(first: Mentions, second: Mentions, gold: Mentions) -> dict[str, Any]:
    """McNemar's exact test, paired on the union of gold and predicted mentions.

    A model is right on a gold mention that it predicts, and on a false one that it does not.
    """
    only_first = only_second = 0
    for a, b, truth in zip(first, second, gold, strict=True):
        wrong_a, wrong_b = a ^ truth, b ^ truth
        only_first += len(wrong_b - wrong_a)
        only_second += len(wrong_a - wrong_b)
    discordant = only_first + only_second
    p_value = float(binomtest(only_first, discordant).pvalue) if discordant else 1.0
    return {"only_first_right": only_first, "only_second_right": only_second, "p_value": p_value}


def resampled_f1(counts: np.ndarray) -> np.ndarray:
    """F1 [models, resamples] from counts [models, documents, 3]; all see the same resamples."""
    random, size = np.random.default_rng(0), counts.shape[1]
    draws = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES)
    )
    right, predicted, gold = np.array([draw @ counts for draw in draws]).T
    return 2 * right / np.maximum(predicted + gold, 1)


def interval(samples: np.ndarray) -> list[float]:
    return np.percentile(samples, [2.5, 97.5]).tolist()
