"""Recorders, as users handle them. One belongs to its network, whether or not a variable refers to it."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurode.errors import FileError
from neurode.spikes import SpikeTrains, formats
from neurode.spiking import traces
from neurode.spiking.engine.recording import Log, SampleLog, SpikeLog, SynapseLog
from neurode.spiking.engine.simulation import Simulation
from neurode.spiking.traces import Traces
from neurode.support.journal import Journal
from neurode.support.storage import PathLike
from neurode.units import Unit, exponents_of, registry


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
    _log: SpikeLog

    def read(self) -> SpikeTrains:
        """All spikes so far. Neurons keep their ids in the population."""
        plan, tape = self._simulation.plan, self._log.tape
        spikes = tape.read()
        return SpikeTrains(
            spikes["times"], spikes["neurons"], self._ids, [tape.observed(plan.clock, plan.step)]
        )


class StateRecorder(Recorder):
    _log: SampleLog

    def __init__(
        self, name: str, simulation: Simulation, log: SampleLog, ids: NDArray[np.int64], unit: Unit
    ) -> None:
        super().__init__(name, simulation, log, ids)
        self._unit = unit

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
