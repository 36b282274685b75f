"""The training loss of `unified_ner` on one batch: equation 7, KL divergence, and selection."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from spacy.training import Example

from ...annotation import corpus_name, marked_shares
from ...crf import chain, tags
from ...crf.tags import Moves
from . import selection
from .incomplete import trust_beliefs
from .supervision import Biases, Supervisor
from .taught import is_taught, teacher_marginals

Array = np.ndarray


class Result(NamedTuple):
    loss: float
    d_emissions: Array
    d_transitions: Array
    # For each incomplete corpus, the marked and the expected mentions of unknown share.
    mentions: dict[str, Array]


@dataclass(frozen=True)
class Objective:
    supervisor: Supervisor
    bag_size: int = 1
    rule: str = "stratified"
    trusts_beliefs: bool = False

    def __call__(self, examples: Sequence[Example], emissions: Array, transitions: Array) -> Result:
        """The summed loss. `emissions` may have rows for white space, which are not read."""
        biases, moves = self.supervisor(examples), Moves(transitions)
        read = ~biases.is_space if len(emissions) > len(biases.gold) else slice(None)
        partition, is_known = biases.partition + emissions[read], np.any(biases.gold, axis=1)
        if self.trusts_beliefs:
            trust_beliefs(biases.gold, partition, moves, biases.lengths)
        gold = biases.gold + emissions[read]
        lengths, kept = (
            biases.lengths,
            self._select(examples, partition, gold, moves, biases.lengths),
        )
        soft = {i: q for i in kept if (q := self._teachers_view(examples[i])) is not None}
        total, d_scores, d_moves = 0.0, np.zeros_like(gold), np.zeros_like(moves.scores)
        expected = np.zeros_like(gold)
        for chosen, is_soft in ((sorted(soft), True), ([i for i in kept if i not in soft], False)):
            if chosen:
                rows = np.isin(np.arange(len(lengths)), chosen)
                tokens = slice(None) if rows.all() else rows.repeat(lengths)
                target = np.vstack([soft[i] for i in chosen]) if is_soft else gold[tokens]
                measure = chain.divergence_and_gradients if is_soft else chain.loss_and_gradients
                loss = measure(partition[tokens], target, moves, lengths[rows])
                total, d_moves = total + loss.values.sum(), d_moves + loss.d_moves
                d_scores[tokens], expected[tokens] = loss.d_scores, loss.marginals
        for index, first, own in biases.rejected:
            start = lengths[:index].sum()
            tokens = slice(start, start + lengths[index])
            if index in kept and (ban := _ban(gold[tokens], moves, first - start, own)):
                total, d_moves = total + ban.values.sum(), d_moves + ban.d_moves
                d_scores[tokens] += ban.d_scores
        d_emissions = np.zeros_like(emissions)
        d_emissions[read] = d_scores
        mentions = self._count_mentions(examples, biases, is_known, expected - d_scores)
        return Result(float(total), d_emissions, d_moves, mentions)

    def _teachers_view(self, example: Example) -> Array | None:
        # A posterior says nothing about undeclared types, so it cannot give them M's credit.
        if not is_taught(example) or self.supervisor.gold_discount:
            return None
        return teacher_marginals(example, {k: i for i, k in enumerate(self.supervisor.labels)})

    def _count_mentions(
        self, examples: Sequence[Example], biases: Biases, is_known: Array, marginals: Array
    ) -> dict[str, Array]:
        counts: dict[str, Array] = defaultdict(lambda: np.zeros(2))
        for example, end, length in zip(examples, biases.lengths.cumsum(), biases.lengths):
            if shares := marked_shares(example.reference):
                unknown = (label for label, share in shares.items() if share is None)
                kinds = sorted({i for label in unknown for i in self.supervisor.indices(label)})
                tokens = slice(end - length, end)
                opened = tags.by_type(marginals[tokens])[:, kinds, ::3].sum((1, 2))
                is_marked = biases.gold[tokens, tags.OUTSIDE] < 0
                counts[corpus_name(example.reference)] += (
                    opened @ is_marked,
                    opened @ is_known[tokens],
                )
        return counts

    def _select(
        self,
        examples: Sequence[Example],
        partition: Array,
        gold: Array,
        moves: Moves,
        lengths: Array,
    ) -> list[int]:
        """The examples to learn from. Gold ones bypass selection."""
        taught = [i for i, each in enumerate(examples) if self.bag_size > 1 and is_taught(each)]
        if not taught:
            return list(range(len(examples)))
        if self.rule == "printed":
            likelihoods = chain.best_path_log_likelihood(partition, moves, lengths)
            chosen = selection.printed(likelihoods[taught].tolist(), self.bag_size)
        else:
            losses = chain.loss_and_gradients(partition, gold, moves, lengths).values
            mentions = [len(examples[i].reference.ents) for i in taught]
            sizes = lengths[taught].tolist()
            chosen = selection.stratified(losses[taught].tolist(), mentions, sizes, self.bag_size)
        dropped = set(taught) - {taught[i] for i in chosen}
        return [i for i in range(len(examples)) if i not in dropped]


def _ban(gold: Array, moves: Moves, first: int, taggings: Array) -> chain.Loss | None:
    """What a sequence's loss gains when the paths through a rejected span leavethe gold."""
    tokens = np.arange(first, first + taggings.shape[1])
    is_possible = np.isfinite(gold[tokens, taggings]).all(1).any()
    if not is_possible or not np.isfinite(gold[tokens, tags.OUTSIDE]).all():
        return None
    through = gold.copy()
    through[tokens] = -math.inf
    through[tokens, taggings] = gold[tokens, taggings]
    loss = chain.loss_and_gradients(gold, through, moves, np.array([len(gold)]))
    rest = (-np.expm1(-loss.values)).clip(min=1e-12)
    scale = 1 - 1 / rest
    return chain.Loss(-np.log(rest), scale * loss.d_scores, scale * loss.d_moves, loss.marginals)


def rehearsal_loss(
    current: Sequence[Array], before: Sequence[Array], lengths: Array
) -> tuple[float, Array, Array]:
    """KL(old || new) over the tags that the old chain has, and its gradients."""
    (emissions, transitions), (old_emissions, old_transitions) = current, before
    own = slice(len(old_transitions))
    scores = old_emissions.astype(float), emissions[:, own].astype(float)
    old = chain.posterior(scores[0], Moves(old_transitions), lengths)
    new = chain.posterior(scores[1], Moves(transitions[own, own]), lengths)
    lead = np.vdot(old.marginals, scores[0] - scores[1])
    lead += np.vdot(old.counts, old_transitions - transitions[own, own])
    d_emissions, d_transitions = np.zeros_like(emissions), np.zeros_like(transitions)
    d_emissions[:, own] = new.marginals - old.marginals
    d_transitions[own, own] = new.counts - old.counts
    return float(lead + (new.log_z - old.log_z).sum()), d_emissions, d_transitions
