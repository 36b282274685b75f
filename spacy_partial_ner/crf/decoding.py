"""From a batch's scores to entities with their exact probabilities."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from . import chain, tags
from .tags import BEGIN, INSIDE, LAST, TAGS_PER_TYPE, UNIT

# First token, last token and type index of each span, in a flat batch.
Spans = tuple[Tensor, Tensor, Tensor]


class Entity(NamedTuple):
    start: int
    end: int
    label: str
    confidence: float


class Batch(NamedTuple):
    emissions: Tensor  # [tokens, tags]
    transitions: Tensor  # [tags, tags]
    lengths: Tensor  # [sequences]
    is_space: Tensor  # [tokens]
    is_taken: Tensor  # [tokens]: blocked, or part of an entity set upstream


def find_entities(
    batch: Batch, labels: Sequence[str], active: Sequence[bool], floors: Sequence[float] | None
) -> list[list[Entity]]:
    """For each sequence the best path's entities or, given `floors`, all spans likelier than
    their type's floor. Those may overlap."""
    device, n_tags = batch.emissions.device, len(batch.transitions)
    usable = torch.tensor(active, dtype=torch.bool, device=device) & ~batch.is_taken[:, None]
    impossible = tags.tags_of_types(~usable) | tags.space_edges(batch.is_space, n_tags)
    scores = batch.emissions.double().masked_fill(impossible, -math.inf)
    transitions = tags.forbid_illegal(batch.transitions)
    posterior = chain.posterior(scores, transitions, batch.lengths)
    if floors is None:
        spans = _path_spans(chain.viterbi(scores, transitions, batch.lengths))
    else:
        spans = _candidates(posterior.marginals, scores.new_tensor(floors))
    first, last, kind = spans
    rows, offsets = chain.positions(batch.lengths)
    probabilities = span_probabilities(posterior, transitions, spans)
    columns = (rows[first], offsets[first], offsets[last] + 1, kind, probabilities)
    found: list[list[Entity]] = [[] for _ in range(len(batch.lengths))]
    for row, start, end, index, probability in zip(*(column.tolist() for column in columns)):
        if floors is None or probability > floors[index]:
            found[row].append(Entity(start, end, labels[index], probability))
    return found


def span_probabilities(posterior: chain.Posterior, transitions: Tensor, spans: Spans) -> Tensor:
    """The marginal of a span's first tag, times the chance of each later tag given the last."""
    first, last, kind = spans
    base = kind * TAGS_PER_TYPE
    opening = posterior.marginals[first, base + torch.where(first == last, UNIT, BEGIN)]
    span, offset = chain.positions(last - first)
    token, base = first[span] + offset + 1, base[span]
    previous = base + torch.where(offset == 0, BEGIN, INSIDE)
    ahead = posterior._replace(ahead=posterior.ahead[token]).log_ahead()
    choices = (transitions[previous] + ahead).log_softmax(1)
    chosen = base + torch.where(token == last[span], LAST, INSIDE)
    steps = choices.gather(1, chosen[:, None])[:, 0]
    rest = torch.zeros_like(opening).index_add_(0, span, steps).exp()
    return (opening * rest).nan_to_num().clamp(max=1.0)


def without_overlaps(entities: Iterable[Entity]) -> list[Entity]:
    """Keep the likeliest of entities that overlap."""
    kept, used = [], set[int]()
    for entity in sorted(entities, key=lambda entity: -entity.confidence):
        tokens = range(entity.start, entity.end)
        if used.isdisjoint(tokens):
            used.update(tokens)
            kept.append(entity)
    return sorted(kept)


def _path_spans(path: Tensor) -> Spans:
    role = tags.roles(path)
    (first,) = torch.where((role == BEGIN) | (role == UNIT))
    (last,) = torch.where(role >= LAST)
    return first, last, tags.type_indices(path[first])


def _candidates(marginals: Tensor, floors: Tensor) -> Spans:
    """A span is no likelier than any of its tags, so only runs of likely tags need a look."""
    likely = marginals[:, 1:].unflatten(1, (-1, TAGS_PER_TYPE)) > floors[:, None]
    begins, insides, lasts, units = likely.unbind(2)
    token, kind = torch.where(units)
    found = [torch.stack([token, token, kind])]
    first, kind = torch.where(begins)
    token = first + 1
    while len(first):
        growing = torch.stack([first, token, kind])
        found.append(growing[:, lasts[token, kind]])
        first, token, kind = growing[:, insides[token, kind]]
        token = token + 1
    first, last, kind = torch.cat(found, dim=1)
    return first, last, kind
