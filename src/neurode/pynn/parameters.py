"""PyNN's parameters as plain arrays."""

from copy import deepcopy
from typing import Any

import numpy as np
from pyNN.standardmodels import build_translations

from neurode.pynn.sharing import shared
from neurode.support.arrays import Floats, Integers
from neurode.support.sorting import stable_order


class Untranslated:
    """A model whose values keep PyNN's names and units until they are handed to the network."""

    get_schema: Any

    @property
    def translations(self) -> Any:
        return build_translations(*((name, name) for name in self.get_schema()))

    def translate(self, parameters: Any, copy: bool = True) -> Any:
        """PyNN copies here, random generators included, and a seed must give what it gives elsewhere."""
        return deepcopy(parameters) if copy else parameters


def for_each(lazy: Any, size: int) -> Any:
    """A new array with a value for each cell: a number, or one of PyNN's sequences."""
    value = lazy.evaluate(simplify=True)
    values = np.empty(size, float if np.asarray(value).dtype.kind in "biuf" else object)
    values[:] = value if isinstance(value, np.ndarray) else [value]
    return values if lazy.is_homogeneous else shared(values, "the values of cells")


def at_pairs(lazy: Any, sources: Integers, targets: Integers) -> Floats:
    """The values of a [source, target] array at these pairs, or its one value.

    It is read target by target, which is the order in which PyNN draws random values.
    """
    if lazy.is_homogeneous:
        return np.array(lazy.evaluate(simplify=True), float)
    values, order = np.empty(len(sources)), stable_order(targets.astype(np.int64))
    for column in np.split(order, np.flatnonzero(np.diff(targets[order], prepend=-1)))[1:]:
        values[column] = lazy[sources[column], int(targets[column[0]])]
    return values


def collapsed(values: Floats) -> Floats:
    """One value if all are equal, since the engine is faster with that."""
    return np.array(values[0]) if values.ndim and len(values) and values.min() == values.max() else values
