"""Sorting and searching large arrays of integers, by the routes that NumPy does fastest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def stable_order(keys: NDArray[np.integer[Any]]) -> NDArray[np.intp]:
    """A stable `argsort` of keys from zero up. Sorting them with their places packed in is much faster."""
    largest, place_bits = int(keys.max(initial=0)), len(keys).bit_length()
    if largest < 2**16 or largest.bit_length() + place_bits > 63:  # NumPy sorts 16 bits by radix
        return np.argsort(keys.astype(np.min_scalar_type(largest)), kind="stable")
    packed = np.left_shift(keys, place_bits, dtype=np.int64)
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= 2**place_bits - 1
    return np.asarray(packed, np.intp)


def inverse(order: NDArray[np.intp]) -> NDArray[np.intp]:
    """Where each number stands in a permutation."""
    places = np.zeros_like(order)
    places[order] = np.arange(len(order))
    return places


def places_by_key(keys: NDArray[np.integer[Any]], count: int) -> list[NDArray[np.intp]]:
    """For each key from 0 up to `count`, where it stands."""
    return np.split(stable_order(keys), np.bincount(keys, minlength=count).cumsum())[:-1]


def first_occurrences(keys: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each key is the first of its value."""
    order, is_first = stable_order(keys), np.empty(len(keys), bool)
    is_first[order] = np.diff(keys[order], prepend=-1) != 0
    return is_first


def places_in(ascending: NDArray[Any], values: NDArray[Any]) -> NDArray[np.intp]:
    """Where each value stands in a sorted array, or -1."""
    places = np.searchsorted(ascending, values)
    return np.where(np.append(ascending, -1)[places] == values, places, -1)
