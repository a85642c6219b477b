"""Checks of plain arguments, with errors that name the argument."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurode.errors import NeurodeError, suggest


def whole_number(value: Any, name: str, *, at_least: int, at_most: int | None = None) -> int:
    """`value` as an int. Floats such as 1e4 are whole numbers too."""
    if not _is_number(value) or value % 1 != 0 or value < at_least:
        raise NeurodeError(f"{name} must be a whole number of at least {at_least}, not {value!r}.")
    if at_most is not None and value > at_most:
        raise NeurodeError(f"{name} must be at most {at_most:,}, not {int(value):,}.")
    return int(value)


def number(value: Any, name: str, wanted: str, low: float, high: float = math.inf, ends: str = "[]") -> float:
    """A finite number in the interval that `wanted` describes. `ends` are its brackets, such as "(]"."""
    if _is_number(value):
        above = value >= low if ends[0] == "[" else value > low
        below = value <= high if ends[1] == "]" else value < high
        if above and below and math.isfinite(value):
            return float(value)
    raise NeurodeError(f"{name} must be {wanted}, not {value!r}.")


def share(value: Any, name: str) -> float:
    return number(value, name, "a share above 0 and at most 1, such as 0.1", 0, 1, "(]")


def probability(value: Any, name: str) -> float:
    return number(value, name, "between 0 and 1, such as 0.05", 0, 1, "()")


def thread_count(value: Any) -> int | None:
    """None leaves the choice open."""
    return None if value is None else whole_number(value, "threads", at_least=1, at_most=1024)


def indices(values: Any, name: str, size: int | None = None) -> NDArray[np.int64]:
    """A flat array of indices, each from 0 up to but not including `size`."""
    try:
        array = np.atleast_1d(np.array(values))
    except ValueError:
        array = np.array([None])
    if array.ndim != 1 or array.dtype.kind not in "iuf" or (array.dtype.kind == "f" and np.any(array % 1)):
        raise NeurodeError(f"{name} must be a flat list of whole numbers, such as [0, 1, 5].")
    if array.size and array.min() < 0:
        raise NeurodeError(f"{name} holds {array.min()}, but indices start at 0.")
    if array.size and size is not None and array.max() >= size:
        raise NeurodeError(f"{name} holds {array.max()}, which is out of range: use 0 to {size - 1}.")
    return array.astype(np.int64, copy=False)


def expect(value: object, kinds: Any, role: str, wanted: str) -> None:
    """Refuse a value that is not of these classes, which `wanted` describes."""
    if not isinstance(value, kinds):
        got = (
            f"the class {value.__name__} itself; call it" if isinstance(value, type) else type(value).__name__
        )
        raise NeurodeError(f"{role} must be {wanted}, not {got}.")


def one_of(value: Any, known: Collection[str], what: str, *, any_case: bool = False) -> str:
    """`value`, which must be among `known`. `what` says what it names: "method"."""
    if any_case and isinstance(value, str):
        value = value.lower()
    if not isinstance(value, str) or value not in known:
        raise NeurodeError(f"There is no {what} {value!r}. {suggest(value, known)}")
    return value


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
