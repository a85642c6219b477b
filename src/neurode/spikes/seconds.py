"""Times as float seconds. Pint is imported only when needed, since it is slow and loads SciPy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurode.errors import NeurodeError
from neurode.support.arrays import Floats

_EPSILON = float(np.finfo(np.float64).eps)


def rounding_error(times: ArrayLike) -> Floats:
    """How far a time such as `step * dt` may lie from the one meant: a few units in the last place."""
    return np.asarray(4 * _EPSILON * np.abs(times))


def time_stamps(value: Any, name: str) -> Floats:
    """Seconds from bare numbers or quantities. An array of floats is not copied."""
    if hasattr(value, "dimensionality"):
        from neurode.units import second, to_si

        return to_si(value, second, name)
    try:
        if _has_unit(value):
            return np.array([time_stamps(item, name) for item in value])
        if getattr(value, "dtype", np.dtype(float)).kind not in "mMc":  # dates count in their own ticks
            return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        pass
    raise NeurodeError(f"{name} must be numbers of seconds, or a quantity such as [2, 5] * ms.")


def time_stamp(value: object, name: str) -> float:
    seconds = time_stamps(value, name)
    if seconds.ndim or not np.isfinite(seconds):
        raise NeurodeError(f"{name} must be one finite time, such as 2.5 (seconds) or 200 * ms.")
    return float(seconds)


def time_span(value: object, name: str) -> float:
    """Seconds from a positive quantity. Unlike a time stamp, a span must carry its unit."""
    from neurode.units import scalar_to_si, second

    seconds = scalar_to_si(value, second, name)
    if seconds <= 0:
        raise NeurodeError(f"{name} must be positive, not {value}. Write {name}=1 * ms, for example.")
    return seconds


def _has_unit(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_unit, value))
    return hasattr(value, "dimensionality")
