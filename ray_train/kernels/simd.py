"""Whole rows as LLVM vectors for Numba, which then keeps a row in registers on any processor.

Numba's own vectoriser reloads and re-checks each short row, at under half the speed.
"""

from typing import Any

import torch
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import NDArray
from torch import Tensor

from ray_train.cluster.worker import CACHE_LINE

FAST_MATH = ("reassoc", "contract", "nsz")  # Not "fast": a NaN must survive to be noticed.

intrinsic: Any = extending.intrinsic  # Numba's own annotation miscounts the arguments.


def as_rows(table: Tensor) -> NDArray[Any]:
    """View each row as one record, which makes its width a part of the compiled type."""
    # NumPy has no bfloat16, so those numbers travel as 16-bit integers.
    array = (table.view(torch.int16) if table.dtype == torch.bfloat16 else table).numpy()
    return array.view([("row", array.dtype, array.shape[1:])])[:, 0]


class FloatVector(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"FloatVector({width})")
        self.llvm = ir.VectorType(ir.FloatType(), width)


@register_model(FloatVector)
class _FloatVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: FloatVector) -> None:
        super().__init__(manager, row, row.llvm)


def _address(context: Any, builder: Any, rows_type: Any, values: Any, vector: Any) -> Any:
    rows, index = values[:2]
    data = context.make_array(rows_type)(context, builder, rows).data
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _last_lane(vector: Any) -> Any:
    return ir.IntType(32)(vector.type.count - 1)


@intrinsic
def load(_: Any, rows: Any, index: Any) -> Any:
    numbers = rows.dtype.typeof("row")
    row = FloatVector(numbers.shape[0])
    halves, words = (ir.VectorType(ir.IntType(bits), numbers.shape[0]) for bits in (16, 32))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        stored = row.llvm if numbers.dtype == types.float32 else halves
        loaded = builder.load(_address(context, builder, rows, values, stored), align=2)
        if stored == row.llvm:
            return loaded
        # A bfloat16 is the upper half of a float32.
        widened = builder.shl(builder.zext(loaded, words), words([16] * words.count))
        return builder.bitcast(widened, row.llvm)

    return row(rows, types.intp), generate


@intrinsic
def prefetch(_: Any, rows: Any, index: Any) -> Any:
    """Start bringing a row into the cache."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        start, number = _address(context, builder, rows, values, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [start.type, number, number, number])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, rows.dtype.size, CACHE_LINE):
            # The flags say: for reading, keep it close, and it is data.
            builder.call(call, [builder.gep(start, [number(offset)]), *map(number, (0, 3, 1))])

    return types.void(rows, types.intp), generate


@intrinsic
def store(_: Any, rows: Any, index: Any, row: Any) -> Any:
    halves, words = (ir.VectorType(ir.IntType(bits), row.llvm.count) for bits in (16, 32))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        stored = values[2]
        if rows.dtype.typeof("row").dtype != types.float32:
            rounded = builder.add(builder.bitcast(stored, words), words([1 << 15] * words.count))
            stored = builder.trunc(builder.lshr(rounded, words([16] * words.count)), halves)
        builder.store(stored, _address(context, builder, rows, values, stored.type), align=2)

    return types.void(rows, types.intp, row), generate


@intrinsic
def add_scaled(_: Any, total: Any, scale: Any, row: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        first = builder.insert_element(row.llvm(None), values[1], ir.IntType(32)(0))
        spread = ir.VectorType(ir.IntType(32), row.llvm.count)(None)
        scaled = builder.fmul(
            builder.shuffle_vector(first, first, spread), values[2], flags=FAST_MATH
        )
        return builder.fadd(values[0], scaled, flags=FAST_MATH)

    return row(row, types.float32, row), generate


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), left.llvm])
        name = f"llvm.vector.reduce.fadd.v{left.llvm.count}f32"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        products = builder.fmul(*values, flags=FAST_MATH)
        return builder.call(reduce, [ir.FloatType()(0), products], fastmath=FAST_MATH)

    return types.float32(left, right), generate


@intrinsic
def last(_: Any, row: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.extract_element(values[0], _last_lane(values[0]))

    return types.float32(row), generate


@intrinsic
def with_last(_: Any, row: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.insert_element(*values, _last_lane(values[0]))

    return row(row, types.float32), generate
