"""The inner loops of the CRF and the LSTM, compiled for the CPU on first use and cached.

They fill the arrays that they are given. Inner indices are unsigned, because the check for a
negative index would keep a loop from being vectorised.
"""

import math

import numba
import numpy as np
from numpy import float32, uint64

Array = np.ndarray
# Sums may be reordered, but infinities must stay what they are.
_compiled = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})

# One token can shrink a weight by exp(-2 * _MAX_SPREAD) at most, so none can go from
# _MIN_WEIGHT to 0 unnoticed.
_MAX_SPREAD, _MIN_WEIGHT = 80.0, 1e-200


@_compiled
def _extents(transitions: Array) -> Array:
    """For each tag, the range [tags, 2] that holds every tag that may follow it."""
    extents = np.zeros((len(transitions), 2), uint64)
    for tag in range(len(transitions)):
        for following in range(len(transitions)):
            if transitions[tag, following] > -math.inf:
                if not extents[tag, 1]:
                    extents[tag, 0] = following
                extents[tag, 1] = following + 1
    return extents


@_compiled
def _exponentiate(scores: Array, weights: Array) -> float:
    """exp(scores - peak). Returns the peak, or -inf if the scores are too far apart."""
    peak = -math.inf
    for score in scores:
        peak = max(peak, score)
    for i in range(len(scores)):
        if scores[i] == -math.inf:
            weights[i] = 0
        elif scores[i] >= peak - _MAX_SPREAD:
            weights[i] = math.exp(scores[i] - peak)
        else:
            return -math.inf
    return peak


@_compiled
def forward_backward(
    scores: Array,
    transitions: Array,
    lengths: Array,
    weights: Array,
    log_z: Array,
    marginals: Array,
    counts: Array,
    ahead: Array,
) -> bool:
    """The parts of `crf.Posterior`, by scaled products. False if those could lose a path."""
    n_tags, extents, moves = len(transitions), _extents(transitions), np.empty_like(transitions)
    peak_move = _exponentiate(transitions.ravel(), moves.ravel())
    # Until it gets its marginals, a token's row holds each tag's weight of moving on to it.
    reach, previous, end = marginals, np.empty(n_tags), 0
    for sequence in range(len(lengths)):
        start, end = end, end + lengths[sequence]
        if start == end:
            continue
        total = peak_move
        for token in range(end - 1, start - 1, -1):
            total += peak_move + _exponentiate(scores[token], ahead[token])
            if not total > -math.inf:
                return False
            scale = 0.0
            for tag in range(n_tags):
                ahead[token, tag] *= moves[tag, 0] if token == end - 1 else reach[token + 1, tag]
                scale += ahead[token, tag]
            for tag in range(n_tags):
                ahead[token, tag] /= scale
                if 0 < ahead[token, tag] < _MIN_WEIGHT:
                    return False
            total += math.log(scale)
            for tag in range(n_tags):
                onward = 0.0
                for to in range(extents[tag, 0], extents[tag, 1]):
                    onward += moves[tag, to] * ahead[token, to]
                reach[token, tag] = onward
        log_z[sequence] = total + math.log(reach[start, 0])
        if not log_z[sequence] > -math.inf:
            return False
        previous[:], previous[0] = 0, 1
        for token in range(start, end):
            for tag in range(n_tags):
                if previous[tag]:
                    previous[tag] /= reach[token, tag]
                marginals[token, tag] = 0
            for tag in range(n_tags):
                share = previous[tag]
                if share:
                    for to in range(extents[tag, 0], extents[tag, 1]):
                        pair = share * moves[tag, to] * ahead[token, to]
                        marginals[token, to] += pair
                        counts[tag, to] += weights[sequence] * pair
            for tag in range(n_tags):
                previous[tag] = marginals[token, tag]
        for tag in range(n_tags):
            counts[tag, 0] += weights[sequence] * previous[tag]
    return True


@_compiled
def viterbi(scores: Array, transitions: Array, lengths: Array, path: Array) -> None:
    n_tags, extents, end = len(transitions), _extents(transitions), 0
    best = np.empty_like(scores)
    for length in lengths:
        start, end = end, end + length
        for token in range(start, end):
            for tag in range(n_tags):
                best[token, tag] = transitions[0, tag] if token == start else -math.inf
            for tag in range(n_tags if token > start else 0):
                so_far = best[token - 1, tag]
                for to in range(extents[tag, 0], extents[tag, 1]):
                    new, old = so_far + transitions[tag, to], best[token, to]
                    best[token, to] = new if new > old else old
            for tag in range(n_tags):
                best[token, tag] += scores[token, tag]
        following = 0
        for token in range(end - 1, start - 1, -1):
            for tag in range(n_tags):
                best[token, tag] += transitions[tag, following]
            following = path[token] = best[token].argmax()


@_compiled
def _tanh(x: float32) -> float32:
    """To float32's precision, and unlike libm's it vectorises: Lambert's continued fraction
    gives tanh(x / 2) as p / q, and the double-angle formula the rest."""
    limit = float32(9)
    half = float32(0.5) * (limit if x > limit else -limit if x < -limit else x)
    s = half * half
    p = half * (float32(135135) + s * (float32(17325) + s * (float32(378) + s)))
    q = float32(135135) + s * (float32(62370) + s * (float32(3150) + s * float32(28)))
    return float32(2) * p * q / (p * p + q * q)


@_compiled
def _sigmoid(x: float32) -> float32:
    return float32(0.5) + float32(0.5) * _tanh(float32(0.5) * x)


@_compiled
def lstm_step(
    table: Array, rows: Array, slot: int, gates: Array, cells: Array, states: Array
) -> None:
    """One step for the slots from `slot`. `gates` [2, sequences, 4 * width] comes in as the
    recurrent term and leaves activated, and `cells` [2, sequences, width] moves on a step."""
    width = uint64(states.shape[2])
    two, three = width + width, width + width + width
    for side in range(2):
        for i in range(gates.shape[1]):
            own, inward = gates[side, i], table[rows[slot + i, side], side]
            cell, state = cells[side, i], states[side, slot + i]
            for k in range(two):
                own[k] = _sigmoid(own[k] + inward[k])
            for k in range(two, three):
                own[k] = _tanh(own[k] + inward[k])
            for k in range(three, three + width):
                own[k] = _sigmoid(own[k] + inward[k])
            for k in range(width):
                cell[k] = own[width + k] * cell[k] + own[k] * own[two + k]
            for k in range(width):
                state[k] = own[three + k] * _tanh(cell[k])


@_compiled
def lstm_step_back(
    d_table: Array,
    rows: Array,
    slot: int,
    gates: Array,
    cells: Array,
    cells_before: Array,
    d_states: Array,
    d_cells: Array,
    d_gates: Array,
) -> None:
    """The gradient of `lstm_step`. `d_cells` moves back a step, and `d_table` is added to."""
    width, one = uint64(cells.shape[2]), float32(1)
    two, three = width + width, width + width + width
    for side in range(2):
        for i in range(gates.shape[1]):
            own, cell, before = gates[side, i], cells[side, i], cells_before[side, i]
            d_own, d_cell, d_state = d_gates[side, slot + i], d_cells[side, i], d_states[side, i]
            for k in range(width):
                leave, squashed = own[three + k], _tanh(cell[k])
                d_own[three + k] = d_state[k] * squashed * leave * (one - leave)
                d_cell[k] += d_state[k] * leave * (one - squashed * squashed)
            for k in range(width):
                d_own[k] = d_cell[k] * own[two + k] * own[k] * (one - own[k])
            for k in range(width):
                d_own[two + k] = d_cell[k] * own[k] * (one - own[two + k] * own[two + k])
            for k in range(width):
                forget = own[width + k]
                d_own[width + k] = d_cell[k] * before[k] * forget * (one - forget)
                d_cell[k] *= forget
            d_inward = d_table[rows[slot + i, side], side]
            for k in range(three + width):
                d_inward[k] += d_own[k]
