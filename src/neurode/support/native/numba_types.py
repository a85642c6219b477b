"""The two types that kernels have besides Numba's own."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.extending import lower_cast, models, register_model


class Constant(types.Type):  # type: ignore[misc]
    """Stands behind `Fixed`. Numba's own literals turn into variables on their way into a helper."""

    def __init__(self, value: int) -> None:
        self.value = value
        super().__init__(f"Constant({value})")

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == types.int64 else None


class Vector(types.Type):  # type: ignore[misc]
    """Of any length, which LLVM splits into as many registers as the processor needs."""

    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"{count}x{element}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


def common(*given: Any) -> Any:
    """The type in which these are combined. A number beside a vector is repeated to match it."""
    vectors = [each for each in given if isinstance(each, Vector)]
    return vectors[0] if vectors else cpu_target.typing_context.unify_types(*given)


def shaped_as(given: Any, element: Any) -> Any:
    """One `element` for a number, and as many as it has for a vector."""
    return Vector(element, given.count) if isinstance(given, Vector) else element


def _vector_model(manager: Any, vector: Vector) -> Any:
    stored = ir.VectorType(manager[vector.element].get_value_type(), vector.count)
    return models.PrimitiveModel(manager, vector, stored)


def _repeat(context: Any, builder: Any, number: Any, vector: Vector, value: Any) -> Any:
    empty, index = context.get_value_type(vector)(ir.Undefined), ir.IntType(32)
    first = builder.insert_element(empty, context.cast(builder, value, number, vector.element), index(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(index, vector.count)(None))


def _value(context: Any, builder: Any, constant: Constant, integer: Any, passed: Any) -> Any:
    return context.get_constant(integer, constant.value)


register_model(Constant)(lambda manager, constant: manager[types.int64])
register_model(Vector)(_vector_model)
lower_cast(Constant, types.int64)(_value)
lower_cast(types.Number, Vector)(_repeat)
