# mypy: disable-error-code="empty-body"
"""Machine operations that Python cannot spell. They work in kernels only.

`intrinsics` and `vectors` define them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def fma(a: float, b: float, c: float) -> float:
    """a * b + c, in one instruction where the processor has it."""


def where(condition: bool, if_true: Any, if_false: Any) -> Any:
    """A choice without a branch, so that the loop around it vectorises."""


def bits_of(x: float) -> int:
    """The 64 bits of a float."""


def float_from_bits(bits: int) -> float:
    """The inverse of `bits_of`."""


def trailing_zeros(bits: int) -> int:
    """The position of the lowest bit that is set."""


def prefetch(array: NDArray[Any], index: int) -> None:
    """Start loading array[index] into the cache. The index need not be valid."""


def item_size(array: NDArray[Any]) -> int:
    """The bytes in one entry."""


def assume_no_overlap() -> None:
    """Promise that the kernel's arrays share no memory, which spares its loops the checks."""


def load_acquire(array: NDArray[np.int64], index: int) -> int:
    """Read what another thread stored, and with it all that the thread wrote before."""


def store_release(array: NDArray[np.int64], index: int, value: int) -> None:
    """The other half of `load_acquire`."""


def atomic_min(array: NDArray[np.int64], index: int, value: int) -> None:
    """array[index] = min(array[index], value), safely from several threads."""


def atomic_add(array: NDArray[np.int64], index: int, value: int) -> None:
    """array[index] += value, safely from several threads."""


def compare_and_swap(array: NDArray[np.int64], index: int, expected: int, value: int) -> bool:
    """Store `value` if array[index] is still `expected`, and say whether it was."""


def call_by_reference(function: int, addresses: NDArray[np.int64]) -> None:
    """Call a routine such as BLAS's with 13 addresses. One that takes fewer ignores the rest."""


def call(function: int, argument: int) -> int:
    """Call the C function `int64 function(int64)` at an address."""


def store_at(address: int, value: int) -> None:
    """Write a 64-bit integer to an address."""


def like(array: NDArray[Any], value: Any) -> Any:
    """`value` as the array's kind of float. A plain constant would make float32 arithmetic float64."""


def add_in_any_order(total: Any, value: Any) -> Any:
    """total + value, for a sum that may be taken in vectors, and so round in another way."""


def prefer_wide_vectors() -> None:
    """Let the kernel's loops use 512-bit vectors, which LLVM avoids unless asked."""


def vector(array: NDArray[Any], count: int, value: Any) -> Any:
    """`count` copies of `value`, in the array's type, for loops that LLVM would not vectorise by itself.

    `count` must be a constant. Vectors take + - * / < >, `fma`, `where` and `elementary.exp`, among
    themselves or with plain numbers.
    """


def load_vector(kind: Any, array: NDArray[Any], start: int) -> Any:
    """As many values from array[start] on as the vector `kind` has."""


def store_vector(array: NDArray[Any], start: int, values: Any) -> None:
    """The inverse of `load_vector`."""


def from_row(kind: Any, array: NDArray[Any], row: int) -> NDArray[Any]:
    """The array from a row on, where rows are as long as the vector `kind`. Faster than a product."""


def mask_of(condition: Any) -> int:
    """Bit k says whether a comparison of vectors holds in place k."""


def negative_mask(values: NDArray[np.signedinteger[Any]], start: int) -> int:
    """Bit k says whether values[start + k] is negative, for 64 values."""


def add_bits(counts: NDArray[np.uint8], start: int, bits: int) -> None:
    """Add bit k to counts[start + k], for all 64 bits."""


def add_dots(array: NDArray[Any], start: int, left: Any, rights: tuple[Any, ...]) -> None:
    """Add to array[start + k] the dot product of the vectors `left` and `rights[k]`.

    Summing across a vector is slow, and several such sums share most of the steps.
    """


def transpose_square(
    source: NDArray[Any], starts: NDArray[np.int64], shift: int, target: NDArray[Any], start: int, stride: int
) -> None:
    """target[start + i * stride + k] = source[starts[k] + shift + i], for i and k below 16."""
