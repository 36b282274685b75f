"""A linear-chain CRF as pure functions on tensors.

Scores are flat, [tokens, tags], and `lengths` says where each sequence ends. -inf means
impossible. Every sequence is entered from tag 0 and left to tag 0, so row and column 0 of the
transitions are also the start and end scores, and padding is just more of tag 0.
Nothing here uses autograd: the gradient of log Z is the marginals.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# With scores further apart than this, float64 products could lose a path that matters.
_MAX_SPREAD = 80.0
_MIN_OVERLAP = 1e-120
_RESCALE_EVERY = 4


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
    """Forward-backward: by scaled matrix products where that is exact, else in log space."""
    scores = scores.double()
    if weights is None:
        weights = scores.new_ones(len(lengths))
    found = _scaled(scores, transitions, lengths, weights) if len(scores) else None
    return found or _in_log_space(scores, transitions, lengths, weights)


def viterbi(scores: Tensor, transitions: Tensor, lengths: Tensor) -> Tensor:
    """The tags [tokens] of each sequence's best path."""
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
    peaks, peak_move = scores.amax(1, keepdim=True), transitions.max()
    emit, move = _exp_of_narrow(scores - peaks), _exp_of_narrow(transitions - peak_move)
    if emit is None or move is None:
        return None
    # One loop runs both directions, on [steps, direction, sequences, tags].
    rows, offsets = positions(lengths)
    remaining, width = lengths[rows] - 1 - offsets, len(lengths)
    forward, backward = offsets * 2 * width + rows, (remaining * 2 + 1) * width + rows
    shape = (int(lengths.max()), 2, width)
    sources = lengths.new_zeros(shape).view(-1)
    sources[forward] = sources[backward] = torch.arange(len(emit), device=emit.device)
    states = emit.index_select(0, sources).view(*shape, -1)
    moves, totals = torch.stack([move, move.T]), emit.new_ones((*shape, 1))
    message = moves[:, :1]
    for step, state in enumerate(states.unbind()):
        state.mul_(message)
        if not step % _RESCALE_EVERY:
            state.div_(torch.sum(state, 2, keepdim=True, out=totals[step]))
        message = torch.bmm(state, moves)
    behind, ahead = (states.flatten(0, 2).index_select(0, slots) for slots in (forward, backward))
    scales = totals.view(-1)[forward]
    # Both directions have counted the token's own score. Where that is 0, so are they.
    marginals = (behind * ahead).div_(emit.clamp_(min=1e-100))
    overlap = marginals.sum(1)
    if not torch.minimum(overlap, scales).min() > _MIN_OVERLAP:
        return None
    marginals /= overlap[:, None]
    is_first, is_last, token_weights = offsets == 0, remaining == 0, weights[rows]
    logs = scales.log() + peaks[:, 0] + peak_move
    logs[is_last] += (behind[is_last] @ move[:, 0]).log() + peak_move
    factors = (token_weights / (overlap * scales)).masked_fill_(is_first, 0)
    counts = move * (behind[:-1].mul_(factors[1:, None]).T @ ahead[1:])
    counts[0] += (token_weights * is_first) @ marginals
    counts[:, 0] += (token_weights * is_last) @ marginals
    log_z = torch.zeros_like(weights).index_add_(0, rows, logs)
    return Posterior(log_z, marginals, counts, ahead, False)


def _exp_of_narrow(shifted: Tensor) -> Tensor | None:
    # exp is several times slower on -inf than on ordinary numbers.
    impossible = shifted.isneginf()
    if shifted.nan_to_num_(neginf=0.0).min() < -_MAX_SPREAD:
        return None
    return shifted.exp_().masked_fill_(impossible, 0)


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
