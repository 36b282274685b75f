"""Learning from a corpus that marks only some of its mentions, and how many of them it marks."""

from dataclasses import dataclass, field

import numpy as np

from ...crf import chain, tags
from ...pickles import reduced

Array = np.ndarray
FIRST_GUESS = 0.1
_LIMITS = 0.005, 0.95
# The first steps only teach the network what a mention is. Older counts then fade, step by step.
_STEPS_TO_ESTIMATE, _STEPS_TO_TRUST, _MEMORY = 100, 150, 0.98
# A mention is believed in above this probability plus the share, or above a half. Where very few
# are marked, the model never gets as sure of the others.
_BELIEVED = 0.25


@dataclass
class Progress:
    """How far a training has come with each incomplete corpus."""

    steps: dict[str, int] = field(default_factory=dict)
    counts: dict[str, Array] = field(default_factory=dict)
    __reduce__ = reduced

    @property
    def is_trusted(self) -> bool:
        return max(self.steps.values(), default=0) >= _STEPS_TO_TRUST

    def step(self, corpus: str, counts: Array) -> float | None:
        """Count a batch's marked and expected mentions. Their ratio, once it is worth having, is
        the expectation-maximisation estimate of the share that is marked."""
        self.steps[corpus] = self.steps.get(corpus, 0) + 1
        marked, expected = self.counts[corpus] = _MEMORY * self.counts.get(corpus, 0) + counts
        if self.steps[corpus] <= _STEPS_TO_ESTIMATE or not expected:
            return None
        return float(np.clip(marked / expected, *_LIMITS))


def trust_beliefs(gold: Array, partition: Array, moves: tags.Moves, lengths: Array) -> None:
    """In the bias `gold`, stop charging for unmarked mentions that the model believes in.

    Each of them is otherwise pushed towards O at every visit, and a long run ends by memorising
    which mentions happened to be marked. `partition` are the model's scores.
    """
    biases = tags.by_type(gold)
    is_charged = (biases[:, :, 0] < 0) & (biases[:, :, 1] == 0) & (gold[:, :1] == 0)
    if is_charged.any():
        marginals = chain.posterior(partition, moves, lengths, counting=False).marginals
        beliefs = (tags.by_type(marginals).sum(2) * is_charged).sum(1, keepdims=True)
        shares = -np.expm1(biases[:, :, 0])
        biases[is_charged & (beliefs > np.minimum(_BELIEVED + shares, 0.5))] = 0
