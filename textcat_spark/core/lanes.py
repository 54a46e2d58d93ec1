"""Sixteen single-precision numbers as one value in compiled code, so that one instruction works on them all.

Numba does not vectorise so short a loop by itself. LLVM maps the value onto whatever registers the processor has.
"""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16  # a row of a table fills one cache line

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_LINE_BYTES = 4 * LANES


class _LanesType(numba.types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def lane_table(rows: int, values: np.ndarray | None = None) -> np.ndarray:
    """Rows × `LANES`, with each row on a cache line: `values` in the first columns, and otherwise zeros."""
    memory = np.zeros((rows + 1) * LANES, np.float32)
    first = -memory.ctypes.data % _LINE_BYTES // memory.itemsize
    table = memory[first : first + rows * LANES].reshape(rows, LANES)
    if values is not None:
        table[:, : values.shape[1]] = values
    return table


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], numba.intp)
    return cgutils.pointer_add(builder, table.data, builder.mul(row, row.type(_LINE_BYTES)), _VECTOR.as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, numba.float32), cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))


def _load(typing_context: Any, table: Any, row: Any) -> Any:
    return _LANES(table, row), lambda *call: call[1].load(_address(*call), align=4)


def _store(typing_context: Any, table: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return numba.void(table, row, lanes), generate


def _any_above(typing_context: Any, lanes: Any, limit: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], _as_lanes(context, builder, arguments[1], limit))
        return builder.icmp_unsigned("!=", builder.bitcast(above, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return numba.boolean(lanes, limit), generate


def _lane_by_lane(instruction: Any) -> Any:
    """An operation on two values, of which either may be a single number."""

    def operation(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            both = (_as_lanes(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
            return instruction(builder, *both)

        return _LANES(left, right), generate

    return intrinsic(operation)


def _define(symbol: Any, instruction: Any) -> None:
    operation = _lane_by_lane(instruction)

    @overload(symbol)
    def _(left: Any, right: Any) -> Any:
        def apply(left: Any, right: Any) -> Any:
            return operation(left, right)

        return apply if _LANES in (left, right) else None


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)

# In compiled code. A table is one that `lane_table` made.
load: Any = intrinsic(_load)  # (table, row)
store: Any = intrinsic(_store)  # (table, row, lanes)
any_above: Any = intrinsic(_any_above)  # (lanes, limit)
larger = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
