"""Estimate, while training, what share of its mentions an incomplete corpus marks."""

from collections import defaultdict

FIRST_GUESS = 0.1
_LIMITS = 0.005, 0.95
# The first steps only teach the network what a mention is. Older counts then fade, step by step.
_IDLE_STEPS, _MEMORY = 100, 0.98


class ShareEstimator:
    """Expectation-maximisation: the share is marked mentions over the mentions expected."""

    def __init__(self) -> None:
        self.steps: dict[str, int] = defaultdict(int)
        self.counts: dict[str, tuple[float, float]] = {}

    def update(self, corpus: str, marked: float, expected: float) -> float | None:
        """The new estimate, once there is one."""
        self.steps[corpus] += 1
        old = self.counts.get(corpus, (0.0, 0.0))
        marked, expected = _MEMORY * old[0] + marked, _MEMORY * old[1] + expected
        self.counts[corpus] = marked, expected
        if self.steps[corpus] <= _IDLE_STEPS or not expected:
            return None
        return min(max(marked / expected, _LIMITS[0]), _LIMITS[1])
