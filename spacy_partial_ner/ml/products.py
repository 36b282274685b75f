"""Matrix products in which a row's result does not depend on the other rows, to the last bit.

BLAS sums in an order that varies with the number of rows, so a text's confidences would vary with
its batch. Here every row goes through the same instructions, about as quickly.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..crf.jit import compiled

Array = np.ndarray
# A tile of the result is summed in the processor's vector registers.
_TILE_ROWS, _TILE_COLUMNS = 4, 16
# So many rows stay in the cache while all the weights pass.
_ROWS_AT_ONCE = 32


class Linear:
    """`rows @ weight.T + bias`, in float32."""

    def __init__(self, weight: Array, bias: Array | None = None):
        self.panels = as_panels(weight)
        self.bias = np.zeros(len(weight), np.float32) if bias is None else bias

    def __call__(self, rows: Array) -> Array:
        rows = np.require(rows, np.float32, ["C_CONTIGUOUS", "WRITEABLE"])
        if rows.shape[1] != self.panels.shape[1]:
            raise ValueError(f"This layer reads {self.panels.shape[1]} values, not {rows.shape[1]}")
        product = room_for_product(len(rows), self.panels)
        _compiled_multiply(rows, len(rows), self.panels, product)
        return product[:, : len(self.bias)] + self.bias


def as_panels(weight: Array) -> Array:
    """[outputs, inputs] as [panels, inputs, a tile's columns], with zeros to fill the last one."""
    padded = np.pad(weight, [(0, -len(weight) % _TILE_COLUMNS), (0, 0)])
    panels = padded.reshape(-1, _TILE_COLUMNS, weight.shape[1]).transpose(0, 2, 1)
    return np.array(panels, np.float32, order="C")


def room_for_product(n_rows: int, panels: Array) -> Array:
    return np.empty((n_rows, len(panels) * _TILE_COLUMNS), np.float32)


def multiply(rows: Array, count: int, panels: Array, product: Array) -> None:
    """Fill the first `count` rows of `product`. It is for compiled loops to call."""
    for first in range(0, count, _ROWS_AT_ONCE):
        last = (first + _ROWS_AT_ONCE if first + _ROWS_AT_ONCE < count else count) - 1
        for panel in range(len(panels)):
            for row in range(first, last + 1, _TILE_ROWS):
                _fill_tile(rows, panels, product, row, last, panel)  # type: ignore[call-arg]


_compiled_multiply = compiled()(multiply)


@intrinsic
def _fill_tile(
    typing: Any, rows: Any, panels: Any, product: Any, row: Any, last: Any, panel: Any
) -> Any:
    """One tile, from `row` on. Where it would pass the `last` row, it repeats that one.

    It is written with LLVM's vectors, since numba keeps the sums of a plain loop in memory.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        index = context.get_value_type(types.intp)
        vector = ir.VectorType(ir.FloatType(), _TILE_COLUMNS)
        first_lanes = ir.VectorType(ir.IntType(32), _TILE_COLUMNS)(None)
        kinds, (start, stop, chosen) = signature.args[:3], arguments[3:]
        arrays = [context.make_array(k)(context, builder, a) for k, a in zip(kinds, arguments)]

        def address(array: int, *indices: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[array], arrays[array], indices)

        def vector_address(array: int, *indices: Any) -> Any:
            return builder.bitcast(address(array, *indices), vector.as_pointer())

        places = [builder.add(start, index(offset)) for offset in range(_TILE_ROWS)]
        places = [builder.select(builder.icmp_signed("<", at, stop), at, stop) for at in places]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in places]
        with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 1)) as step:
            weights = builder.load(vector_address(1, chosen, step.index, index(0)), align=4)
            for place, total in zip(places, sums):
                value = builder.load(address(0, place, step.index))
                alone = builder.insert_element(vector(None), value, index(0))
                spread = builder.shuffle_vector(alone, alone, first_lanes)
                term = builder.fmul(spread, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        column = builder.mul(chosen, index(_TILE_COLUMNS))
        for place, total in zip(places, sums):
            builder.store(builder.load(total), vector_address(2, place, column), align=4)

    return types.void(rows, panels, product, types.intp, types.intp, types.intp), generate
