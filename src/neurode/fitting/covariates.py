"""Signals recorded beside the spikes: a stimulus, a current, a position."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurode.errors import FileError, NeurodeError
from neurode.families import Array
from neurode.spikes import SpikeTrains
from neurode.spikes.columns import find_column, in_seconds
from neurode.spikes.seconds import time_stamps
from neurode.support.arguments import one_of
from neurode.support.arrays import offsets_from
from neurode.support.storage import PathLike, load_foreign_arrays
from neurode.support.tables import read_table
from neurode.units import Quantity, second

_LONGEST_HOLE = 1.0  # seconds, and at least
_LONGEST_HOLE_IN_SAMPLES = 10
_REGULAR_SHARE = 0.9


class Covariates:
    """Named signals, sampled at `times` in seconds. Each value holds until the next.

    `values` maps names to arrays, or is one array with a row for each time. They may be in any unit, so
    long as it is the same whenever they are given to one model.
    """

    def __init__(self, times: ArrayLike | Quantity, values: Mapping[str, ArrayLike] | ArrayLike) -> None:
        seconds, columns = time_stamps(times, "times"), _named_columns(values)
        if seconds.ndim != 1 or len(seconds) < 2 or not np.isfinite(seconds).all():
            raise NeurodeError("The times of covariates must be a flat list of two or more finite numbers.")
        for name, column in columns.items():
            if len(column) != len(seconds):
                raise NeurodeError(
                    f"The covariate {name!r} has {len(column):,} values for {len(seconds):,} times. "
                    "Give one value for each time."
                )
        order = np.argsort(seconds, kind="stable")
        self.times: Array = seconds[order]
        self.values: dict[str, Array] = {name: column[order] for name, column in columns.items()}

    def __repr__(self) -> str:
        return f"Covariates: {', '.join(self.values)}, from {self.times[0]:.10g} to {self.times[-1]:.10g} s"

    def in_bins(self, edges: Array) -> dict[str, Array]:
        """The mean of each signal in each bin. `edges` is bins x 2."""
        steps = np.diff(self.times)
        usual = float(np.median(steps))
        knots = np.append(self.times, self.times[-1] + usual)
        self._require_cover(edges, steps, usual)
        # The samples that hold in the middle of each bin, and just inside its ends.
        inside = edges[:, :1] + np.diff(edges) * [1e-3, 1 - 1e-3]
        first, last = (np.searchsorted(self.times, inside, side="right") - 1).clip(0).T
        ends, means = edges.clip(knots[0], knots[-1]), {}
        for name, values in self.values.items():
            missing = offsets_from(~np.isfinite(values))
            if len(spoilt := edges[missing[last + 1] > missing[first], 0]):
                raise NeurodeError(
                    f"The covariate {name!r} is NaN or infinite near {spoilt[0]:.10g} s. "
                    "Fill it in, or leave that time out of the spikes' intervals."
                )
            level = values[first[0]]  # measured from here, the integral keeps its precision
            heights = np.where(np.isfinite(values), values - level, 0)
            integral = np.interp(ends, knots, np.append(0, np.cumsum(heights * np.diff(knots))))
            means[name] = level + np.divide(
                np.diff(integral)[:, 0], np.diff(ends)[:, 0], out=heights[first], where=last > first
            )
        return means

    def _require_cover(self, edges: Array, steps: Array, usual: float) -> None:
        start, stop = edges[0, 0], edges[-1, 1]
        if start < self.times[0] - usual or stop > self.times[-1] + 2 * usual:
            raise NeurodeError(
                f"The covariates run from {self.times[0]:.10g} to {self.times[-1]:.10g} s, but are needed "
                f"from {start:.10g} to {stop:.10g} s. Check that both are on one clock, and keep to the time "
                "that they cover: spikes.between(start, stop), or --start and --stop."
            )
        if np.mean(np.abs(steps - usual) <= usual / 2) < _REGULAR_SHARE:
            return  # a list of changes, in which a value may hold for any time
        for hole in np.flatnonzero(steps > max(_LONGEST_HOLE, _LONGEST_HOLE_IN_SAMPLES * usual)):
            before, after = self.times[hole : hole + 2]
            if np.searchsorted(edges[:, 0], after - usual) > np.searchsorted(edges[:, 0], before + 2 * usual):
                raise NeurodeError(
                    f"The covariates have no samples from {before:.10g} to {after:.10g} s. "
                    "Fill them in, or leave that time out of the spikes' intervals."
                )


def read_covariates(path: PathLike, time_unit: Any = None, names: list[str] | None = None) -> Covariates:
    """Read a text table or .npz file: its times, named as for `read_spikes`, and all signals or those named.

    In place of times, an .npz file may hold `dt_s`: the seconds between samples that start at zero.
    """
    read = _read_npz if Path(path).suffix.lower() == ".npz" else _read_table
    times, values = read(path, time_unit, names)
    try:
        return Covariates(times, values)
    except NeurodeError as error:
        raise FileError(f"{path}: {error}") from error


def _read_table(path: PathLike, time_unit: Any, names: list[str] | None) -> tuple[Array, dict[str, Array]]:
    table = read_table(path)
    time = find_column(f"{path}, line {table.header_line},", table.columns, "time")
    times = in_seconds(path, time, table.numbers(time), time_unit)
    try:
        return times, {name: table.numbers(name) for name in names or table.columns if name != time}
    except FileError as error:
        raise FileError(f"{error} To read some columns only, name them with names= or --use.") from error


def _read_npz(path: PathLike, time_unit: Any, names: list[str] | None) -> tuple[Array, dict[str, Array]]:
    arrays = {name: x for name, x in (load_foreign_arrays(path) or {}).items() if "spike" not in name.lower()}
    if "dt_s" in arrays and arrays["dt_s"].size == 1:
        step = in_seconds(path, "dt_s", arrays.pop("dt_s"), time_unit).item()
        if not 0 < step < np.inf:
            raise FileError(f"{path}: dt_s is {step:g}. Give the seconds between samples, such as 0.001.")
        times = step * np.arange(max((len(x) for x in arrays.values() if x.ndim), default=0))
    else:
        time = find_column(str(path), arrays, "time")
        times = in_seconds(path, time, arrays.pop(time), time_unit).ravel()
    names = names or [name for name, x in arrays.items() if x.shape[:1] == times.shape]
    return times, {name: arrays[one_of(name, arrays, "covariate")] for name in names}


def binned(covariates: Any, spikes: SpikeTrains, bin_size: float) -> dict[str, Array]:
    """Whatever was given as `covariates=`, as a value for each name and each bin of the spikes."""
    if covariates is None:
        return {}
    edges = spikes.bin_edges(bin_size * second)
    if isinstance(covariates, Covariates):
        return covariates.in_bins(edges)
    if isinstance(covariates, str | Path):
        raise NeurodeError("covariates takes signals, not a file's name. Give read_covariates(path).")
    if isinstance(covariates, Mapping):
        covariates = {name: _resampled(signal, name, edges) for name, signal in covariates.items()}
    elif (times := _own_times(covariates)) is not None:
        is_frame = hasattr(covariates, "columns")
        return Covariates(times, covariates.as_dataframe() if is_frame else covariates).in_bins(edges)
    columns = _named_columns(covariates)
    for name, column in columns.items():
        if len(column) != len(edges):
            raise NeurodeError(
                f"The covariate {name!r} has {len(column):,} values, but there are {len(edges):,} bins. Give "
                "one for each row of spikes.bin_edges(bin_size), or their times: Covariates(times, values)."
            )
        if not (finite := np.isfinite(column)).all():
            raise NeurodeError(
                f"The covariate {name!r} is NaN or infinite in row {finite.argmin()}. Fill it in."
            )
    return columns


def _own_times(signal: Any) -> Array | None:
    """The seconds at which a pynapple series or a Neo signal was sampled."""
    library = type(signal).__module__.partition(".")[0]
    if library == "pynapple" and hasattr(signal, "d"):
        return np.asarray(signal.t)
    if library == "neo" and np.ndim(signal) == 2:
        return np.asarray(signal.times.rescale("s"))
    if library in ("pynapple", "neo"):
        raise NeurodeError(
            f"A covariate needs a value at each time, which a {type(signal).__name__} lacks. "
            "Give a Tsd, a TsdFrame or an AnalogSignal."
        )
    return None


def _resampled(signal: Any, name: str, edges: Array) -> Any:
    """A signal that has its own times gets a row for each bin."""
    if (times := _own_times(signal)) is None:
        return signal
    columns = list(Covariates(times, {name: signal}).in_bins(edges).values())
    return np.column_stack(columns) if len(columns) > 1 else columns[0]


def _named_columns(values: Any) -> dict[str, Array]:
    """A matrix gives a column each. Unnamed ones are called x, or x0, x1 and so on."""
    is_named = isinstance(values, Mapping) or hasattr(values, "columns")
    columns: dict[str, Array] = {}
    for name, given in values.items() if is_named else [("x", values)]:
        array = _numbers(given, name)
        new = {str(name): array} if array.ndim == 1 else {f"{name}{k}": x for k, x in enumerate(array.T)}
        if twice := new.keys() & columns.keys():
            raise NeurodeError(f"Two covariates are called {min(twice)!r}. Rename one.")
        columns |= new
    if not columns:
        raise NeurodeError("The covariates hold no signal. Add one, or leave them out.")
    return columns


def _numbers(given: Any, name: str) -> Array:
    """A quantity is taken in SI units, and a masked value as missing."""
    with suppress(TypeError, ValueError):
        plain = np.asarray(given.to_base_units().magnitude if hasattr(given, "to_base_units") else given)
        if plain.ndim in (1, 2) and plain.dtype.kind != "c":
            array = plain.astype(float, copy=False)
            return np.where(given.mask, np.nan, array) if np.ma.isMaskedArray(given) else array
    raise NeurodeError(
        f"The covariate {name!r} must be numbers with a row for each time, as in "
        "Covariates(times, {'speed': speed})."
    )
