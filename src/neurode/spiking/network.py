"""The network: where populations, connections, input and recorders are made, and run."""

from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from neurode.connectivity import Rule
from neurode.errors import NeurodeError
from neurode.spiking import loading, saving
from neurode.spiking.checkpoints import checkpoints
from neurode.spiking.clock import Clock
from neurode.spiking.connecting import Sides, make_learning, make_pathway
from neurode.spiking.engine.group import Group, Spikes
from neurode.spiking.engine.plan import Plan
from neurode.spiking.engine.simulation import Simulation
from neurode.spiking.equations.expression import COUNTDOWN
from neurode.spiking.inputs import Noise, PoissonInput, Signal
from neurode.spiking.model import NeuronModel
from neurode.spiking.plasticity import Plasticity
from neurode.spiking.population import Population
from neurode.spiking.projection import Projection
from neurode.spiking.recorders import Recorder, SpikeRecorder, StateRecorder
from neurode.spiking.snapshot import Snapshot
from neurode.spiking.spike_times import SpikeTimes
from neurode.spiking.stimulus import Stimulus
from neurode.support.arguments import expect, one_of, thread_count, whole_number
from neurode.support.memory import require_memory
from neurode.support.randomness import choose_seed
from neurode.support.ranks import ALONE, world
from neurode.support.storage import PathLike
from neurode.units import Quantity, minute, ms, registry, scalar_to_si, second

_LARGEST_POPULATION = 2**31 - 1
Part = TypeVar("Part", bound=Population | Projection | Recorder)


class Network:
    """A spiking network that advances in steps of `dt`.

    Args:
        dt: the time step.
        seed: fixes everything random. With none, `seed` tells which was drawn.
        threads: by default, as many as prove fastest while it runs. Results never depend on it.
        precision: "float64" or "float32", for state and weights.
        distributed: under `mpiexec`, all ranks share this network. With False, each has one of its own.
    """

    def __init__(
        self,
        dt: Quantity = 0.1 * ms,
        *,
        seed: int | None = None,
        threads: int | None = None,
        precision: str = "float64",
        distributed: bool = True,
    ) -> None:
        if (seconds := scalar_to_si(dt, second, "dt")) <= 0:
            raise NeurodeError(f"dt must be positive, not {dt}. A usual one is 0.1 * ms.")
        threads = thread_count(threads)
        ranks = world() if distributed else ALONE
        ranks.agree((seconds, seed, precision), "seed, dt or precision")
        plan = Plan(Clock(seconds), one_of(precision, ("float64", "float32"), "precision"), ranks)
        self._simulation = Simulation(
            plan, ranks.once(lambda: choose_seed(seed), "making a network"), threads
        )
        self.notes: dict[str, Any] = {}
        """Anything that JSON can hold, saved with the network."""
        self._parts: dict[str, Any] = {}
        self._projection_count = 0
        self._numbers: dict[str, int] = {}  # for each kind of name, all lower ones are taken
        self._owed = 0.0  # seconds asked for that did not make a whole step

    @property
    def dt(self) -> Quantity:
        return registry.Quantity(self._plan.clock.dt, second)

    @property
    def time(self) -> Quantity:
        """How much has been simulated."""
        return registry.Quantity(self._plan.clock.seconds(self._plan.step), second)

    @property
    def precision(self) -> str:
        return self._plan.precision

    @property
    def seed(self) -> int:
        return self._simulation.seed

    @property
    def threads_used(self) -> int:
        """The number of threads that ran most steps so far."""
        return self._simulation.threads_used

    @property
    def ranks(self) -> int:
        """How many MPI processes share the network."""
        return self._plan.ranks.count

    @property
    def rank(self) -> int:
        """Which of them this is, from 0."""
        return self._plan.ranks.index

    @property
    def populations(self) -> list[Population]:
        return [part for part in self._parts.values() if isinstance(part, Population)]

    @property
    def projections(self) -> list[Projection]:
        return [part for part in self._parts.values() if isinstance(part, Projection)]

    @property
    def recorders(self) -> list[Recorder]:
        return [part for part in self._parts.values() if isinstance(part, Recorder)]

    def __getitem__(self, name: str) -> Any:
        """A population, projection or recorder by its name."""
        return self._parts[one_of(name, self._parts, "part of the network called")]

    def __contains__(self, name: str) -> bool:
        return name in self._parts

    def __repr__(self) -> str:
        head = f"Network at {self.time.m_as(second):g} s (dt {self.dt.m_as(ms):g} ms, seed {self.seed})"
        return "\n  ".join([head, *map(repr, self._parts.values())])

    def population(
        self, size: int, model: NeuronModel | SpikeTimes, *, name: str | None = None
    ) -> Population:
        """Add `size` neurons."""
        plan, name = self._plan, self._new_name(name, "population")
        expect(model, NeuronModel | SpikeTimes, "The model", "a neuron model such as LIF(), or SpikeTimes")
        size = whole_number(size, "The size of a population", at_least=1)
        equations = model if isinstance(model, NeuronModel) else NeuronModel("")
        require_memory(size * (64 + 16 * len(equations.variables)), f"{size:,} neurons", "Use fewer.")
        whole_number(size, "The size of a population", at_least=1, at_most=_LARGEST_POPULATION)

        group = Group(name, size, equations, self._simulation.key("population", len(plan.groups)), plan.step)
        group.values = {x: np.zeros(()) for x in (*equations.settable, COUNTDOWN)}
        if isinstance(model, SpikeTimes):
            group.replay = Spikes(*model.on_grid(plan.clock, size, plan.step))
        population = Population(self._simulation, group, np.arange(size))
        self._simulation.editing()
        population._assign_all(equations.parameters | equations.initial)
        group.check(plan.clock)
        plan.groups.append(group)
        return self._add(population)

    def connect(
        self,
        source: Population,
        target: Population,
        rule: Rule,
        *,
        weight: Any = None,
        to: str = "v",
        delay: Any = None,
        plasticity: Plasticity | None = None,
        name: str | None = None,
    ) -> Projection:
        """Let each spike of a source add `weight` to the variable `to` of its targets, `delay` later.

        Weights and delays are each one quantity, an array with one for each synapse, a [source, target]
        matrix, or a distribution. Delays round to the nearest step; the default and the least is dt.
        """
        expect(plasticity, Plasticity | None, "plasticity", "a rule such as STDP(...)")
        name, sides = self._new_name(name, "projection"), Sides(self._own(source), self._own(target))
        key = self._simulation.key("projection", self._projection_count)
        pathway, unit = make_pathway(sides, rule, to, weight, delay, plasticity is not None, key)
        projection = Projection(name, sides, pathway, unit)
        if plasticity:
            pathway.learning = make_learning(sides, plasticity, self._modulating(plasticity), unit, to)
            projection._start_learning(plasticity)
        self._simulation.editing().pathways.append(pathway)
        return self._add(projection)

    def drive(
        self, target: Population, given: Signal | Noise | PoissonInput, *, to: str | None = None
    ) -> Stimulus:
        """Add a signal to a parameter ("i_ext" unless named), or Poisson spikes to a variable ("v")."""
        kinds = "Constant, Steps, Sampled, Noise or PoissonInput"
        expect(given, Signal | Noise | PoissonInput, "The input", kinds)
        self._own(target)._drive(given, to or ("v" if isinstance(given, PoissonInput) else "i_ext"))
        return Stimulus(target, target._group.drives[-1])

    def remove(self, part: Stimulus | Recorder) -> None:
        """End an input that `drive` gave, or a recording. The recorder can still be read."""
        expect(part, Stimulus | Recorder, "This argument", "a recorder, or what drive returned")
        if isinstance(part, Stimulus):
            self._own(part.target)
            part._withdraw()
        elif self._parts.get(part.name) is part:
            self._simulation.editing().logs.remove(part._log)
            part._log.tape.ended = self._plan.step
            del self._parts[part.name]
            self._numbers.clear()
        else:
            raise NeurodeError(f"{part} is not in this network. Remove it once, from its own.")

    def record_spikes(self, population: Population, *, name: str | None = None) -> SpikeRecorder:
        """Record spikes from now on."""
        return self._add(SpikeRecorder._start(self._new_name(name, "spikes"), self._own(population)))

    def record_state(
        self, population: Population, variable: str, *, every: Quantity = None, name: str | None = None
    ) -> StateRecorder:
        """Record a variable, parameter or sub-expression from now on, at each step or each `every`."""
        name = self._new_name(name, "state")
        return self._add(StateRecorder._of_neurons(name, self._own(population), variable, every))

    def record_synapses(
        self,
        projection: Projection,
        variable: str = "weight",
        *,
        synapses: ArrayLike | None = None,
        every: Quantity = None,
        name: str | None = None,
    ) -> StateRecorder:
        """Record weights, or a variable of their rule, of all synapses or those at these places in `get`."""
        expect(projection, Projection, "This argument", "what connect returned")
        self._own(projection.source)
        name = self._new_name(name, "synapses")
        return self._add(StateRecorder._of_synapses(name, projection, variable, synapses, every))

    def prepare(self) -> None:
        """Check and compile now, which the first `run` does otherwise."""
        self._simulation.prepare()

    def run(
        self,
        duration: Quantity,
        *,
        progress: bool = True,
        checkpoint: PathLike | None = None,
        checkpoint_every: Quantity = 1 * minute,
    ) -> None:
        """Simulate `duration` more. A fraction of a step carries over to the next run.

        After two seconds, progress shows on standard error. Ctrl-C stops the run at the end of a step,
        with state and recordings intact, and it can be continued. The network is saved to `checkpoint`
        each `checkpoint_every` of real time, and when the run ends or is interrupted.
        """
        if (seconds := scalar_to_si(duration, second, "duration")) < 0:
            raise NeurodeError(f"duration cannot be negative, and is {duration}.")
        clock = self._plan.clock
        steps = int(clock.nearest_step(seconds + self._owed))
        with checkpoints(self, checkpoint, checkpoint_every) as save_if_due:
            self._simulation.run(steps, progress, save_if_due)
            self._owed += seconds - clock.seconds(steps)

    def snapshot(self) -> Snapshot:
        """The whole state, to `restore` any number of times."""
        return Snapshot(self, self._simulation.settled())

    def restore(self, snapshot: Snapshot) -> None:
        """Return to a snapshot: state, weights, wiring, spikes in flight, random streams and recordings."""
        expect(snapshot, Snapshot, "This argument", "what snapshot() returned")
        if snapshot.owner is not self:
            raise NeurodeError("This snapshot is of another network. To copy a network, save and load it.")
        for log in self._simulation.editing().logs:
            log.tape.ended = self._plan.step  # undone below, except in recorders that the snapshot lacks
        snapshot.put_back()
        for group in self._plan.groups:
            self._simulation.parameters_changed(group)

    def save(self, path: PathLike) -> None:
        """Write all that a snapshot holds. A recording that streams stays in its own file."""
        saving.save(self, path)

    @classmethod
    def load(cls, path: PathLike, *, threads: int | None = None, distributed: bool = True) -> "Network":
        """A saved network. It goes on exactly as the original would have, on any threads and ranks."""
        return loading.load(partial(cls, threads=threads, distributed=distributed), path)

    @property
    def _plan(self) -> Plan:
        return self._simulation.plan

    def _own(self, population: Population) -> Population:
        expect(population, Population, "This argument", "a population, or a slice of one")
        if population._simulation is not self._simulation:
            raise NeurodeError(
                f"Population {population.name!r} belongs to another network. Make it with this one."
            )
        population._require_kept()
        return population

    def _modulating(self, rule: Plasticity) -> Population | None:
        if rule.modulator is None:
            return None
        return self._own(self[rule.modulator] if isinstance(rule.modulator, str) else rule.modulator)

    def _new_name(self, name: str | None, kind: str) -> str:
        if name is None:
            while (numbered := f"{kind}_{self._numbers.setdefault(kind, 1)}") in self._parts:
                self._numbers[kind] += 1
            return numbered
        expect(name, str, "A name", "text")
        if name in self._parts:
            raise NeurodeError(f"The network has a part called {name!r} already. Choose another name.")
        return name

    def _add(self, part: Part) -> Part:
        self._parts[part.name] = part
        self._projection_count += isinstance(part, Projection)
        return part
