"""The synapses that one call of `Network.connect` made, as users handle them."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurode.connectivity import Rule
from neurode.errors import NeurodeError
from neurode.spiking.connecting import Sides
from neurode.spiking.distributions import draws_for
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.pieces import assembled
from neurode.spiking.engine.plan import Plan
from neurode.spiking.engine.recording import SynapseLog
from neurode.spiking.engine.rewiring import Listed, listed, newborn, rewire
from neurode.spiking.equations.expression import Expression, choose, evaluate, fold, number
from neurode.spiking.equations.operations import COMPARISONS
from neurode.spiking.equations.parser import Parser, draws_in
from neurode.spiking.handle import Handle, require_kept
from neurode.spiking.plasticity import Plasticity
from neurode.spiking.synapse_values import drawn, fitted, read_delays, read_values
from neurode.support.arguments import one_of
from neurode.support.sorting import first_occurrences
from neurode.units import Quantity, Unit, dimensionless, registry, second

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Projection(Handle):
    """Synapses from one population to another.

    Arrays have a value for each: in the order of `Pairs` or `FromMatrix`, or else by source, then target.
    `sources` and `targets` give the synapses' ends in that order, as ids in their populations.
    """

    _attributes = ("name", "source", "target", "learning")

    def __init__(self, name: str, sides: Sides, pathway: Pathway, unit: Unit) -> None:
        self.name, self.source, self.target = name, sides.source, sides.target
        self._simulation = sides.source._simulation
        self._sides, self._pathway, self._unit = sides, pathway, unit

    def __len__(self) -> int:
        return self._pathway.synapses.total

    def __repr__(self) -> str:
        kind = "plastic synapses" if self._pathway.learning else "synapses"
        ends = f"from {self.source.name!r} to {self.target.name!r}"
        return f"Projection {self.name!r}: {len(self):,} {kind} {ends}"

    @property
    def sources(self) -> NDArray[np.int64]:
        return self._listed("sources", self._pathway.synapses.sources() + self._pathway.first_source)

    @property
    def targets(self) -> NDArray[np.int64]:
        targets = self._listed("targets", self._pathway.synapses.targets)
        return targets.astype(np.int64) + self._pathway.first_target

    @property
    def learning(self) -> bool:
        """Set it to False to freeze the weights. Traces and short-term plasticity go on."""
        return bool(self._pathway.learning and self._pathway.learning.active)

    @learning.setter
    def learning(self, active: bool) -> None:
        if not self._pathway.learning:
            raise NeurodeError(f"{self.name!r} has no rule to learn by. Pass plasticity=... to connect.")
        plan = self._editing()
        self._pathway.learning.set_active(bool(active), self._pathway.synapses, plan.step)

    def get(self, name: str) -> Quantity:
        """The "weight" or "delay" of each synapse, or a variable or parameter of its plasticity rule."""
        self._require_kept()
        stored_as, unit = self._stored_as(name, "delay")
        plan, synapses = self._simulation.settled(), self._pathway.synapses
        if name == "delay":
            values = plan.clock.seconds(synapses.delays())
        else:
            values = self._pathway.read(stored_as, plan.step)
        return registry.Quantity(self._listed(name, values), unit)

    def set(self, **values: Any) -> None:
        """Set what `get` reads, as `Network.connect` takes it. Spikes on their way keep their delays."""
        pathway, plan = self._pathway, self._editing()
        arrays = dict(self._read(name, value) for name, value in values.items())
        delays = arrays.pop("delay", None)
        first_step = pathway.source.next_spike_step(plan.step)
        has_run = first_step > pathway.first_step
        if delays is not None and pathway.learning and has_run:
            raise NeurodeError(
                "The delays of plastic synapses are fixed once they have run. Prune and grow them."
            )
        self._write(arrays)
        if delays is not None:
            if has_run:
                fading = replace(pathway, synapses=replace(pathway.synapses), last_step=first_step - 1)
                plan.pathways.insert(plan.pathways.index(pathway), fading)
                pathway.first_step = first_step
            self._rewire(lambda old: old._replace(delays=np.broadcast_to(delays, len(self))))

    def matrix(self) -> "csr_array":
        """The weights in SI units, [source, target] within the connected slices. Repeats are summed."""
        from scipy.sparse import csr_array

        return csr_array((self.get("weight").magnitude, self._positions()), shape=self._sides.shape)

    def prune(self, condition: str | ArrayLike) -> int:
        """Drop the synapses that meet `condition`, and return how many. The rest keep order and state.

        It is a mask, or a formula such as "weight < 0.1*mV" over what `get` reads, `source` and `target`.
        """
        dropped = np.asarray(self._where(condition) if isinstance(condition, str) else condition)
        if dropped.dtype != bool or dropped.shape != (len(self),):
            raise NeurodeError(
                f"prune needs a formula, or True or False for each of the {len(self):,} synapses, "
                "such as projection.get('weight') < 0.1 * mV."
            )
        plan = self._editing()
        plan.ranks.agree(dropped, "the synapses to prune")
        self._rewire(lambda old: old.where(~dropped))
        new_places = np.append(np.where(dropped, -1, np.cumsum(~dropped) - 1), -1)
        for log in plan.logs:
            if isinstance(log, SynapseLog) and log.pathway is self._pathway:
                log.places = new_places[log.places]
        return int(dropped.sum())

    def grow(self, rule: Rule, *, weight: Any = None, delay: Any = None, allow_repeats: bool = False) -> int:
        """Add synapses by a rule, after the others, and return how many. Connected pairs are left out.

        The delay defaults to the projection's shortest. New synapses share their neurons' traces.
        """
        pathway, plan = self._pathway, self._editing()
        shortest, longest = pathway.synapses.delay_range
        delay = plan.clock.seconds(shortest) * second if delay is None else delay
        key, before = pathway.new_key(), len(self)
        wiring, weights, delays = self._sides.draw(
            rule, self._unit, weight, delay, key, is_plastic=True, whole=True
        )
        ends = (*wiring.pairs(), drawn(delays, len(wiring)))

        def grown(old: Listed) -> Listed:
            both = old.followed_by(newborn(pathway, ends, drawn(weights, len(wiring)), plan.step))
            if allow_repeats:
                return both
            kept = first_occurrences(both.sources * self._sides.span[1] + both.targets)
            kept[:before] = True
            return both.where(kept)

        # A longer delay must not bring back spikes that every synapse has delivered already.
        pathway.first_step = max(pathway.first_step, plan.step + 1 - longest)
        self._rewire(grown)
        return len(self) - before

    def _require_kept(self) -> None:
        require_kept(self._simulation.plan.pathways, self._pathway, self.name)

    def _editing(self) -> Plan:
        self._require_kept()
        self._simulation.plan.ranks.meet(f"changing {self.name!r}")
        return self._simulation.editing()

    def _listed(self, name: str, stored: NDArray[Any]) -> NDArray[Any]:
        self._simulation.plan.ranks.meet(f"reading the {name} of {self.name!r}")
        return self._pathway.synapses.in_listed_order(stored)

    def _start_learning(self, rule: Plasticity) -> None:
        learning, pathway = self._pathway.learning, self._pathway
        assert learning
        zeros = {name: np.zeros(()) for name in learning.scopes if name not in {"w", *learning.model.decays}}
        given = dict(self._read(name, value) for name, value in (rule.parameters | rule.initial).items())
        weights = pathway.synapses.weights
        pathway.synapses.weights = np.zeros(len(pathway.synapses), weights.dtype)
        self._write(zeros | given, weights.reshape(()) if len(weights) == 1 else weights)
        learning.initial = {name: float(values.mean()) for name, values in given.items() if values.size}

    def _stored_as(self, name: str, *extra: str) -> tuple[str, Unit]:
        """The engine's name for a property, and its unit."""
        units = self._units()
        one_of(name, [x for x in units if x != "delay" or x in extra], f"property of {self.name!r} called")
        return "w" if name == "weight" else name, units[name]

    def _units(self) -> dict[str, Unit]:
        model = self._pathway.learning and self._pathway.learning.model
        own = {name: model.units[name] for name in model.settable} if model else {}
        return own | {"weight": self._unit, "w": self._unit, "delay": second}

    def _read(self, name: str, given: Any) -> tuple[str, NDArray[Any]]:
        stored_as, unit = self._stored_as(name, "delay")
        clock, key = self._simulation.plan.clock, self._pathway.new_key()
        values = read_delays(given, clock, key) if name == "delay" else read_values(given, unit, name, key)
        values = fitted(values, name, len(self), self._sides.shape, self._positions)
        return stored_as, drawn(values, len(self))

    def _write(self, arrays: dict[str, NDArray[Any]], stored_weights: NDArray[Any] | None = None) -> None:
        pathway, synapses = self._pathway, self._pathway.synapses
        arrays = dict(sorted(arrays.items()))
        synapses.ranks.agree(arrays, f"the values of {self.name!r}")
        stored = {
            name: synapses.in_storage_order(array) if array.ndim else array for name, array in arrays.items()
        }
        if stored_weights is not None:
            stored["w"] = stored_weights
        if pathway.learning:
            pathway.learning.write(stored, synapses, self._simulation.plan.step)
        elif stored:
            synapses.weights = np.atleast_1d(stored["w"]).astype(synapses.weights.dtype)

    def _where(self, condition: str) -> NDArray[np.bool_]:
        ends = {"source": lambda: self.sources, "target": lambda: self.targets}
        parser = Parser(dict.fromkeys(ends, dimensionless) | self._units(), {})
        rounding = 4 * float(np.finfo(self._simulation.plan.precision).eps)
        formula = _forgiving(parser.condition(condition, "the condition"), rounding, exact=ends.keys())
        draws = draws_for(draws_in(formula.symbols), self._pathway.new_key(), np.arange(len(self)))
        scope: dict[str, Any] = dict(draws)
        for name in sorted(formula.symbols - draws.keys()):
            scope[name] = ends[name]() if name in ends else self.get(name).magnitude
        return np.broadcast_to(evaluate([formula], scope)[0], len(self))

    def _rewire(self, change: Callable[[Listed], Listed]) -> None:
        pathway, plan, threads = self._pathway, self._simulation.plan, self._simulation.build_threads
        with assembled(pathway, plan):
            rewire(pathway, change(listed(pathway)), self._sides.span, plan.step, threads)

    def _positions(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return self._sides.positions(self.sources, self.targets)


def _forgiving(condition: Expression, rounding: float, exact: Collection[str]) -> Expression:
    """Sides that differ only by `rounding` compare as equal, as do a weight and the bound that it hit."""

    def rewrite(part: Expression, operands: list[Expression]) -> Expression:
        if part.operation in COMPARISONS and part.symbols.isdisjoint(exact):
            left, right = operands
            is_close = Expression(
                "<", Expression("abs", left - right), number(rounding) * Expression("abs", left)
            )
            operands = [choose(is_close, right, left), right]
        return part.with_operands(operands)

    return fold([condition], rewrite)[0]
