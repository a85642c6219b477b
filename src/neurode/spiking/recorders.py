"""Recorders, as users handle them. One belongs to its network, whether or not a variable refers to it."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurode.errors import FileError, NeurodeError
from neurode.spikes import SpikeTrains, formats
from neurode.spiking import traces
from neurode.spiking.clock import Clock
from neurode.spiking.engine.recording import Log, SampleLog, SpikeLog, StateLog, SynapseLog, Tape
from neurode.spiking.engine.simulation import Simulation
from neurode.spiking.population import Population
from neurode.spiking.projection import Projection
from neurode.spiking.traces import Traces
from neurode.support.arguments import indices
from neurode.support.journal import Journal
from neurode.support.storage import PathLike
from neurode.units import Quantity, Unit, exponents_of, registry, scalar_to_si, second


class Recorder:
    def __init__(self, name: str, simulation: Simulation, log: Log, ids: NDArray[np.int64]) -> None:
        self.name = name
        self._simulation, self._log, self._ids = simulation, log, ids

    def stream_to(self, path: PathLike, *, overwrite: bool = False) -> Self:
        """Keep the recording in a file, not in memory. It is written every second, and outlasts a crash.

        `read` goes on working. Elsewhere, `read_spikes` or `read_traces` opens the file, also during the run.
        """
        plan, tape = self._simulation.plan, self._log.tape
        kind, version, metadata = self._stream_header()
        so_far, metadata["observed"] = tape.read(), tape.observed(plan.clock, tape.since)

        def create() -> Journal:
            if Path(path).exists() and not overwrite:
                raise FileError(
                    f"{path} exists, and a checkpoint may rely on it. Choose another, or pass overwrite=True."
                )
            return Journal.create(path, kind, version, tape.blank | {"ids": self._ids}, metadata)

        tape.journal, tape.chunks = plan.ranks.once(create, "starting a stream"), [so_far]
        tape.write(plan.clock, plan.step, plan.ranks)
        return self

    def clear(self) -> None:
        """Forget what was recorded so far, such as a warm-up."""
        plan, tape = self._simulation.plan, self._log.tape
        tape.chunks, tape.since = [], plan.step
        if tape.journal:
            tape.journal = tape.journal.rewound()
            tape.write(plan.clock, plan.step, plan.ranks)

    def __repr__(self) -> str:
        what = "synapses onto" if isinstance(self._log, SynapseLog) else "neurons of"
        return f"{type(self).__name__} {self.name!r}: {len(self._ids):,} {what} {self._log.group.name!r}"

    def _stream_header(self) -> tuple[str, int, dict[str, Any]]:
        return formats.KIND, formats.VERSION, {"time_unit": "s"}


class SpikeRecorder(Recorder):
    """What `Network.record_spikes` returns."""

    _log: SpikeLog

    @classmethod
    def _start(cls, name: str, population: Population) -> Self:
        group, plan = population._group, population._simulation.editing()
        log = SpikeLog(Tape.of_spikes(plan.step), group, population.ids)
        if group.born == plan.step and (given := group.replay):  # a replay may start with a spike
            log.add(
                given.where((given.steps == plan.step) & np.isin(given.neurons, population.ids)), plan.clock
            )
        plan.logs.append(log)
        return cls(name, population._simulation, log, population.ids)

    def read(self) -> SpikeTrains:
        """All spikes so far. Neurons keep their ids in the population."""
        plan, tape = self._simulation.plan, self._log.tape
        spikes = tape.read()
        return SpikeTrains(
            spikes["times"], spikes["neurons"], self._ids, [tape.observed(plan.clock, plan.step)]
        )


class StateRecorder(Recorder):
    """What `Network.record_state` and `record_synapses` return."""

    _log: SampleLog

    def __init__(
        self, name: str, simulation: Simulation, log: SampleLog, ids: NDArray[np.int64], unit: Unit
    ) -> None:
        super().__init__(name, simulation, log, ids)
        self._unit = unit

    @classmethod
    def _of_neurons(cls, name: str, population: Population, variable: str, every: Quantity) -> Self:
        population._formula(variable)
        plan, ids = population._simulation.editing(), population.ids
        tape = Tape.of_samples(plan.step, len(ids), plan.precision)
        plan.logs.append(log := StateLog(tape, population._group, ids, variable, _steps(every, plan.clock)))
        return cls(name, population._simulation, log, ids, population.model.units[variable])

    @classmethod
    def _of_synapses(
        cls, name: str, projection: Projection, variable: str, synapses: ArrayLike | None, every: Quantity
    ) -> Self:
        projection._require_kept()
        (variable, unit), count = projection._stored_as(variable), len(projection)
        ids = np.arange(count) if synapses is None else indices(synapses, "synapses", count)
        if not len(ids):
            raise NeurodeError(f"There is no synapse to record in {projection.name!r}. Choose at least one.")
        simulation = projection.source._simulation
        plan = simulation.editing()
        tape = Tape.of_samples(plan.step, len(ids), plan.precision)
        plan.logs.append(
            log := SynapseLog(tape, projection._pathway, ids, variable, _steps(every, plan.clock))
        )
        return cls(name, simulation, log, ids, unit)

    def read(self) -> Traces:
        """All samples so far, each taken at the end of its step, after any reset."""
        samples, member = self._log.tape.read(), self._member
        values = registry.Quantity(np.array(samples["values"]), self._unit)
        return Traces(self._log.variable, samples["times"], values, self._ids, member)

    @property
    def _member(self) -> str:
        return "synapse" if isinstance(self._log, SynapseLog) else "neuron"

    def _stream_header(self) -> tuple[str, int, dict[str, Any]]:
        metadata = {"variable": self._log.variable, "unit": exponents_of(self._unit), "member": self._member}
        return traces.KIND, traces.VERSION, metadata


def _steps(every: Quantity, clock: Clock) -> int:
    steps = 1 if every is None else int(clock.nearest_step(scalar_to_si(every, second, "every")))
    if steps < 1:
        raise NeurodeError(f"every must be at least one step ({1000 * clock.dt:g} ms), not {every}.")
    return steps
