"""From a batch's scores to entities with their probabilities."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..spans import Entity
from . import chain, tags
from .tags import BEGIN, INSIDE, LAST, TAGS_PER_TYPE, UNIT, Moves

Array = np.ndarray
# Past this many types, to save time, probabilities leave out a move from one mention straight to
# another if both tags weigh less than `_HOPELESS` of their token's best.
EXACT_TYPES, _HOPELESS = 20, 1e-4


class Lattice:
    """Every tagging of a batch of sequences, scored. `scores` [tokens, tags] may hold -inf."""

    def __init__(self, scores: Array, moves: Moves, lengths: Array, labels: Sequence[str]):
        self.scores, self.moves, self.lengths, self.labels = scores, moves, lengths, labels

    def best(self) -> list[list[Entity]]:
        """For each sequence, the entities of its best path."""
        path = chain.viterbi(self.scores, self.moves, self.lengths)
        role = tags.roles(path)
        (first,), (last,) = ((role == BEGIN) | (role == UNIT)).nonzero(), (role >= LAST).nonzero()
        if not len(first):
            return self._by_sequence([])
        kind = tags.type_indices(path[first])
        span, offset = chain.positions(last - first)
        token = first[span] + offset + 1
        goes_on, ends = self._next_tag(token, kind[span], np.where(offset, INSIDE, BEGIN))
        chances = self._posterior.marginals[first, path[first]]
        np.multiply.at(chances, span, np.where(token == last[span], ends, goes_on))
        return self._by_sequence([first, last, kind, chances])

    def likely(self, floor: float) -> list[list[Entity]]:
        """For each sequence, all spans likelier than `floor`. They may overlap.

        Spans grow a token at a time while they stay likely, so at most 1 / floor cover any token.
        """
        marginals = tags.by_type(self._posterior.marginals)
        token, kind = (marginals[:, :, UNIT - 1] > floor).nonzero()
        found = [(token, token, kind, marginals[token, kind, UNIT - 1])]
        first, kind = (marginals[:, :, BEGIN - 1] > floor).nonzero()
        token, chances, previous = first + 1, marginals[first, kind, BEGIN - 1], BEGIN
        while len(first):
            longer, whole = chances * self._next_tag(token, kind, previous)
            ends, goes_on = whole > floor, longer > floor
            found.append((first[ends], token[ends], kind[ends], whole[ends]))
            first, token, kind, chances = (
                each[goes_on] for each in (first, token + 1, kind, longer)
            )
            previous = INSIDE
        return self._by_sequence(list(map(np.concatenate, zip(*found))))

    @cached_property
    def _posterior(self) -> chain.Posterior:
        cutoff = _HOPELESS if len(self.labels) > EXACT_TYPES else 0.0
        return chain.posterior(self.scores, self.moves, self.lengths, counting=False, cutoff=cutoff)

    def _next_tag(self, token: Array, kind: Array, previous: Array | int) -> Array:
        """[2, spans]: the chances of I and of L at `token`, after the role `previous` of `kind`.

        A span's probability is the marginal of its first tag, times these for each later one.
        """
        posterior, base = self._posterior, kind * TAGS_PER_TYPE
        choices = base + np.array([[INSIDE], [LAST]])
        ahead = posterior.ahead[token, choices]
        with np.errstate(divide="ignore", invalid="ignore"):
            ahead = ahead if posterior.ahead_is_log else np.log(ahead)
            ahead += self.moves.scores[base + previous, choices]
            return np.fmax(np.exp(ahead - np.logaddexp(*ahead)), 0)

    def _by_sequence(self, columns: list[Array]) -> list[list[Entity]]:
        """From spans' first and last tokens, types and probabilities."""
        found: list[list[Entity]] = [[] for _ in range(len(self.lengths))]
        if columns:
            (first, last, kind, chances), (rows, offsets) = columns, chain.positions(self.lengths)
            columns = [rows[first], offsets[first], offsets[last] + 1, kind, chances.clip(max=1.0)]
            for row, start, end, index, chance in zip(*(column.tolist() for column in columns)):
                found[row].append(Entity(start, end, self.labels[index], chance))
        return found
