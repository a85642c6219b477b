"""Spike trains from files: our own, NWB, Phy folders, and any table or .npz file with times and neurons."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurode.errors import FileError, NeurodeError
from neurode.spikes import formats, nwb, phy
from neurode.spikes.columns import columns_for, find_column, in_seconds
from neurode.spikes.formats import SpikeArrays
from neurode.spikes.trains import SpikeTrains
from neurode.support.journal import is_journal
from neurode.support.storage import PathLike, load_foreign_arrays, reading
from neurode.support.tables import read_table

if TYPE_CHECKING:
    from neurode.units import Quantity, Unit


def read_spikes(path: PathLike, time_unit: Unit | Quantity | str | None = None) -> SpikeTrains:
    """Read an NWB file, a Phy or Kilosort folder, a recorder's stream, an .npz file or a text table.

    In the last two, the unit of the times comes from their name (time_s, "time (ms)") or else from
    `time_unit`, which may be a unit (`ms` or "ms") or the length of a sample (`second / 30_000`).
    """
    with reading(path):
        arrays = _read_arrays(Path(path), time_unit)
    try:
        return SpikeTrains(*arrays)
    except NeurodeError as error:
        raise FileError(f"{path}: {error}") from error


def _read_arrays(path: Path, time_unit: object) -> SpikeArrays:
    suffix = path.suffix.lower()
    if path.is_dir() or path.name in (phy.PARAMETERS, phy.TIMES):
        return phy.load(path if path.is_dir() else path.parent, time_unit)
    if suffix == ".nwb":
        return nwb.load(path, time_unit)
    if suffix == ".npy":
        raise FileError(
            f"{path} holds one array, with no name or unit. Give Kilosort's whole folder, "
            "or a file from np.savez(path, time_s=times, neuron=neurons)."
        )
    if is_journal(path):
        ours = formats.load_stream(path)
    elif suffix not in (".npz", ".neurode"):
        return _from_table(path, time_unit)
    elif (arrays := load_foreign_arrays(path)) is not None:
        return _from_foreign_arrays(path, arrays, time_unit)
    else:
        ours = formats.load_npz(path)
    return ours._replace(times=in_seconds(path, "time_s", ours.times, time_unit))


def _from_table(path: Path, time_unit: object) -> SpikeArrays:
    table = read_table(path)
    where, (ids, intervals) = f"{path}, line {table.header_line},", formats.ids_and_intervals(table)
    time = find_column(where, table.columns, "time")
    neuron = find_column(where, table.columns, "neuron") if len(table.columns) > 1 else None
    times = in_seconds(path, time, table.numbers(time), time_unit)
    return SpikeArrays(times, table.integers(neuron) if neuron else np.zeros(len(times), int), ids, intervals)


def _from_foreign_arrays(path: Path, arrays: dict[str, Any], time_unit: object) -> SpikeArrays:
    time = find_column(str(path), arrays, "time")
    times = in_seconds(path, time, arrays.pop(time), time_unit).squeeze()
    alongside = [name for name, array in arrays.items() if array.size == times.size]
    has_integers = any(array.dtype.kind in "iu" and array.ndim for array in arrays.values())
    neurons = np.zeros(times.size, int)
    if alongside or has_integers or columns_for(arrays, "neuron"):
        neurons = arrays[find_column(str(path), alongside or arrays, "neuron")].squeeze()
    if times.ndim > 1 and neurons.shape != times.shape:
        raise FileError(
            f"{path}: {time!r} is a matrix of shape {times.shape}. "
            "Save two flat arrays, with one time and one neuron for each spike."
        )
    return SpikeArrays(times.ravel(), neurons.ravel(), None, None)
