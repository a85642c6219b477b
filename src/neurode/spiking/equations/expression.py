"""Expressions as immutable trees in SI numbers. Equal trees are one object, so they share their work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from neurode.spiking.equations.operations import CONDITIONS, OPERATIONS

Result = TypeVar("Result")


class Expression:
    """`operation` applied to `operands`.

    Three operations stand outside `OPERATIONS`, each with a `label`: a "number" has its value, a
    "symbol" its name, and "named" gives its one operand a name for the generated code.
    """

    _made: ClassVar[WeakValueDictionary[tuple[Any, ...], Expression]] = WeakValueDictionary()
    operation: str
    operands: tuple[Expression, ...]
    label: Any
    symbols: frozenset[str]
    is_condition: bool

    def __new__(cls, operation: str, *operands: Expression, label: Any = None) -> Expression:
        if (made := cls._made.get(key := (operation, label, *operands))) is not None:
            return made
        self = cls._made[key] = super().__new__(cls)
        self.operation, self.operands, self.label = operation, operands, label
        self.symbols = frozenset([label] if operation == "symbol" else []).union(
            *(x.symbols for x in operands)
        )
        self.is_condition = operands[0].is_condition if operation == "named" else operation in CONDITIONS
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.operation, *self.operands), {"label": self.label}

    def __add__(self, other: Expression) -> Expression:
        return other if self is ZERO else self if other is ZERO else Expression("+", self, other)

    def __sub__(self, other: Expression) -> Expression:
        return -other if self is ZERO else self if other is ZERO else Expression("-", self, other)

    def __neg__(self) -> Expression:
        return number(-self.label) if self.operation == "number" else Expression("negative", self)

    def __mul__(self, other: Expression) -> Expression:
        if ZERO in (self, other):
            return ZERO
        return other if self is ONE else self if other is ONE else Expression("*", self, other)

    def __truediv__(self, other: Expression) -> Expression:
        return self if self is ZERO or other is ONE else Expression("/", self, other)

    def with_operands(self, operands: Iterable[Expression]) -> Expression:
        return Expression(self.operation, *operands, label=self.label)


def number(value: float) -> Expression:
    return Expression("number", label=float(value))


def symbol(name: str) -> Expression:
    return Expression("symbol", label=name)


def named(name: str, value: Expression) -> Expression:
    return Expression("named", value, label=name) if value.operands else value


def choose(condition: Expression, if_true: Expression, if_false: Expression) -> Expression:
    if condition is NEVER or if_true is if_false:
        return if_false
    return Expression("where", condition, if_true, if_false)


def negation(condition: Expression) -> Expression:
    return Expression("not", condition)


ZERO, ONE = number(0), number(1)
NEVER = Expression("!=", ZERO, ZERO)
TIME, STEP = symbol("t"), symbol("dt")
END_TIME = "_t_end"  # what t stands for after the integration
COUNTDOWN = "_countdown"  # steps for which the neuron is still refractory
HELD = Expression("!=", symbol(COUNTDOWN), ZERO)  # the neuron is refractory in this step


def walk(
    roots: Iterable[Expression], is_leaf: Callable[[Expression], bool] | None = None
) -> Iterator[Expression]:
    """Each distinct part once, operands first, without entering the parts that `is_leaf` picks."""
    seen: set[Expression] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        part, entered = stack.pop()
        if entered:
            yield part
        elif part not in seen:
            seen.add(part)
            stack.append((part, True))
            if not (is_leaf and is_leaf(part)):
                stack += [(operand, False) for operand in reversed(part.operands)]


def fold(roots: Iterable[Expression], combine: Callable[[Expression, list[Result]], Result]) -> list[Result]:
    """For each root, `combine(part, the results of its operands)` from the leaves up."""
    roots = list(roots)
    results: dict[Expression, Result] = {}
    for part in walk(roots):
        results[part] = combine(part, [results[operand] for operand in part.operands])
    return [results[root] for root in roots]


def substitute(root: Expression, values: Mapping[str, Expression]) -> Expression:
    def replace(part: Expression, operands: list[Expression]) -> Expression:
        return values.get(part.label, part) if part.operation == "symbol" else part.with_operands(operands)

    return fold([root], replace)[0]


def evaluate(roots: Iterable[Expression], values: Mapping[str, Any]) -> list[Any]:
    """The roots' values in NumPy, given numbers or arrays for their symbols."""

    def compute(part: Expression, operands: list[Any]) -> Any:
        match part.operation:
            case "number":
                return np.float64(part.label)
            case "symbol":
                return values[part.label]
            case "named":
                return operands[0]
        return OPERATIONS[part.operation].compute(*operands)

    with np.errstate(all="ignore"):  # the branch that a condition rejects may divide by zero
        return fold(roots, compute)
