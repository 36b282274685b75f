"""A bidirectional LSTM over flat sequences that spends nothing on padding.

On a CPU, torch's fused LSTM needs padding and builds a kernel for every batch shape, and its
packed one is several times slower. So there torch multiplies the matrices, and `kernels` does
the rest of each step.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from ..crf import kernels
from ..crf.chain import positions


class BiLSTM(nn.Module):
    def __init__(self, *, input_width: int, hidden_width: int):
        super().__init__()
        self.directions = nn.ModuleList(nn.LSTM(input_width, hidden_width) for _ in range(2))
        for name, parameter in self.named_parameters():
            if "bias_ih" in name:
                nn.init.ones_(parameter[hidden_width : 2 * hidden_width])  # the forget gate

    def forward(
        self,
        parts: Sequence[Tensor],
        lengths: Tensor,
        items: Tensor | None = None,
        read_at: Tensor | None = None,
    ) -> Tensor:
        """Both directions' states side by side, at every position or at `read_at` [reads, 2].

        The input is `parts` side by side: a row for each position, or a table of which `items`
        names each position's row. A part that needs no gradient costs none.
        """
        slots, sizes = _pack(lengths)
        if items is None:
            items = torch.arange(len(slots), device=slots.device)
        order = torch.empty_like(slots).scatter_(0, slots, items[:, None].expand_as(slots))
        run = self._with_kernels if slots.is_cpu else self._with_torch
        states = run(parts, order, sizes)
        wanted = slots if read_at is None else slots.gather(0, read_at)
        rows = wanted + wanted.new_tensor([0, len(slots)])
        return states.flatten(0, 1).index_select(0, rows.flatten()).view(len(wanted), -1)

    def _with_torch(self, parts: Sequence[Tensor], order: Tensor, sizes: list[int]) -> Tensor:
        table = torch.cat(list(parts), dim=1)
        packed = (PackedSequence(table[rows], torch.tensor(sizes)) for rows in order.T)
        return torch.stack([lstm(x)[0].data for lstm, x in zip(self.directions, packed)])

    def _with_kernels(self, parts: Sequence[Tensor], order: Tensor, sizes: list[int]) -> Tensor:
        inward, recurrent, *biases = map(
            torch.stack, zip(*(lstm.parameters() for lstm in self.directions))
        )
        columns = inward.flatten(0, 1).split([part.shape[1] for part in parts], dim=1)
        table = torch.addmm((biases[0] + biases[1]).flatten(), parts[0], columns[0].T)
        for part, weights in zip(parts[1:], columns[1:]):
            table.addmm_(part, weights.T)
        return _Recurrence.apply(table.view(len(table), 2, -1), order, recurrent, sizes)


def _pack(lengths: Tensor) -> tuple[Tensor, list[int]]:
    """Where each position goes in each direction [positions, 2], and the size of each step.

    Steps lie end to end with the longest sequence first, so those that go on are a prefix.
    """
    rows, offsets = positions(lengths)
    sizes = offsets.bincount()
    ranks = lengths.argsort(descending=True, stable=True).argsort()
    steps = torch.stack([offsets, lengths[rows] - 1 - offsets], dim=1)
    return (sizes.cumsum(0) - sizes)[steps] + ranks[rows, None], sizes.tolist()


class _Recurrence(torch.autograd.Function):
    """From each input's term in the gates [inputs, 2, 4 * width] to states [2, slots, width]."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, order: Tensor, recurrent: Tensor, sizes: list[int]) -> Any:
        width, weights = recurrent.shape[2], recurrent.transpose(1, 2).contiguous()
        states = table.new_empty(2, len(order), width)
        inputs, rows, outputs = table.detach().numpy(), order.numpy(), states.numpy()
        previous = table.new_zeros(2, sizes[0], width)
        cells = previous.numpy().copy()
        ctx.steps = []
        for slot, size, own in zip(accumulate(sizes, initial=0), sizes, states.split(sizes, 1)):
            if size < previous.shape[1]:
                previous = previous[:, :size]
            gates, before = torch.bmm(previous, weights).numpy(), cells
            cells, previous = before[:, :size].copy(), own
            kernels.lstm_step(inputs, rows, slot, gates, cells, outputs)
            if any(ctx.needs_input_grad):
                ctx.steps.append((slot, gates, cells, before))
        ctx.save_for_backward(table, order, recurrent, states)
        ctx.sizes = sizes
        return states

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> Any:  # type: ignore[override]
        table, order, recurrent, states = ctx.saved_tensors
        sizes, first = ctx.sizes, ctx.sizes[0]
        d_table, d_gates = torch.zeros_like(table), table.new_empty(2, len(order), table.shape[2])
        d_inputs, rows, d_own = d_table.numpy(), order.numpy(), d_gates.numpy()
        d_cells, d_outputs = torch.zeros_like(states[:, :first]).numpy(), d_states.numpy()
        following = d_gates[:, :0]
        for (slot, gates, cells, before), own in reversed(
            list(zip(ctx.steps, d_gates.split(sizes, 1)))
        ):
            d_state = d_outputs[:, slot : slot + own.shape[1]].copy()
            d_state[:, : following.shape[1]] += torch.bmm(following, recurrent).numpy()
            kernels.lstm_step_back(
                d_inputs, rows, slot, gates, cells, before, d_state, d_cells, d_own
            )
            following = own
        counts = torch.tensor(sizes)
        earlier = torch.arange(first, len(order)) - counts[:-1].repeat_interleave(counts[1:])
        d_recurrent = torch.stack(
            [d[first:].T @ state.index_select(0, earlier) for d, state in zip(d_gates, states)]
        )
        return d_table, None, d_recurrent, None
