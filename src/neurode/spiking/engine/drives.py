"""Input from outside the network, in SI numbers, and the kernels that add it at each step."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neurode.errors import NeurodeError
from neurode.spiking.clock import Clock
from neurode.spiking.distributions import standard_normal
from neurode.spiking.engine import poisson
from neurode.spiking.engine.search import count_up_to
from neurode.spiking.engine.share import Share
from neurode.spiking.inputs import Constant, Noise, PoissonInput, Signal, Timetable
from neurode.support.native import Call, kernel
from neurode.support.native.elementary import normal_quantile
from neurode.support.randomness import bits, uniform, uniforms
from neurode.units import Hz, Unit, scalar_to_si, second, to_si


@dataclass(eq=False)
class Drive(ABC):
    variable: str
    neurons: NDArray[np.int64]  # ascending
    is_signal: ClassVar[bool] = True  # it holds for a step, whereas a spike's weight stays

    @abstractmethod
    def call(self, share: Share, target: NDArray[Any]) -> Call:
        """Adds this step's input to a share of `target`."""


@dataclass(eq=False)
class TimetableDrive(Drive):
    timetable: Timetable

    def call(self, share: Share, target: NDArray[Any]) -> Call:
        part, (steps, values) = share.part_of(self.neurons), self.timetable
        return _add_timetabled.bind(
            0, self.neurons, part.start, part.stop, steps, values, len(values), values.shape[1], target
        )


@dataclass(eq=False)
class NoiseDrive(Drive):
    mean: NDArray[np.float64]
    std: NDArray[np.float64]
    decay: float
    key: int
    state: NDArray[np.float64]  # standard normal

    def call(self, share: Share, target: NDArray[Any]) -> Call:
        part = share.part_of(self.neurons)
        process = self.mean, self.std, self.decay, self.key, self.state
        return _add_noise.bind(0, self.neurons, part.start, part.stop, *process, target)


@dataclass(eq=False)
class PoissonDrive(Drive):
    means: Timetable  # spikes per step
    weight: float
    key: int
    is_signal: ClassVar[bool] = False

    def call(self, share: Share, target: NDArray[Any]) -> Call:
        part = share.part_of(self.neurons)
        return poisson.bind(self.neurons, part, self.means, self.weight, self.key, target)


def make_drive(
    given: Signal | Noise | PoissonInput,
    variable: str,
    unit: Unit,
    neurons: NDArray[np.int64],
    clock: Clock,
    key: int,
) -> Drive:
    """Check and convert what the user gave, whose arrays follow the order of `neurons`."""
    order = np.argsort(neurons)

    def timetable_of(signal: Signal, unit: Unit, name: str) -> Timetable:
        steps, values = signal.timetable(clock, len(neurons), unit, name)
        return Timetable(steps, values if values.shape[1] == 1 else np.ascontiguousarray(values[:, order]))

    def for_each(value: object, name: str) -> NDArray[np.float64]:
        if (array := to_si(value, unit, name)).shape not in ((), neurons.shape):
            raise NeurodeError(f"{name} needs one value, or one for each of the {len(neurons):,} neurons.")
        return np.broadcast_to(array, neurons.shape)[order]

    if isinstance(given, Signal):
        return TimetableDrive(variable, neurons[order], timetable_of(given, unit, variable))
    if isinstance(given, Noise):
        mean, std = for_each(given.mean, "mean"), for_each(given.std, "std")
        tau = scalar_to_si(given.tau, second, "tau")
        if tau < 0 or np.any(std < 0):
            raise NeurodeError("The std and tau of Noise cannot be negative.")
        start = standard_normal(uniforms(key, np.arange(len(neurons))))
        decay = math.exp(-clock.dt / tau) if tau else 0.0
        return NoiseDrive(variable, neurons[order], mean, std, decay, key, start)
    rate = given.rate if isinstance(given.rate, Signal) else Constant(given.rate)
    steps, rates = timetable_of(rate, Hz, "rate")
    if rates.min() < 0 or rates.max() * clock.dt > poisson.LARGEST_MEAN:
        raise NeurodeError(
            f"The rate of PoissonInput must lie between 0 and {poisson.LARGEST_MEAN / clock.dt:g} Hz."
        )
    weight = scalar_to_si(given.weight, unit, "weight")
    return PoissonDrive(variable, neurons[order], Timetable(steps, rates * clock.dt), weight, key)


@kernel
def _add_timetabled(
    step: int,
    neurons: NDArray[np.int64],
    start: int,
    stop: int,
    changes: NDArray[np.int64],
    values: NDArray[np.float64],
    rows: int,
    columns: int,
    target: NDArray[Any],
) -> None:
    row = (count_up_to(changes, 0, rows, step - 1) - 1) * columns
    for k in range(start, stop):
        target[neurons[k]] += values[row + k * (columns > 1)]


@kernel
def _add_noise(
    step: int,
    neurons: NDArray[np.int64],
    start: int,
    stop: int,
    mean: NDArray[np.float64],
    std: NDArray[np.float64],
    decay: float,
    key: int,
    state: NDArray[np.float64],
    target: NDArray[Any],
) -> None:
    step_key, spread = bits(key, step), math.sqrt(1 - decay * decay)
    for k in range(start, stop):
        state[k] = decay * state[k] + spread * normal_quantile(uniform(step_key, k))
    for k in range(start, stop):
        target[neurons[k]] += mean[k] + std[k] * state[k]
