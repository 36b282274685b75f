"""From a batch's scores to entities with their probabilities."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from . import chain, tags
from .tags import BEGIN, INSIDE, LAST, TAGS_PER_TYPE, UNIT, Moves

Array = np.ndarray
# Past this many types, probabilities leave out two hopeless mentions that touch each other.
EXACT_TYPES, _HOPELESS = 20, 1e-4


class Entity(NamedTuple):
    start: int
    end: int
    label: str
    confidence: float


class Lattice:
    """Every tagging of a batch of sequences, scored. `scores` [tokens, tags] may hold -inf."""

    def __init__(self, scores: Array, moves: Moves, lengths: Array, labels: Sequence[str]):
        self.scores, self.moves, self.lengths, self.labels = scores, moves, lengths, labels

    def best(self) -> list[list[Entity]]:
        """For each sequence, the entities of its best path."""
        path = chain.viterbi(self.scores, self.moves, self.lengths)
        role = tags.roles(path)
        (first,), (last,) = ((role == BEGIN) | (role == UNIT)).nonzero(), (role >= LAST).nonzero()
        return self._entities(first, last, tags.type_indices(path[first]), -1.0)

    def likely(self, floor: float) -> list[list[Entity]]:
        """For each sequence, all spans likelier than `floor`. They may overlap."""
        # A span is no likelier than any of its tags, so only runs of likely tags need a look.
        likely = tags.by_type(self._posterior.marginals > floor)
        token, kind = likely[:, :, UNIT - 1].nonzero()
        found = [(token, token, kind)]
        token, kind = likely[:, :, BEGIN - 1].nonzero()
        first = token
        while len(first):
            token = token + 1
            ends, goes_on = likely[token, kind, LAST - 1], likely[token, kind, INSIDE - 1]
            found.append((first[ends], token[ends], kind[ends]))
            first, token, kind = first[goes_on], token[goes_on], kind[goes_on]
        first, last, kind = map(np.concatenate, zip(*found))
        return self._entities(first, last, kind, floor)

    @cached_property
    def _posterior(self) -> chain.Posterior:
        cutoff = _HOPELESS if len(self.labels) > EXACT_TYPES else 0.0
        return chain.posterior(self.scores, self.moves, self.lengths, counting=False, cutoff=cutoff)

    def _entities(self, first: Array, last: Array, kind: Array, floor: float) -> list[list[Entity]]:
        found: list[list[Entity]] = [[] for _ in range(len(self.lengths))]
        if len(first):
            rows, offsets = chain.positions(self.lengths)
            chances = self._probabilities(first, last, kind)
            columns = rows[first], offsets[first], offsets[last] + 1, kind, chances
            for row, start, end, index, chance in zip(*(column.tolist() for column in columns)):
                if chance > floor:
                    found[row].append(Entity(start, end, self.labels[index], chance))
        return found

    def _probabilities(self, first: Array, last: Array, kind: Array) -> Array:
        """The marginal of a span's first tag, times the chance of each later tag given the last."""
        posterior, base = self._posterior, kind * TAGS_PER_TYPE
        opening = posterior.marginals[first, base + np.where(first == last, UNIT, BEGIN)]
        span, offset = chain.positions(last - first)
        token, base = first[span] + offset + 1, base[span]
        previous, choices = base + np.where(offset, INSIDE, BEGIN), base + [[INSIDE], [LAST]]
        ahead = posterior.ahead[token, choices]
        with np.errstate(divide="ignore", invalid="ignore"):
            ahead = ahead if posterior.ahead_is_log else np.log(ahead)
            goes_on, ends = ahead + self.moves.scores[previous, choices]
            steps = np.where(token == last[span], ends, goes_on) - np.logaddexp(goes_on, ends)
        return np.fmax(opening * np.exp(np.bincount(span, steps, len(first))), 0).clip(max=1.0)


def without_overlaps(entities: Iterable[Entity]) -> list[Entity]:
    """Keep the likeliest of entities that overlap."""
    kept, used = [], set[int]()
    for entity in sorted(entities, key=lambda entity: -entity.confidence):
        tokens = range(entity.start, entity.end)
        if used.isdisjoint(tokens):
            used.update(tokens)
            kept.append(entity)
    return sorted(kept)
