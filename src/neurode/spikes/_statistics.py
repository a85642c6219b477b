"""Statistics per neuron on plain arrays. A spike's column is the place of its neuron in `ids`."""

import numpy as np
from numpy.typing import ArrayLike

from neurode.support.arrays import Floats, Integers
from neurode.support.sorting import stable_order


def columns_of(neurons: Integers, ids: Integers) -> Integers:
    """The place in `ids` of each neuron, all of which must be there."""
    if len(neurons) and int(ids.max()) - int(ids.min()) < 4 * len(neurons):  # a table beats a search
        table = np.empty(np.ptp(ids) + 1, dtype=np.intp)
        table[ids - ids.min()] = np.arange(len(ids))
        return np.asarray(table[neurons - ids.min()])
    order = np.argsort(ids)
    return order[np.searchsorted(ids[order], neurons)]


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """The quotient, or NaN where the denominator is zero."""
    return np.asarray(np.divide(numerator, np.where(np.equal(denominator, 0), np.nan, denominator)))


def inter_spike_intervals(times: Floats, columns: Integers, segments: Integers) -> tuple[Floats, Integers]:
    """The waits between a neuron's spikes in the same segment, column by column, and their columns."""
    order = stable_order(columns)
    columns = columns[order]
    successive = (np.diff(columns) == 0) & (np.diff(segments[order]) == 0)
    return np.diff(times[order])[successive], columns[1:][successive]


def coefficients_of_variation(values: Floats, columns: Integers, n_columns: int) -> Floats:
    counts = np.bincount(columns, minlength=n_columns)
    counts[counts < 2] = 0  # one value says nothing of the spread
    means = ratio(np.bincount(columns, values, n_columns), counts)
    variances = ratio(np.bincount(columns, (values - means[columns]) ** 2, n_columns), counts)
    return ratio(np.sqrt(variances), means)


def fano_factors(windows: Integers, columns: Integers, n_windows: int, n_columns: int) -> Floats:
    """Variance over mean of the counts per window. Visits only the windows that hold a spike."""
    order = stable_order(columns)
    windows, columns = windows[order], columns[order]
    firsts = np.flatnonzero(np.diff(windows, prepend=-1) | np.diff(columns, prepend=-1))
    counts = np.diff(firsts, append=len(columns))
    totals = np.bincount(columns, minlength=n_columns)
    return ratio(np.bincount(columns[firsts], counts**2, n_columns), totals) - totals / n_windows
