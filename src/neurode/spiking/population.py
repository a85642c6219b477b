"""Populations and their slices, as users handle them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurode.errors import NeurodeError, UnitError, suggest
from neurode.spiking.distributions import Distribution, draws_for
from neurode.spiking.engine.drives import Drive, make_drive
from neurode.spiking.engine.group import Group, Spikes
from neurode.spiking.engine.simulation import Simulation
from neurode.spiking.equations.expression import Expression, evaluate
from neurode.spiking.equations.parser import draws_in
from neurode.spiking.handle import Handle, require_kept
from neurode.spiking.inputs import Noise, PoissonInput, Signal, unit_of_given
from neurode.spiking.model import NeuronModel
from neurode.spiking.spike_times import SpikeTimes
from neurode.spiking.synapse_values import is_negative
from neurode.support.arguments import expect, indices, one_of
from neurode.support.randomness import uniforms
from neurode.support.sorting import first_occurrences
from neurode.units import Quantity, describe, everyday_unit, registry, siemens, to_si


class Population(Handle):
    """Neurons of one model, or some of them: `cells[:100]`, `cells[[3, 5]]` or `cells[mask]`."""

    _attributes = ("ids",)

    def __init__(self, simulation: Simulation, group: Group, ids: NDArray[np.int64]) -> None:
        self._simulation = simulation
        self._group = group
        self.ids = ids
        """The neurons' indices in the whole population."""
        ids.flags.writeable = False

    @property
    def name(self) -> str:
        return self._group.name

    @property
    def model(self) -> NeuronModel:
        return self._group.model

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        some = "" if self._is_whole else f"{len(self):,} of "
        kind = self.model.kind if self._group.replay is None else "SpikeTimes"
        return f"Population {self.name!r}: {some}{self._group.size:,} neurons ({kind})"

    def __iter__(self) -> Any:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, which: Any) -> "Population":
        size, place = len(self), f"The selection from {self.name!r}"
        select = _checked_slice if isinstance(which, slice) else _checked_positions
        chosen = self.ids[select(which, size, place)]
        if not len(chosen):
            raise NeurodeError(f"{place} is empty. Choose at least one of its {size:,} neurons.")
        return Population(self._simulation, self._group, np.ascontiguousarray(chosen))

    def get(self, name: str) -> Quantity:
        """A variable, parameter or sub-expression, with one value for each neuron."""
        self._require_kept()
        values = self._evaluate(self._formula(name), key=0)
        return registry.Quantity(np.array(np.broadcast_to(values, len(self))), self.model.units[name])

    def set(self, **values: Any) -> None:
        """Set variables and parameters, in the order given.

        Each takes a quantity, an array of them, a distribution, or a formula such as
        "v_rest + 5*mV * rand()". A parameter also takes a signal.
        """
        self._require_kept()
        self._assign_all(values)

    def replay(self, spikes: SpikeTimes) -> None:
        """Give a population of `SpikeTimes` these spikes in place of all that come after the present step."""
        self._require_kept()
        expect(spikes, SpikeTimes, "This argument", "SpikeTimes(neurons, times)")
        group, plan = self._group, self._simulation.editing()
        if (old := group.replay) is None or not np.array_equal(self.ids, np.arange(group.size)):
            raise NeurodeError(f"replay needs a whole population made from SpikeTimes, not {self}.")
        steps, neurons = spikes.on_grid(plan.clock, group.size, plan.step, includes_now=False)
        delays = [d for each in plan.pathways for source, d in each.delays_from() if source is group]
        on_their_way = old.where((old.steps >= plan.step - max(delays, default=0)) & (old.steps <= plan.step))
        group.replay = Spikes(np.append(on_their_way.steps, steps), np.append(on_their_way.neurons, neurons))

    @property
    def _is_whole(self) -> bool:
        return len(self) == self._group.size

    def _require_kept(self) -> None:
        require_kept(self._simulation.plan.groups, self._group, self.name)

    def _assign_all(self, values: dict[str, Any]) -> None:
        group = self._group
        before = {name: group.values[name].copy() for name in values if name in group.values}
        try:
            for name, value in values.items():
                self._assign(name, value)
        except NeurodeError:  # all or nothing
            for name, old in before.items():
                self._store(name, old, slice(None))
            raise
        for name, value in values.items():
            self._replace_signal(name, value)

    def _assign(self, name: str, value: Any) -> None:
        group, model = self._group, self.model
        if name in model.subexpressions:
            raise NeurodeError(f"{name!r} is computed from other values, so it cannot be set. Set those.")
        unit = model.units[one_of(name, model.units, f"variable or parameter of {self.name!r} called")]
        is_signal = isinstance(value, Signal | Noise)
        if not self._is_whole and (is_signal or name in group.own_signals):
            raise NeurodeError(
                f"A signal as the value of {name!r} holds for the whole population. For a part, drive it."
            )
        if is_signal:
            self._new_drive(value, name, key=0)  # only to check it
            array = np.zeros(())
        elif isinstance(value, Distribution):
            array = value.quantiles(unit, name).at(uniforms(self._group.new_key(), self.ids))
        elif isinstance(value, str):
            formula = model.parser.formula(value, unit, f"the value of {name},")
            given = self._evaluate(formula, self._group.new_key() if draws_in(formula.symbols) else 0)
            array = to_si(registry.Quantity(given, unit), unit, name)
        else:
            array = to_si(value, unit, name)
        if array.shape not in ((), (1,), self.ids.shape):
            raise NeurodeError(
                f"{name} needs one value, or one for each of {len(self):,} neurons, not shape {array.shape}."
            )
        self._store(name, array, slice(None) if self._is_whole and not array.ndim else self.ids)

    def _store(self, name: str, array: NDArray[Any], where: slice | NDArray[np.int64]) -> None:
        group = self._group
        if name not in self._simulation.plan.state_of(group):
            self._simulation.parameters_changed(group)
            if isinstance(where, slice):
                group.values[name] = np.array(array)
                return
        if not group.values[name].ndim:
            group.values[name] = np.full(group.size, group.values[name])
        group.values[name][where] = array

    def _replace_signal(self, name: str, value: Any) -> None:
        group = self._group
        if name in group.own_signals:
            self._simulation.editing()
            group.drives.remove(group.own_signals.pop(name))
        if isinstance(value, Signal | Noise):
            self._drive(value, name)
            group.own_signals[name] = group.drives[-1]

    def _drive(self, given: Signal | Noise | PoissonInput, to: str) -> None:
        drive = self._new_drive(given, to, self._group.new_key())
        self._simulation.editing()
        self._simulation.parameters_changed(self._group)
        self._group.drives.append(drive)

    def _new_drive(self, given: Signal | Noise | PoissonInput, to: str, key: int) -> Drive:
        model = self.model
        if isinstance(given, PoissonInput):
            to = self._entrance(to, given.weight)
        else:
            constants = [name for name in model.settable if name not in {*model.slopes, *model.reset}]
            if to not in constants:
                raise NeurodeError(
                    f"A signal adds to a parameter, such as a current, and {to!r} is none. "
                    + suggest(to, constants)
                )
        return make_drive(given, to, model.units[to], self.ids, self._simulation.plan.clock, key)

    def _entrance(self, to: str, weight: Any) -> str:
        """The variable that spikes sent to the name `to` are added to."""
        model = self.model
        if not model.variables:
            raise NeurodeError(
                f"{self.name!r} only sends spikes, so it cannot be a target. Swap source and target?"
            )
        one_of(to, model.variables, f"variable of {self.name!r} called")
        unit = unit_of_given(weight)
        if unit.dimensionality and unit.dimensionality != model.units[to].dimensionality:
            fitting = [x for x in model.variables if model.units[x].dimensionality == unit.dimensionality]
            fix = f"send it to={fitting[0]!r}" if fitting else "give the model a synapse of that kind"
            raise UnitError(
                f"The weight is {describe(unit)}, but it is added to {to!r}, {describe(model.units[to])}. "
                f"Give it in {everyday_unit(model.units[to]):~C}, or {fix}."
            )
        if to in model.inputs and model.units[to] == siemens and is_negative(weight, siemens):
            raise NeurodeError(
                f"A conductance is never negative, but a weight sent to {to!r} is. Make it positive: "
                "the receptor's reversal potential decides whether it inhibits."
            )
        return model.inputs.get(to, to)

    def _formula(self, name: str) -> Expression:
        one_of(name, self.model.units, f"variable or parameter of {self.name!r} called")
        formula = self.model.formula(name)
        if draws_in(formula.symbols):
            raise NeurodeError(f"{name!r} holds random draws, which are not kept. Read a variable instead.")
        return formula

    def _evaluate(self, formula: Expression, key: int) -> NDArray[Any]:
        plan = self._simulation.plan
        scope = self._group.scope(plan.clock, self.ids) | {"t": np.float64(plan.clock.seconds(plan.step))}
        scope |= draws_for(draws_in(formula.symbols), key, self.ids)
        return np.asarray(evaluate([formula], scope)[0])


def _checked_slice(which: slice, size: int, place: str) -> slice:
    for number, limit in ((which.start, size), (which.stop, size), (which.step, np.inf)):
        if number is not None and (not isinstance(number, int | np.integer) or abs(int(number)) > limit):
            raise NeurodeError(
                f"{place} has {number!r}, which is out of range: use whole numbers up to {size}."
            )
    return slice(0) if which.step == 0 else which


def _checked_positions(which: Any, size: int, place: str) -> NDArray[Any]:
    """A mask, or indices that may count from the end."""
    try:
        array = np.asarray(which)
    except ValueError:  # it is ragged, which `indices` reports
        return indices(which, place, size)
    if array.dtype == bool:
        if array.shape != (size,):
            raise NeurodeError(f"{place} is a mask of {array.size:,} values for {size:,} neurons.")
        return array
    if array.dtype.kind == "i":
        array = np.where((array < 0) & (array >= -size), array.astype(np.int64) + size, array)
    positions = indices(array, place, size)
    if not first_occurrences(positions).all():
        raise NeurodeError(f"{place} names a neuron twice. To connect one twice, use Pairs.")
    return positions
