"""A linear-chain CRF as pure functions on tensors.

Scores are flat, [tokens, tags], and `lengths` says where each sequence ends. -inf means
impossible. Every sequence is entered from tag 0 and left to tag 0, so row and column 0 of the
transitions are also the start and end scores, and padding is just more of tag 0.
Nothing here uses autograd: the gradient of log Z is the marginals.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import kernels


class Posterior(NamedTuple):
    log_z: Tensor  # [sequences]
    marginals: Tensor  # [tokens, tags]
    moves: Tensor  # [tags, tags]: expected counts, summed with each sequence's weight
    ahead: Tensor  # [tokens, tags]: the weight of a tag and all that follows, up to a factor
    ahead_is_log: bool

    def log_ahead(self) -> Tensor:
        return self.ahead if self.ahead_is_log else self.ahead.log()


def positions(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """For each token of a flat batch, its sequence and its offset in that sequence."""
    rows = torch.repeat_interleave(lengths)
    starts = lengths.cumsum(0) - lengths
    return rows, torch.arange(len(rows), device=lengths.device) - starts[rows]


def loss_and_gradients(
    partition_scores: Tensor, gold_scores: Tensor, transitions: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """logZ(partition) - logZ(gold) for each sequence (Huang et al. 2019, equation 7).

    Also returns the gradients of its sum by the emissions and by the transitions.
    """
    signs = torch.tensor([1.0, -1.0], dtype=torch.float64, device=lengths.device)
    both = posterior(
        torch.cat([partition_scores, gold_scores]),
        transitions,
        lengths.repeat(2),
        signs.repeat_interleave(len(lengths)),
    )
    n_sequences, n_tokens = len(lengths), len(gold_scores)
    losses = both.log_z[:n_sequences] - both.log_z[n_sequences:]
    return losses, both.marginals[:n_tokens] - both.marginals[n_tokens:], both.moves


def divergence_and_gradients(
    scores: Tensor, target: Tensor, transitions: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """KL(teacher || student) for each sequence (Tang et al. 2017, equation 1), and its gradients.

    The teacher is the chain with the token marginals `target` in which a tag depends on the one
    before only through which moves are legal.
    """
    student = posterior(scores, transitions, lengths)
    rows, offsets = positions(lengths)
    legal, finite = (transitions > -math.inf).double(), transitions.nan_to_num(neginf=0.0)
    previous = target.roll(1, 0)
    previous[offsets == 0] = torch.eye(len(legal), dtype=target.dtype, device=target.device)[0]
    reachable = (target @ legal.T).clamp(min=1e-300)
    leaving, last = previous / reachable, target * (offsets == lengths[rows] - 1)[:, None]
    moves = legal * (leaving.T @ target)
    moves[:, 0] += last.sum(0)
    expected = target * (scores.nan_to_num(neginf=0.0) + leaving @ finite) + last * finite[:, 0]
    entropy = previous * reachable.log() - torch.xlogy(target, target)
    losses = student.log_z.index_add(0, rows, -(expected + entropy).sum(1))
    return losses, student.marginals - target, student.moves - moves


def best_path_log_likelihood(scores: Tensor, transitions: Tensor, lengths: Tensor) -> Tensor:
    path = viterbi(scores, transitions, lengths)
    only_path = torch.full_like(scores, -math.inf).scatter_(1, path[:, None], 0.0) + scores
    return -loss_and_gradients(scores, only_path, transitions, lengths)[0]


def posterior(
    scores: Tensor, transitions: Tensor, lengths: Tensor, weights: Tensor | None = None
) -> Posterior:
    """Forward-backward: by scaled products where the CPU can do that exactly, else in log space."""
    scores = scores.double()
    if weights is None:
        weights = scores.new_ones(len(lengths))
    found = _scaled(scores, transitions, lengths, weights) if scores.is_cpu else None
    return found or _in_log_space(scores, transitions, lengths, weights)


def viterbi(scores: Tensor, transitions: Tensor, lengths: Tensor) -> Tensor:
    """The tags [tokens] of each sequence's best path."""
    if not scores.is_cpu:
        return _viterbi_in_torch(scores, transitions, lengths)
    path = lengths.new_empty(len(scores))
    kernels.viterbi(*_arrays(scores.double(), transitions, lengths, path))
    return path


def _viterbi_in_torch(scores: Tensor, transitions: Tensor, lengths: Tensor) -> Tensor:
    padded, slots = _pad(scores, lengths)
    # Sequences go last, where the maximum vectorises. Only the best path needs an argmax.
    best = padded.transpose(1, 2).contiguous().unbind()
    best[0].add_(transitions[0, :, None])
    moves = transitions[:, :, None]
    for previous, current in zip(best, best[1:]):
        current.add_((previous[:, None] + moves).amax(0))
    path = [torch.zeros_like(lengths)]
    into = transitions.T.contiguous()
    for step in reversed(best):
        path.append(into.index_select(0, path[-1]).add_(step.T).argmax(1))
    return torch.cat(path[:0:-1])[slots]


def _pad(scores: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """[steps, sequences, tags], and where each token went in its first two dimensions."""
    rows, offsets = positions(lengths)
    slots = offsets * len(lengths) + rows
    shape = (max(int(lengths.max()), 1), len(lengths), scores.shape[1])
    padded = torch.full(shape, -math.inf, dtype=torch.float64, device=scores.device)
    padded[:, :, 0] = 0
    padded.flatten(0, 1).index_copy_(0, slots, scores.double())
    return padded, slots


def _scaled(
    scores: Tensor, transitions: Tensor, lengths: Tensor, weights: Tensor
) -> Posterior | None:
    log_z, counts = torch.zeros_like(weights), transitions.new_zeros(transitions.shape)
    results = log_z, scores.new_empty(scores.shape), counts, scores.new_empty(scores.shape)
    is_exact = kernels.forward_backward(*_arrays(scores, transitions, lengths, weights, *results))
    return Posterior(*results, False) if is_exact else None


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def _in_log_space(
    scores: Tensor, transitions: Tensor, lengths: Tensor, weights: Tensor
) -> Posterior:
    ahead, slots = _pad(scores, lengths)
    ahead[-1] += transitions[:, 0]
    log_z = torch.zeros_like(weights)
    for step in reversed(range(len(ahead))):
        peak = ahead[step].amax(1, keepdim=True)
        ahead[step] -= peak
        log_z += peak[:, 0]
        if step:
            ahead[step - 1] += (transitions + ahead[step, :, None]).logsumexp(2)
    first = transitions[0] + ahead[0]
    marginals = torch.empty_like(ahead)
    marginals[0] = first.softmax(1)
    counts = torch.zeros_like(transitions)
    for step in range(1, len(ahead)):
        following = (transitions + ahead[step, :, None]).softmax(2).nan_to_num()
        pairs = marginals[step - 1, :, :, None] * following
        marginals[step] = pairs.sum(1)
        counts += (weights[:, None, None] * pairs).sum(0)
    counts[0] += weights @ marginals[0]
    counts[:, 0] += weights @ marginals[-1]
    padding = len(ahead) - lengths + (lengths == 0)
    counts[0, 0] -= (weights * padding).sum()
    log_z += first.logsumexp(1) - padding * transitions[0, 0]
    return Posterior(
        log_z, marginals.flatten(0, 1)[slots], counts, ahead.flatten(0, 1)[slots], True
    )
