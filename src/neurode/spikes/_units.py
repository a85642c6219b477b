"""Between one list of all spikes and a train for each unit, which is how other programs keep them."""

import warnings
from collections.abc import Sequence
from functools import reduce

import numpy as np

from neurode.errors import NeurodeError
from neurode.spikes import _intervals
from neurode.spikes._statistics import columns_of
from neurode.spikes.formats import SpikeArrays
from neurode.support.arrays import Floats, Integers
from neurode.support.sorting import places_by_key


def split(times: Floats, neurons: Integers, ids: Integers) -> list[Floats]:
    """The times of each of `ids`."""
    return [times[places] for places in places_by_key(columns_of(neurons, ids), len(ids))]


def join(trains: Sequence[Floats], ids: Integers, observed: Sequence[Floats]) -> SpikeArrays:
    """Only the time that is in all sets of `observed` intervals is kept; with none, all is."""
    times, neurons = np.concatenate([np.empty(0), *trains]), np.repeat(ids, list(map(len, trains)))
    if not observed:
        return SpikeArrays(times, neurons, ids, None)
    common = reduce(_intervals.intersection, map(_intervals.union, observed))
    if not len(common):
        raise NeurodeError("There is no time at which all units were observed. Keep some of them only.")
    kept = _intervals.contains(common, times, common[:, 1]) | ~np.isfinite(times)  # NaN is refused later
    if not kept.all():
        warnings.warn(
            f"{np.count_nonzero(~kept):,} of {len(times):,} spikes are left out, since they lie outside the "
            f"{np.diff(common).sum():g} s in which all units were observed.",
            stacklevel=3,
        )
    return SpikeArrays(times[kept], neurons[kept], ids, common)
