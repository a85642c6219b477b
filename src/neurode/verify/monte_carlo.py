"""P-values by simulation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neurode.families import Array


class Simulated(NamedTuple):
    p_value: float
    statistics: Array


def simulated_p_value(
    observed: float,
    simulate: Callable[[int], Array],
    draws: int,
    *,
    stop_early: bool = False,
    exceedances: int = 10,
) -> Simulated:
    """The chance of a statistic at least as large. `simulate(n)` gives n of them under the null hypothesis.

    With `stop_early` it stops once `exceedances` of them are as large, which keeps the p-value valid
    (Besag and Clifford 1991) and spends many draws only on small p-values.
    """
    statistics = np.empty(0)
    while len(statistics) < draws:
        batch = max(2 * exceedances, len(statistics)) if stop_early else draws
        statistics = np.append(statistics, simulate(min(batch, draws - len(statistics))))
        as_large = np.flatnonzero(_at_least(statistics, observed))
        if stop_early and len(as_large) >= exceedances:
            return Simulated(exceedances / float(as_large[exceedances - 1] + 1), statistics)
    return Simulated(float(share_as_large(statistics, observed)), statistics)


def share_as_large(statistics: Array, observed: float | Array) -> Array:
    """The p-value from draws along the first axis. The observed value counts as one of them."""
    return np.asarray((1 + _at_least(statistics, observed).sum(axis=0)) / (len(statistics) + 1))


def _at_least(statistics: Array, observed: float | Array) -> Array:
    """Discrete outcomes give ties, which rounding must not break."""
    return np.asarray(statistics >= observed - 1e-9 * np.abs(observed))
