"""Weights, delays and other values of synapses, from what users give to what the engine takes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurode.errors import NeurodeError
from neurode.spiking.clock import SLACK, Clock
from neurode.spiking.distributions import Distribution
from neurode.spiking.engine.runs import LONGEST_DELAY
from neurode.spiking.engine.synapses import Drawn, Values
from neurode.support.randomness import uniforms
from neurode.units import Unit, second, to_si


def read_values(given: Any, unit: Unit, name: str, key: int) -> Values:
    if isinstance(given, Distribution):
        return Drawn(given.quantiles(unit, name).at, key)
    if hasattr(getattr(given, "magnitude", given), "tocoo"):
        raise NeurodeError(
            f"{name} cannot be a sparse matrix. Connect by rule = FromMatrix(matrix), and give rule.values."
        )
    return to_si(given, unit, name)


def is_negative(weight: Any, unit: Unit) -> bool:
    """Whether any of these weights is, or most of a distribution: a tail may reach below zero."""
    values = read_values(weight, unit, "weight", key=0)
    return bool(np.any((values.at(np.array([0.5])) if isinstance(values, Drawn) else values) < 0))


def read_delays(given: Any, clock: Clock, key: int) -> Values:
    """In steps. None stands for one step."""
    step = f"dt = {1000 * clock.dt:g} ms"

    def on_grid(seconds: NDArray[np.float64]) -> NDArray[np.int64]:
        if (steps := clock.nearest_step(seconds)).max(initial=0) > LONGEST_DELAY:
            raise NeurodeError(
                f"A delay is at most {LONGEST_DELAY:,} steps of {step}, not {seconds.max():g} s."
            )
        return steps

    if isinstance(given, Distribution):
        quantiles = given.quantiles(second, "delay")
        if clock.nearest_step(quantiles.least) < 1:
            raise NeurodeError(
                f"This distribution can give a delay that rounds to less than one step ({step}). "
                f"Bound it, as in Normal(mean, std, low={500 * clock.dt:g} * ms)."
            )
        return Drawn(lambda p: on_grid(quantiles.at(p)), key)
    seconds = np.array(clock.dt) if given is None else to_si(given, second, "delay")
    if np.any(seconds * clock.steps_per_second < 1 - SLACK):
        raise NeurodeError(
            f"A delay of {1000 * seconds.min():g} ms is shorter than one step ({step}). "
            "Use a longer delay or a smaller dt."
        )
    return on_grid(seconds)


def fitted(
    values: Values, name: str, count: int, shape: tuple[int, int], positions: Callable[[], Any]
) -> Values:
    """Check an array against `count` synapses. A matrix of `shape` is read at their `positions()`."""
    if isinstance(values, Drawn) or values.shape in ((), (count,)):
        return values
    if values.shape == shape:
        return np.asarray(values[positions()])
    raise NeurodeError(
        f"{name} needs one value, one for each of the {count:,} synapses, or a [source, target] matrix "
        f"of shape {shape}. It has shape {values.shape}."
    )


def drawn(values: Values, count: int) -> NDArray[Any]:
    return values.at(uniforms(values.key, np.arange(count))) if isinstance(values, Drawn) else values
