"""What a batch of examples says about each token, as a weight on each of its tags."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from spacy.tokens import Doc
from spacy.training import Example

from ...annotation import DECLARATION, REJECTED, annotated_types, corpus_name, marked_shares
from ...crf import tags
from ..subtypes import Subtypes
from .alignment import Alignment
from .incomplete import FIRST_GUESS
from .taught import DISPUTES

Array = np.ndarray


class Biases(NamedTuple):
    """The log weights of equations 5 and 6. White space has no row."""

    lengths: Array  # [examples]
    partition: Array  # [tokens, tags]
    gold: Array  # [tokens, tags]
    is_space: Array  # [tokens and white space]
    # For each span known to be no mention: its example, first token, and tags [types, span].
    rejected: list[tuple[int, int, Array]]


@dataclass(frozen=True)
class Supervisor:
    labels: Sequence[str]
    gold_discount: float = 0.0
    partition_discount: float = 0.0
    subtypes: Subtypes = field(default_factory=Subtypes)
    # The estimated share of marked mentions, for each incomplete corpus that declares none.
    shares: Mapping[str, float] = field(default_factory=dict)

    def __call__(self, examples: Sequence[Example]) -> Biases:
        alignments = list(map(Alignment, examples))
        is_space = np.concatenate([alignment.is_space for alignment in alignments])
        starts = np.cumsum([0, *(len(alignment.is_space) for alignment in alignments)])
        # Each token takes a row: 0 if it is unknown, 1 in a mention, else its declaration's.
        nothing = np.zeros(tags.count_tags(len(self.labels)))
        rows, choices = (
            [(nothing, nothing), (nothing, nothing - math.inf)],
            np.empty(starts[-1], int),
        )
        known: dict[tuple, int] = {}
        allowed: list[tuple[int, int]] = []
        for start, alignment in zip(starts.tolist(), alignments):
            reference = alignment.example.reference
            declaration = annotated_types(reference), tuple(self._shares(reference).items())
            if declaration not in known:
                known[declaration] = len(rows)
                rows.append(self._unmarked(*declaration))
            mentions, unknown = alignment.mentions()
            choices[start : start + len(unknown)] = np.where(unknown, 0, known[declaration])
            if DISPUTES in reference.spans and alignment.has_same_tokens:
                mentions += [(s.start, s.end, s.label_) for s in reference.spans[DISPUTES]]
            for first, end, label in mentions:
                for own in self._tags(label, end - first):
                    allowed += zip(range(start + first, start + end), own)
        tokens, chosen = np.array(allowed, int).reshape(-1, 2).T
        choices[tokens] = 1
        partition, gold = (np.array(column)[choices] for column in zip(*rows))
        gold[tokens, chosen] = 0
        places = np.append(0, (~is_space).cumsum())
        rejected = [
            (index, places[start + span[0]], np.array(self._tags(span[2], int(length))))
            for index, (start, alignment) in enumerate(zip(starts, alignments))
            for span in alignment.spans(alignment.example.reference.spans.get(REJECTED, ()))
            if span and self.indices(span[2])
            for length in [places[start + span[1]] - places[start + span[0]]]
        ]
        if is_space.any():
            partition, gold = partition[~is_space], gold[~is_space]
        return Biases(np.diff(places[starts]), partition, gold, is_space, rejected)

    def indices(self, label: str) -> list[int]:
        """The types that a mention of `label` may have."""
        return self._indices.get(label, [])

    @cached_property
    def _indices(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, label in enumerate(self.labels):
            for kind in self.subtypes.lineage(label):
                found.setdefault(kind, []).append(index)
        return found

    def _shares(self, reference: Doc) -> dict[str, float]:
        return {
            label: share or self.shares.get(corpus_name(reference), FIRST_GUESS)
            for label, share in marked_shares(reference).items()
        }

    def _unmarked(
        self, declared: frozenset[str] | None, shares: tuple[tuple[str, float], ...]
    ) -> tuple[Array, Array]:
        """The partition's and the gold energy's biases on a token that a corpus leaves as O."""
        partition, gold = np.zeros((2, 1, tags.count_tags(len(self.labels))))
        of_partition, of_gold = tags.by_type(partition)[0], tags.by_type(gold)[0]
        of_partition[:], of_gold[:] = _log(self.partition_discount), _log(self.gold_discount)
        marked = dict.fromkeys(self.labels if declared is None else declared, 1.0) | dict(shares)
        # Where a type and its parent are both declared, the one that is marked more fully counts.
        for label in sorted(marked, key=marked.__getitem__):
            # An unmarked mention pays once, on its first tag.
            missed, rest = _log(1 - marked[label]), 0.0 if marked[label] < 1 else -math.inf
            of_partition[self.indices(label)] = 0
            of_gold[self.indices(label)] = missed, rest, rest, missed
        return partition[0], gold[0]

    def _tags(self, label: str, length: int) -> list[list[int]]:
        """Each tagging of a mention. One with no label is a stretch of O."""
        if not label:
            return [[tags.OUTSIDE] * length]
        if not self.indices(label):
            raise ValueError(
                f"The training data has the type {label!r}, but the component has only "
                f"{sorted(self.labels)}. Call add_label({label!r}), or train with `source`."
            )
        roles = tags.span_roles(length)
        return [[role + tags.TAGS_PER_TYPE * i for role in roles] for i in self.indices(label)]


def _log(weight: float) -> float:
    return math.log(weight) if weight else -math.inf


def check_declared(examples: Sequence[Example], before: bool | None) -> bool | None:
    """Whether the examples declare their types, which all must do alike, and as those `before`."""
    seen = {DECLARATION in example.reference.spans for example in examples if len(example)}
    if len(seen | {before} - {None}) > 1:
        raise ValueError(
            "Some training examples declare their annotated types and some do not. "
            "spacy.Corpus.v1 drops declarations when max_length or gold_preproc is set: "
            "read with spacy_partial_ner.Corpus.v1, or call declare() on every reference doc."
        )
    if before is None and seen == {False}:
        warnings.warn(
            "No training example declares its annotated types, so all count as fully "
            "annotated. If they are not, call spacy_partial_ner.declare() on each reference "
            "doc, or read them with spacy_partial_ner.Corpus.v1.",
            stacklevel=2,
        )
    return seen.pop() if seen else before
