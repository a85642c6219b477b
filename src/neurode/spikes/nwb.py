"""The units table of a Neurodata Without Borders file, through pynwb."""

import io
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from neurode.errors import FileError
from neurode.spikes import _inputs, _intervals, _units
from neurode.spikes.columns import in_seconds
from neurode.spikes.formats import SpikeArrays
from neurode.support.arrays import Floats, Integers
from neurode.support.damage import ensure
from neurode.support.extras import import_extra
from neurode.support.storage import PathLike, atomic_write, reading

_TOO_MANY_TO_BE_WHOLE = 100  # so many whole times are more likely samples than seconds


def load(path: Path, time_unit: object) -> SpikeArrays:
    with reading(path):
        path.open("rb").close()
    pynwb = import_extra("pynwb", "nwb")
    try:
        with pynwb.NWBHDF5IO(path, "r") as file:
            session = file.read()
            if session.units is None or "spike_times" not in session.units.colnames:
                raise FileError(f"{path} has no units with spike times. Give a file with sorted spikes.")
            ids, trains = np.asarray(session.units.id[:]), _ragged(session.units, "spike_times")
            observed = _ragged(session.units, "obs_intervals") if "obs_intervals" in session.units else []
            invalid = session.invalid_times
            bad = (
                np.column_stack([invalid[end][:] for end in ("start_time", "stop_time")]) if invalid else None
            )
            ensure(len(ids) == len(trains) and all(train.ndim == 1 for train in trains), "spike_times")
            for pairs in filter(len, observed if bad is None else [*observed, bad]):
                ensure(pairs.shape[1:] == (2,) and (pairs[:, 0] <= pairs[:, 1]).all(), "an interval")
    except FileError:
        raise
    except Exception as error:  # pynwb, HDMF and HDF5 have no base class in common
        raise FileError(
            f"{path} is damaged, cut short or not an NWB 2 file ({error}). Copy it again."
        ) from error

    times = np.concatenate([np.empty(0), *trains])
    if time_unit is None and (len(times) < _TOO_MANY_TO_BE_WHOLE or (times % 1).any()):
        time_unit = "s"
    trains = [in_seconds(path, "spike_times", train, time_unit) for train in trains]
    observed = [pairs for pairs in observed if len(pairs)]
    if observed and times.max(initial=0) <= max(pairs.max() for pairs in observed):  # in the spikes' unit
        observed = [in_seconds(path, "obs_intervals", pairs, time_unit) for pairs in observed]
    if bad is not None:
        observed = observed or [_inputs.observed_intervals(None, np.sort(np.concatenate([[], *trains])))]
        observed.append(_intervals.complement(_intervals.union(bad)))
    return _units.join(trains, ids, observed)


def save(path: PathLike, times: Floats, neurons: Integers, ids: Integers, intervals: Floats) -> None:
    pynwb, h5py = import_extra("pynwb", "nwb"), import_extra("h5py", "nwb")
    session = pynwb.NWBFile("Spike trains saved by neurode", str(uuid.uuid4()), datetime.now(UTC))
    if len(ids):
        columns = [
            *_ragged_column("spike_times", "in seconds", _units.split(times, neurons, ids)),
            *_ragged_column("obs_intervals", "when each unit was observed", [intervals] * len(ids)),
        ]
        session.units = pynwb.misc.Units(name="units", id=np.array(ids), columns=columns)
    image = io.BytesIO()
    with h5py.File(image, "w") as hdf5, pynwb.NWBHDF5IO(file=hdf5, mode="w") as file:
        file.write(session)
    with atomic_write(path) as out:
        out.write(image.getbuffer())


def _ragged_column(name: str, description: str, entries: list[Floats]) -> list[Any]:
    """The values and their index. `add_unit` would take each number through Python."""
    core = import_extra("pynwb", "nwb").core
    values = core.VectorData(name=name, description=description, data=np.concatenate(entries))
    ends = np.cumsum(list(map(len, entries)), dtype=np.uint64)
    return [values, core.VectorIndex(name=f"{name}_index", data=ends, target=values)]


def _ragged(units: Any, column: str) -> list[Floats]:
    """A column's entries for each unit, in one read."""
    index = units[column]
    values, ends = np.asarray(index.target.data[:], np.float64), np.asarray(index.data[:], np.int64)
    ensure((np.diff(ends, prepend=0) >= 0).all() and ends.max(initial=0) == len(values), f"{column}_index")
    return np.split(values, ends)[:-1]
