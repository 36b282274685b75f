"""The training loss of `unified_ner` on one batch: equation 7, KL divergence, and selection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from spacy.training import Example
from torch import Tensor

from ...crf import chain, tags
from . import selection
from .supervision import supervise
from .taught import is_taught, teacher_marginals


@dataclass(frozen=True)
class Objective:
    labels: Sequence[str]
    gold_discount: float
    partition_discount: float
    bag_size: int
    rule: str

    def __call__(
        self, examples: Sequence[Example], emissions: Tensor, transitions: Tensor
    ) -> tuple[float, Tensor, Tensor]:
        """The summed loss, and its gradients by the emissions and by the transitions."""
        supervision = supervise(examples, self.labels, emissions.device)
        partition, gold = supervision.scores(emissions, self.gold_discount, self.partition_discount)
        lengths, transitions = supervision.lengths, tags.forbid_illegal(transitions)
        if not any(map(is_taught, examples)):
            losses, *gradients = chain.loss_and_gradients(partition, gold, transitions, lengths)
            return float(losses.sum()), gradients[0], gradients[1]
        kept = self._select(examples, partition, gold, transitions, lengths)
        index = {label: i for i, label in enumerate(self.labels)}
        # A posterior says nothing about undeclared types, so it cannot give them M's credit.
        targets = {i: teacher_marginals(examples[i], index) for i in kept}
        soft = {i: q for i, q in targets.items() if q is not None and not self.gold_discount}
        total, d_emissions, d_transitions = (
            0.0,
            torch.zeros_like(gold),
            torch.zeros_like(transitions),
        )
        for chosen, is_soft in ((sorted(soft), True), ([i for i in kept if i not in soft], False)):
            if not chosen:
                continue
            rows = torch.zeros_like(lengths, dtype=torch.bool)
            rows[chosen] = True
            tokens = rows.repeat_interleave(lengths)
            loss = chain.divergence_and_gradients if is_soft else chain.loss_and_gradients
            target = (
                gold.new_tensor(np.vstack([soft[i] for i in chosen])) if is_soft else gold[tokens]
            )
            losses, d_emissions[tokens], moves = loss(
                partition[tokens], target, transitions, lengths[rows]
            )
            total += float(losses.sum())
            d_transitions += moves
        return total, d_emissions, d_transitions

    def _select(
        self,
        examples: Sequence[Example],
        partition: Tensor,
        gold: Tensor,
        transitions: Tensor,
        lengths: Tensor,
    ) -> list[int]:
        """The examples to learn from. Gold ones bypass selection."""
        if self.bag_size == 1:
            return list(range(len(examples)))
        taught = [i for i, example in enumerate(examples) if is_taught(example)]
        if self.rule == "printed":
            likelihoods = chain.best_path_log_likelihood(partition, transitions, lengths)
            chosen = selection.printed(likelihoods[taught].tolist(), self.bag_size)
        else:
            losses = chain.loss_and_gradients(partition, gold, transitions, lengths)[0]
            mentions = [len(examples[i].reference.ents) for i in taught]
            sizes = lengths[taught].tolist()
            chosen = selection.stratified(losses[taught].tolist(), mentions, sizes, self.bag_size)
        dropped = set(taught) - {taught[i] for i in chosen}
        return [i for i in range(len(examples)) if i not in dropped]
