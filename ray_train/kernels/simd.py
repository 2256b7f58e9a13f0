"""Whole rows as LLVM vectors for Numba, which then keeps a row in registers on any processor.

Numba's own vectoriser reloads and re-checks each short row, at under half the speed.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import NDArray

FAST_MATH = ("reassoc", "contract", "nsz")  # Not "fast": a NaN must survive to be noticed.

intrinsic: Any = extending.intrinsic  # Numba's own annotation miscounts the arguments.


def as_rows(array: NDArray[np.float32]) -> NDArray[Any]:
    """View each row as one record, which makes its width a part of the compiled type."""
    return array.view(np.dtype([("row", np.float32, array.shape[-1:])]))[..., 0]


class FloatVector(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"FloatVector({width})")
        self.llvm = ir.VectorType(ir.FloatType(), width)


@register_model(FloatVector)
class _FloatVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: FloatVector) -> None:
        super().__init__(manager, row, row.llvm)


def _address(context: Any, builder: Any, rows_type: Any, rows: Any, index: Any, vector: Any) -> Any:
    data = context.make_array(rows_type)(context, builder, rows).data
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _last_lane(vector: Any) -> Any:
    return ir.IntType(32)(vector.type.count - 1)


@intrinsic
def load(_: Any, rows: Any, index: Any) -> Any:
    row = FloatVector(rows.dtype.size // 4)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, rows, values[0], values[1], row.llvm)
        return builder.load(address, align=4)

    return row(rows, types.intp), generate


@intrinsic
def store(_: Any, rows: Any, index: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, rows, values[0], values[1], row.llvm)
        builder.store(values[2], address, align=4)

    return types.void(rows, types.intp, row), generate


@intrinsic
def zeros_like(_: Any, row: Any) -> Any:
    return row(row), lambda *_: row.llvm(None)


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
