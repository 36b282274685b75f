"""What a batch of examples says about each token, as masks over a list of labels."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from spacy.attrs import ENT_IOB, IS_SPACE, ORTH
from spacy.training import Example
from torch import Tensor

from ...annotation import annotated_types, offsets_without_spaces
from ...crf import chain, tags
from .taught import disputed_tags

_MISSING_IOB = 0


class Supervision(NamedTuple):
    lengths: Tensor  # [examples]
    allowed: Tensor  # [tokens, tags]
    alternative: Tensor  # [tokens, tags]: tags of undeclared types, on gold-O tokens
    impossible: Tensor  # [tokens, tags]

    def scores(
        self, emissions: Tensor, gold_discount: float, partition_discount: float
    ) -> tuple[Tensor, Tensor]:
        """The scores under the partition and under the gold energy."""
        possible = emissions.double().masked_fill(self.impossible, -math.inf)
        partition, gold = tags.discount_biases(
            self.allowed, self.alternative, gold_discount, partition_discount
        )
        return partition.add_(possible), gold.add_(possible)


def supervise(
    examples: Sequence[Example], labels: Sequence[str], device: torch.device
) -> Supervision:
    index = {label: i for i, label in enumerate(labels)}
    columns = [example.predicted.to_array([ORTH, IS_SPACE]) for example in examples]
    gold_arrays = [_gold_tags(*pair, index) for pair in zip(examples, columns)]
    gold = torch.as_tensor(np.concatenate(gold_arrays), device=device)
    is_space = torch.as_tensor(np.concatenate(columns)[:, 1] > 0, device=device)
    lengths = torch.tensor([len(array) for array in gold_arrays], device=device)
    declarations = [annotated_types(example.reference) for example in examples]
    undeclared = torch.tensor(
        [[types is not None and label not in types for label in labels] for types in declarations],
        dtype=torch.bool,
        device=device,
    )
    rows, _ = chain.positions(lengths)
    n_tags = tags.count_tags(len(labels))
    allowed = tags.allowed_tags(gold, n_tags)
    starts = accumulate(map(len, gold_arrays), initial=0)
    if disputed := [
        (start + token, int(tag))
        for start, example in zip(starts, examples)
        for token, tag in disputed_tags(example, index)
    ]:
        tokens, choices = torch.tensor(disputed, device=device).T
        allowed[tokens] = False
        allowed[tokens, choices] = True
    return Supervision(
        lengths=lengths,
        allowed=allowed,
        alternative=tags.tags_of_types(undeclared)[rows] & (gold == tags.OUTSIDE)[:, None],
        impossible=tags.space_edges(is_space, n_tags),
    )


def _gold_tags(example: Example, columns: np.ndarray, index: dict[str, int]) -> np.ndarray:
    """One tag for each predicted token; UNKNOWN where it is missing or cannot be aligned."""
    reference = example.reference.to_array([ORTH, ENT_IOB])
    if reference[:, 0].tobytes() == columns[:, 0].tobytes():
        gold = np.where(reference[:, 1] == _MISSING_IOB, tags.UNKNOWN, tags.OUTSIDE)
        spans = [(entity.start, entity.end, entity.label_) for entity in example.reference.ents]
    else:
        gold, spans = _align(example, reference[:, 1] == _MISSING_IOB)
    for start, end, label in spans:
        if label not in index:
            raise ValueError(
                f"The training data has the type {label!r}, but the component has only "
                f"{sorted(index)}. Call add_label({label!r}), or use `partial-ner train --from`."
            )
        gold[start:end] = tags.OUTSIDE
        while start < end and columns[start, 1]:
            start += 1
        while start < end and columns[end - 1, 1]:
            end -= 1
        if start < end:
            gold[start:end] = tags.span_tags(index[label], end - start)
    return gold


def _align(
    example: Example, is_missing: np.ndarray
) -> tuple[np.ndarray, list[tuple[int, int, str]]]:
    """Carry the annotation over to other tokens, by offsets that leave white space out."""
    predicted, reference = (
        offsets_without_spaces(example.predicted),
        offsets_without_spaces(example.reference),
    )
    if predicted[-1] != reference[-1]:
        raise ValueError(
            f"An example's two docs have different text: {example.predicted.text[:60]!r} "
            f"and {example.reference.text[:60]!r}"
        )
    gold = np.full(len(example.predicted), tags.OUTSIDE)
    spans = []
    stretches = [(i, i + 1, "") for i in np.flatnonzero(is_missing).tolist()]
    stretches += [(entity.start, entity.end, entity.label_) for entity in example.reference.ents]
    for start, end, label in stretches:
        first = np.searchsorted(predicted, reference[start], side="right") - 1
        stop = np.searchsorted(predicted, reference[end], side="left")
        if label and (predicted[first], predicted[stop]) == (reference[start], reference[end]):
            spans.append((int(first), int(stop), label))
        else:
            gold[first:stop] = tags.UNKNOWN
    # White space has no offsets of its own: beside an unknown token it is unknown too.
    for token in np.nonzero(np.diff(predicted) == 0)[0]:
        if token and gold[token - 1] == tags.UNKNOWN:
            gold[token] = tags.UNKNOWN
    return gold, spans
