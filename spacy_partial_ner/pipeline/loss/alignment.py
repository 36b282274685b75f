"""Carry a reference doc's annotation over to the tokens that the model reads."""

from collections.abc import Iterable

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, IS_SPACE, ORTH
from spacy.tokens import Span
from spacy.training import Example

from ...annotation import offsets_without_spaces

MISSING, INSIDE, OUTSIDE, BEGIN = range(4)  # spaCy's ENT_IOB; a blocked token is a bare B
Stretch = tuple[int, int, str]


class Alignment:
    """An example's annotation, counted in the tokens of its predicted doc."""

    def __init__(self, example: Example):
        self.example = example
        self.rows = example.reference.to_array([ORTH, ENT_IOB, ENT_TYPE]).reshape(-1, 3)
        columns = example.predicted.to_array([ORTH, IS_SPACE]).reshape(-1, 2)
        self.is_space = columns[:, 1] > 0
        self.has_same_tokens = self.rows[:, 0].tobytes() == columns[:, 0].tobytes()
        if not self.has_same_tokens:
            self._own, self._given = map(offsets_without_spaces, (example.x, example.y))
            if self._own[-1] != self._given[-1]:
                raise ValueError(
                    f"An example's two docs have different text: {example.predicted.text[:60]!r} "
                    f"and {example.reference.text[:60]!r}"
                )

    def mentions(self) -> tuple[list[Stretch], np.ndarray]:
        """The mentions, and which tokens are unknown: missing, or cut by a mention's edge."""
        unknown, kept = self.rows[:, 1] == MISSING, []
        if not self.has_same_tokens:
            missing, unknown = unknown.nonzero()[0].tolist(), np.zeros_like(self.is_space)
            for token in missing:
                unknown[slice(*self.cover(token, token + 1))] = True
        for start, end, label in self._entities():
            if not self._fits(start, end):
                unknown[slice(*self.cover(start, end))] = True
            elif trimmed := self._trimmed(start, end):
                kept.append((*trimmed, label))
        return kept, unknown

    def spans(self, spans: Iterable[Span]) -> list[Stretch | None]:
        """Each of the reference's `spans`, or None if its edges are no token's."""
        places = ((self._fits(s.start, s.end) and self._trimmed(s.start, s.end), s) for s in spans)
        return [(*place, span.label_) if place else None for place, span in places]

    def cover(self, start: int, end: int) -> tuple[int, int]:
        """The tokens that hold any of the reference's from `start` to `end`."""
        if self.has_same_tokens:
            return start, end
        first = self._own.searchsorted(self._given[start], side="right") - 1
        return int(first), int(self._own.searchsorted(self._given[end], side="left"))

    def _fits(self, start: int, end: int) -> bool:
        if self.has_same_tokens:
            return True
        first, stop = self.cover(start, end)
        return (self._own[first], self._own[stop]) == (self._given[start], self._given[end])

    def _trimmed(self, start: int, end: int) -> tuple[int, int] | None:
        start, end = self.cover(start, end)
        while start < end and self.is_space[start]:
            start += 1
        while start < end and self.is_space[end - 1]:
            end -= 1
        return (start, end) if start < end else None

    def _entities(self) -> list[Stretch]:
        # Doc.ents would make a Span of each, which takes several times as long.
        strings, found = self.example.reference.vocab.strings, list[Stretch]()
        for token in self.rows[:, 2].nonzero()[0].tolist():
            _, iob, kind = self.rows[token].tolist()
            if iob == INSIDE and found:
                found[-1] = found[-1][0], token + 1, found[-1][2]
            elif iob == BEGIN:
                found.append((token, token + 1, strings[kind]))
        return found
