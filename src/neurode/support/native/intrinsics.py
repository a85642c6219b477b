"""The types and LLVM instructions behind `primitives`, but for those that only `vectors` have."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin
from numba.types import boolean, float64, int64, void

from neurode.support.native import primitives
from neurode.support.native.numba_types import common, shaped_as

WORD, INT, BYTE, BIT = (ir.IntType(bits) for bits in (64, 32, 8, 1))


def define(
    function: Callable[..., Any], signature: Callable[..., Any], emit: Callable[..., Any], of: Any = types.Any
) -> None:
    """Teach Numba a function, for arguments that are all `of` one class of types.

    `signature` takes the arguments' types, and returns those to convert them to, or None to decline.
    `emit` takes LLVM's builder and the converted values.
    """

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: Any, keywords: Any) -> Any:
            return signature(*given)

    def lower(context: Any, builder: Any, resolved: Any, arguments: Any) -> Any:
        value = emit(builder, *arguments)
        return context.get_dummy_value() if resolved.return_type is void else value

    infer_global(function)(Template)
    lower_builtin(function, types.VarArg(of))(lower)


def all_alike(*given: Any) -> Any:
    """The signature of arithmetic: the arguments and the result have one type."""
    kind = common(*given)
    return kind(*[kind] * len(given))


def on_array(result: Any) -> Callable[..., Any]:
    """The signature of an array followed by integers."""
    return lambda array, *integers: result(array, *[int64] * len(integers))


def _where_signature(condition: Any, if_true: Any, if_false: Any) -> Any:
    kind = common(if_true, if_false)
    return kind(shaped_as(condition, boolean), kind, kind)


def _reinterpreting(before: Any, after: Any) -> Callable[..., Any]:
    return lambda x: shaped_as(x, after)(shaped_as(x, before))


def _reinterpret(element: Any, builder: Any, x: Any) -> Any:
    is_vector = isinstance(x.type, ir.VectorType)
    return builder.bitcast(x, ir.VectorType(element, x.type.count) if is_vector else element)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    is_vector = isinstance(kind := a.type, ir.VectorType)
    name = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
    return _call(builder, f"llvm.fmuladd.{name}", kind, a, b, c)


def _prefetch(builder: Any, array: Any, index: Any) -> Any:
    address = builder.bitcast(builder.gep(array, [index]), BYTE.as_pointer())
    for_reading, keep_close, data = INT(0), INT(3), INT(1)
    return _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_close, data)


def _item_size(builder: Any, array: Any) -> Any:
    return builder.ptrtoint(builder.gep(array.type(None), [WORD(1)]), WORD)


def _assume_no_overlap(builder: Any) -> None:
    for argument in builder.function.args:
        if isinstance(argument.type, ir.PointerType):
            argument.add_attribute("noalias")


def _prefer_wide_vectors(builder: Any) -> None:
    set.add(builder.function.attributes, '"prefer-vector-width"="512"')  # llvmlite's own add refuses it


def _load_acquire(builder: Any, array: Any, index: Any) -> Any:
    return builder.load_atomic(builder.gep(array, [index]), "acquire", 8)


def _store_release(builder: Any, array: Any, index: Any, value: Any) -> None:
    builder.store_atomic(value, builder.gep(array, [index]), "release", 8)


def _atomic(operation: str, builder: Any, array: Any, index: Any, value: Any) -> None:
    builder.atomic_rmw(operation, builder.gep(array, [index]), value, "seq_cst")


def _compare_and_swap(builder: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    return builder.extract_value(builder.cmpxchg(builder.gep(array, [index]), expected, value, "seq_cst"), 1)


def _call_address(builder: Any, function: Any, argument: Any) -> Any:
    return builder.call(builder.inttoptr(function, ir.FunctionType(WORD, [WORD]).as_pointer()), [argument])


def _call_by_reference(builder: Any, function: Any, addresses: Any) -> None:
    arguments = [builder.load(builder.gep(addresses, [WORD(k)])) for k in range(13)]
    signature = ir.FunctionType(ir.VoidType(), [WORD] * len(arguments))
    builder.call(builder.inttoptr(function, signature.as_pointer()), arguments)


def _store_at(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.inttoptr(address, WORD.as_pointer()))


@cache
def register() -> None:
    p = primitives
    define(p.fma, all_alike, _fma)
    define(p.add_in_any_order, all_alike, partial(ir.IRBuilder.fadd, flags=["reassoc"]))
    define(p.where, _where_signature, ir.IRBuilder.select)
    define(p.like, lambda array, value: array.dtype(array, array.dtype), lambda builder, array, value: value)
    define(p.bits_of, _reinterpreting(float64, int64), partial(_reinterpret, WORD))
    define(p.float_from_bits, _reinterpreting(int64, float64), partial(_reinterpret, ir.DoubleType()))
    define(p.trailing_zeros, lambda bits: int64(int64), lambda builder, bits: builder.cttz(bits, BIT(0)))
    define(p.prefetch, on_array(void), _prefetch)
    define(p.item_size, on_array(int64), _item_size)
    define(p.assume_no_overlap, void, _assume_no_overlap)
    define(p.prefer_wide_vectors, void, _prefer_wide_vectors)
    define(p.load_acquire, on_array(int64), _load_acquire)
    define(p.store_release, on_array(void), _store_release)
    define(p.atomic_min, on_array(void), partial(_atomic, "min"))
    define(p.atomic_add, on_array(void), partial(_atomic, "add"))
    define(p.compare_and_swap, on_array(boolean), _compare_and_swap)
    define(p.call, lambda function, argument: int64(int64, int64), _call_address)
    define(p.call_by_reference, lambda function, addresses: void(int64, addresses), _call_by_reference)
    define(p.store_at, lambda address, value: void(int64, int64), _store_at)
