"""All that a population is and remembers, as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurode.errors import NeurodeError
from neurode.spiking.clock import Clock
from neurode.spiking.engine.drives import Drive, TimetableDrive
from neurode.spiking.equations.expression import Expression, evaluate, substitute
from neurode.spiking.equations.parser import draws_in
from neurode.spiking.model import NeuronModel
from neurode.support.randomness import derive_key
from neurode.units import everyday_unit


class Spikes(NamedTuple):
    """Sorted by step, then by neuron."""

    steps: NDArray[np.int64]
    neurons: NDArray[np.int32]

    def where(self, chosen: NDArray[Any] | slice) -> "Spikes":
        return Spikes(self.steps[chosen], self.neurons[chosen])


NO_SPIKES = Spikes(np.empty(0, np.int64), np.empty(0, np.int32))


@dataclass(eq=False)
class Group:
    """`values` has each variable and parameter: an array, or a single number that all neurons share."""

    name: str
    size: int
    model: NeuronModel
    key: int
    born: int  # the step at which it was made
    values: dict[str, NDArray[Any]] = field(default_factory=dict)
    drives: list[Drive] = field(default_factory=list)
    own_signals: dict[str, Drive] = field(default_factory=dict)  # the drives given as a parameter's value
    recent: Spikes = NO_SPIKES  # those that may still be on their way
    replay: Spikes | None = None  # given spikes, which take the place of the model's
    draws: int = 0  # how often random values have been asked for

    @property
    def driven(self) -> frozenset[str]:
        """The names that signals add to."""
        return frozenset(drive.variable for drive in self.drives if drive.is_signal)

    def new_key(self) -> int:
        self.draws += 1
        return derive_key(self.key, self.draws)

    def next_spike_step(self, now: int) -> int:
        """The first stamp that a new synapse carries. Only a new population may still fire at `now`."""
        return now if self.born == now else now + 1

    def scope(self, clock: Clock, neurons: NDArray[np.int64] | None = None) -> dict[str, Any]:
        """The value of each symbol that does not depend on time or chance."""
        values = self.values
        if neurons is not None:
            values = {name: value[neurons] if value.ndim else value for name, value in values.items()}
        index = np.arange(self.size) if neurons is None else neurons
        return {
            **values,
            "i": index.astype(np.float64),
            "N": np.float64(self.size),
            "dt": np.float64(clock.dt),
        }

    def check(self, clock: Clock) -> None:
        """Refuse parameters with which the model makes no sense."""
        model, scope = self.model, self.scope(clock)
        after_reset = substitute(model.threshold, model.reset)
        changing = {*model.slopes, *model.reset, *self.driven}
        if model.threshold.symbols & model.reset.keys() and after_reset.symbols.isdisjoint(changing):
            complaint = "the reset leaves the neuron at or above its threshold"
            self._refuse(after_reset, True, scope, complaint, "Lower the reset value or raise the threshold.")
        for extreme in (np.min, np.max) if self.driven else (np.min,):
            at_extreme = scope | self._driven_values(extreme)
            for condition, text, fix in model.requirements:
                self._refuse(condition, False, at_extreme, f"{text} fails", fix)

    def _driven_values(self, extreme: Any) -> dict[str, Any]:
        values = {name: np.broadcast_to(self.values[name], self.size).copy() for name in self.driven}
        for drive in self.drives:
            if isinstance(drive, TimetableDrive):
                values[drive.variable][drive.neurons] += extreme(drive.timetable.values, axis=0)
        return values

    def _refuse(
        self, test: Expression, bad: bool, scope: Mapping[str, Any], complaint: str, fix: str
    ) -> None:
        if draws_in(test.symbols) or "t" in test.symbols:
            return
        failing = np.flatnonzero(evaluate([test], scope)[0] == bad)
        if len(failing):
            units = self.model.units
            quantities = {
                x: np.broadcast_to(scope[x], self.size)[failing[0]] * units[x]
                for x in test.symbols & units.keys()
            }
            shown = "".join(
                f", {x} = {q.to(everyday_unit(q.units)):g~C}".rstrip() for x, q in sorted(quantities.items())
            )
            raise NeurodeError(
                f"In population {self.name!r}, {complaint} (neuron {failing[0]}{shown}). {fix}"
            )
