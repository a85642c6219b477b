"""Sorting and searching large arrays of integers, by the routes that NumPy does fastest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def stable_order(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """A stable `argsort` of keys from zero up. Sorting them with their places packed in is much faster."""
    place_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + place_bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys << place_bits | np.arange(len(keys))
    packed.sort()
    packed &= 2**place_bits - 1
    return np.asarray(packed, np.intp)


def inverse(order: NDArray[np.intp]) -> NDArray[np.intp]:
    """Where each number stands in a permutation."""
    places = np.zeros_like(order)
    places[order] = np.arange(len(order))
    return places


def first_occurrences(keys: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each key is the first of its value."""
    order, is_first = stable_order(keys), np.empty(len(keys), bool)
    is_first[order] = np.diff(keys[order], prepend=-1) != 0
    return is_first


def places_in(ascending: NDArray[Any], values: NDArray[Any]) -> NDArray[np.intp]:
    """Where each value stands in a sorted array, or -1."""
    places = np.searchsorted(ascending, values)
    return np.where(np.append(ascending, -1)[places] == values, places, -1)
