"""From the arguments of `Network.connect` to a pathway."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurode.connectivity import Ends, Rule, Wiring
from neurode.errors import NeurodeError
from neurode.spiking.engine.learning import Learning, Modulator
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.pieces import keep_own
from neurode.spiking.engine.share import part_within
from neurode.spiking.engine.synapses import Drawn, Synapses, Values, is_array, is_uniform
from neurode.spiking.inputs import unit_of_given
from neurode.spiking.plasticity import Plasticity
from neurode.spiking.population import Population
from neurode.spiking.synapse_model import SynapseModel
from neurode.spiking.synapse_values import fitted, read_delays, read_values
from neurode.support.arguments import expect, one_of
from neurode.support.randomness import derive_key
from neurode.units import Unit

_BYTES_PER_PLASTIC_SYNAPSE = 40  # at the peak, while its index by target is made


class Sides:
    """The two slices that a projection joins. Its synapses count from the lowest id of each."""

    def __init__(self, source: Population, target: Population) -> None:
        self.source, self.target = source, target
        self.shape = len(source), len(target)
        self.first = int(source.ids.min()), int(target.ids.min())
        self.span = int(np.ptp(source.ids)) + 1, int(np.ptp(target.ids)) + 1

    def draw(
        self, rule: Rule, unit: Unit, weight: Any, delay: Any, key: int, is_plastic: bool, *, whole: bool
    ) -> tuple[Wiring, Values, Values]:
        """The connections, with weights and delays in steps. Unless `whole`, other ranks' may be missing."""
        expect(rule, Rule, "The rule", "a rule such as FixedProbability(0.1) or FromMatrix(matrix)")
        source, target, simulation = self.source, self.target, self.source._simulation
        weights = read_values(weight, unit, "weight", derive_key(key, "weight"))
        delays = read_delays(delay, simulation.plan.clock, derive_key(key, "delay"))
        extra = np.dtype(simulation.plan.precision).itemsize * (not is_uniform(weights))
        extra += (not is_uniform(delays)) + _BYTES_PER_PLASTIC_SYNAPSE * is_plastic
        twins = _positions(source)[target.ids] if source._group is target._group else np.full(len(target), -1)
        joined = [(side.name, side.ids) for side in (source, target)]
        simulation.plan.ranks.agree((joined, rule, weight, delay), "a connection")
        is_in_order = all(np.all(np.diff(side.ids) > 0) for side in (source, target))
        wanted = slice(None)
        if not whole and is_in_order and not (is_array(weights) or is_array(delays)):
            wanted = part_within(target.ids, simulation.plan.own(target._group))
        ends = Ends(*self.shape, twins, wanted)
        wiring = rule.wire(ends, key, threads=simulation.build_threads, extra_bytes=extra)
        weights = fitted(weights, "weight", len(wiring), self.shape, wiring.pairs)
        delays = fitted(delays, "delay", len(wiring), self.shape, wiring.pairs)
        if np.any(np.diff(source.ids) != 1) or np.any(np.diff(target.ids) != 1):
            sources, targets = wiring.pairs()
            wiring = Wiring.from_pairs(
                source.ids[sources] - self.first[0], target.ids[targets] - self.first[1], self.span
            )
        return wiring, weights, delays

    def positions(
        self, sources: NDArray[np.int64], targets: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where ids of the populations stand in the slices."""
        return _positions(self.source)[sources], _positions(self.target)[targets]


def make_pathway(
    sides: Sides, rule: Rule, to: str, weight: Any, delay: Any, is_plastic: bool, key: int
) -> tuple[Pathway, Unit]:
    """A pathway that does not learn yet, and the unit of its weights."""
    source, target, simulation = sides.source._group, sides.target._group, sides.source._simulation
    variable = None if is_plastic and not target.model.variables else sides.target._entrance(to, weight)
    unit = target.model.units[variable] if variable else unit_of_given(weight)
    wiring, weights, delays = sides.draw(rule, unit, weight, delay, key, is_plastic, whole=False)
    synapses = Synapses.build(wiring, weights, delays, simulation.plan.precision, simulation.build_threads)
    first_step = source.next_spike_step(simulation.plan.step)
    pathway = Pathway(source, target, variable, *sides.first, synapses, key, first_step)
    keep_own(pathway, simulation.plan)
    return pathway, unit


def make_learning(
    sides: Sides, rule: Plasticity, modulating: Population | None, unit: Unit, to: str
) -> Learning:
    """Learning whose variables and parameters are all still to be written."""
    plan = sides.source._simulation.plan
    units = {name: unit_of_given(value) for name, value in rule.parameters.items()} | rule.parameter_units
    units = {name: unit if isinstance(known, str) else known for name, known in units.items()}
    model = SynapseModel(rule.equations, rule.statements, units, unit, to)
    for condition, fix in rule.requirements.items():
        model.require(condition, fix)
    variables = [name for name in model.definitions if name in model.settable and name != "w"]
    for name in rule.initial:
        one_of(name, variables, "variable of the rule called")
    modulator = None
    if modulating:
        delay = read_delays(rule.modulator_delay, plan.clock, key=0)
        if isinstance(delay, Drawn) or delay.ndim:
            raise NeurodeError("modulator_delay must be one time, such as 1 * ms.")
        group = modulating._group
        modulator = Modulator(group, modulating.ids, int(delay), group.next_spike_step(plan.step))
    return Learning(model, plan.clock, plan.precision, sides.span[1], modulator, model.scopes(individual=()))


def _positions(population: Population) -> NDArray[np.int64]:
    """For each id of the whole population, its position in this slice, or -1."""
    positions = np.full(population._group.size, -1)
    positions[population.ids] = np.arange(len(population))
    return positions
