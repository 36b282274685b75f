"""What an LSTM step does besides its large matrix products, compiled for the CPU.

The loops fill the arrays that they are given. Inner indices are unsigned, because the check for a
negative index would keep a loop from being vectorised.
"""

import numpy as np
from numpy import float32, uint64

from ..crf.jit import compiled

Array = np.ndarray


def _tanh(x: float32) -> float32:
    """To float32's precision, and unlike libm's it vectorises: Lambert's continued fraction
    gives tanh(x / 2) as p / q, and the double-angle formula the rest."""
    limit = float32(9)
    half = float32(0.5) * (limit if x > limit else -limit if x < -limit else x)
    s = half * half
    p = half * (float32(135135) + s * (float32(17325) + s * (float32(378) + s)))
    q = float32(135135) + s * (float32(62370) + s * (float32(3150) + s * float32(28)))
    return float32(2) * p * q / (p * p + q * q)


def _sigmoid(x: float32) -> float32:
    return float32(0.5) + float32(0.5) * _tanh(float32(0.5) * x)


def _step(
    terms: tuple[Array, Array], rows: Array, slot: int, gates: Array, cells: Array, states: Array
) -> None:
    """One step for the slots from `slot`. `gates` [2, sequences, 4 * width] comes in as the
    recurrent term and leaves activated, and `cells` [2, sequences, width] moves on a step."""
    width = uint64(states.shape[2])
    two, three = width + width, width + width + width
    for side in range(2):
        for i in range(gates.shape[1]):
            own, inward = gates[side, i], terms[side][rows[slot + i, side]]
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


step = compiled(_tanh, _sigmoid)(_step)


@compiled(_tanh, _sigmoid, _step)
def step_alone(
    terms: tuple[Array, Array],
    rows: Array,
    recurrent: Array,
    gates: Array,
    cells: Array,
    states: Array,
) -> None:
    """Every step of a single sequence. Calling torch for each would take longer than the step."""
    for slot in range(len(rows)):
        for side in range(2):
            for gate in range(gates.shape[2]):
                total = float32(0)
                for k in range(uint64(states.shape[2] if slot else 0)):
                    total += recurrent[side, gate, k] * states[side, slot - 1, k]
                gates[side, 0, gate] = total
        _step(terms, rows, slot, gates, cells, states)


@compiled(_tanh)
def step_back(
    d_terms: Array,
    rows: Array,
    slot: int,
    gates: Array,
    cells: Array,
    cells_before: Array,
    d_states: Array,
    d_cells: Array,
    d_gates: Array,
) -> None:
    """The gradient of `step`. `d_cells` moves back a step, and `d_terms` is added to."""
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
            d_inward = d_terms[side, rows[slot + i, side]]
            for k in range(three + width):
                d_inward[k] += d_own[k]
