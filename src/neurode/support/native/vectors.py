"""The types and LLVM instructions behind the operators and `primitives` that work on vectors."""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.types import boolean, int64, void

from neurode.support.native import primitives
from neurode.support.native.intrinsics import BIT, INT, WORD, all_alike, define, on_array
from neurode.support.native.numba_types import Vector, common, shaped_as

_FUSE = ("contract",)  # lets a product and a sum become one instruction
_SIDE = 16
_ARITHMETIC = {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    operator.lshift: ir.IRBuilder.shl,
}


def _vector_signature(array: Any, count: Any, value: Any) -> Any:
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = Vector(array.dtype, count.literal_value)
    return kind(array, count, kind)


def _comparison_signature(left: Any, right: Any) -> Any:
    kind = common(left, right)
    return shaped_as(kind, boolean)(kind, kind)


def _transpose_signature(source: Any, starts: Any, shift: Any, target: Any, start: Any, stride: Any) -> Any:
    return void(source, starts, int64, target, int64, int64)


def _define_operator(
    function: Callable[..., Any], signature: Callable[..., Any], emit: Callable[..., Any]
) -> None:
    """It keeps its usual meaning unless an operand is a vector."""

    def with_a_vector(*given: Any) -> Any:
        return signature(*given) if any(isinstance(each, Vector) for each in given) else None

    define(function, with_a_vector, emit, of=Vector)


def _load(builder: Any, count: int, array: Any, start: Any) -> Any:
    kind = ir.VectorType(array.type.pointee, count)
    return builder.load(builder.bitcast(builder.gep(array, [start]), kind.as_pointer()), align=1)


def _load_vector(builder: Any, kind: Any, array: Any, start: Any) -> Any:
    return _load(builder, kind.type.count, array, start)


def _store(builder: Any, array: Any, start: Any, values: Any) -> None:
    builder.store(values, builder.bitcast(builder.gep(array, [start]), values.type.as_pointer()), align=1)


def _from_row(builder: Any, kind: Any, array: Any, row: Any) -> Any:
    return builder.bitcast(builder.gep(builder.bitcast(array, kind.type.as_pointer()), [row]), array.type)


def _shuffle(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT, len(places))(places))


def _mask_of(builder: Any, condition: Any) -> Any:
    return builder.zext(builder.bitcast(condition, ir.IntType(condition.type.count)), WORD)


def _negative_mask(builder: Any, array: Any, start: Any) -> Any:
    values = _load(builder, 64, array, start)
    return _mask_of(builder, builder.icmp_signed("<", values, values.type(None)))


def _add_bits(builder: Any, array: Any, start: Any, bits: Any) -> None:
    counts, chosen = _load(builder, 64, array, start), builder.bitcast(bits, ir.VectorType(BIT, 64))
    _store(builder, array, start, builder.select(chosen, builder.add(counts, counts.type([1] * 64)), counts))


def _add_dots(builder: Any, array: Any, start: Any, left: Any, rights: Any) -> None:
    sums = [builder.fmul(left, right, flags=_FUSE) for right in cgutils.unpack_tuple(builder, rights)]
    count, run = len(sums), left.type.count
    while len(sums) > 1:
        both = list(range(2 * sums[0].type.count))
        sums = [_shuffle(builder, *pair, both) for pair in zip(sums[::2], sums[1::2], strict=True)]
    total = sums[0]
    while run := run // 2:
        lower = [2 * run * row + k for row in range(count) for k in range(run)]
        halves = (_shuffle(builder, total, total, [k + shift for k in lower]) for shift in (0, run))
        total = builder.fadd(*halves, flags=_FUSE)
    _store(builder, array, start, builder.fadd(_load(builder, count, array, start), total))


def _transpose_square(
    builder: Any, source: Any, starts: Any, shift: Any, target: Any, start: Any, stride: Any
) -> None:
    firsts, half = (builder.load(builder.gep(starts, [WORD(k)])) for k in range(_SIDE)), _SIDE // 2
    rows = [_load(builder, _SIDE, source, builder.add(first, shift)) for first in firsts]
    zipped = [[k // 2 + k % 2 * _SIDE + upper for k in range(_SIDE)] for upper in (0, half)]
    # Each perfect shuffle moves one bit from the row's number to the column's.
    for _ in range(half.bit_length()):
        rows = [_shuffle(builder, rows[k], rows[k + half], places) for k in range(half) for places in zipped]
    for k, row in enumerate(rows):
        _store(builder, target, builder.add(start, builder.mul(stride, WORD(k))), row)


@cache
def register() -> None:
    for function, emit in _ARITHMETIC.items():
        _define_operator(function, all_alike, emit)
    _define_operator(operator.lt, _comparison_signature, lambda b, x, y: b.fcmp_ordered("<", x, y))
    _define_operator(operator.gt, _comparison_signature, lambda b, x, y: b.fcmp_ordered(">", x, y))
    p = primitives
    define(p.vector, _vector_signature, lambda builder, array, count, value: value)
    define(p.load_vector, lambda kind, array, start: kind(kind, array, int64), _load_vector)
    define(p.store_vector, lambda array, start, values: void(array, int64, values), _store)
    define(p.from_row, lambda kind, array, row: array(kind, array, int64), _from_row)
    define(p.mask_of, int64, _mask_of)
    define(p.negative_mask, on_array(int64), _negative_mask)
    define(p.add_bits, on_array(void), _add_bits)
    define(p.add_dots, lambda array, start, left, rights: void(array, int64, left, rights), _add_dots)
    define(p.transpose_square, _transpose_signature, _transpose_square)
