"""What recorders hold: in memory, or streamed to a file."""

import time
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.clock import Clock
from neurode.spiking.engine.group import Group, Spikes
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.equations.expression import Expression
from neurode.support.journal import Journal
from neurode.support.ranks import Ranks

Chunk: TypeAlias = dict[str, NDArray[Any]]
_SECONDS_BETWEEN_WRITES = 1.0
_MOST_UNWRITTEN_BYTES = 2**22


@dataclass(eq=False)
class Tape:
    """Rows recorded after step `since`: those in the journal, if there is one, and then `chunks`."""

    since: int
    blank: Chunk  # no rows, but the shape and type of each array
    chunks: list[Chunk] = field(default_factory=list)
    journal: Journal | None = None
    ended: int | None = None  # the step at which a restored snapshot left it behind
    _written_at: float = 0.0
    _unwritten_bytes: int = 0

    @classmethod
    def of_spikes(cls, since: int) -> Self:
        return cls(since, {"times": np.empty(0), "neurons": np.empty(0, np.int32)})

    @classmethod
    def of_samples(cls, since: int, columns: int, precision: str) -> Self:
        return cls(since, {"times": np.empty(0), "values": np.empty((0, columns), precision)})

    def add(self, chunk: Chunk) -> None:
        for array in chunk.values():
            array.flags.writeable = False  # readers and snapshots share it
            self._unwritten_bytes += array.nbytes
        self.chunks.append(chunk)

    def unwritten(self) -> Chunk:
        if len(self.chunks) != 1:
            whole, self.chunks = join([self.blank, *self.chunks]), []
            self.add(whole)
        return self.chunks[0]

    def read(self) -> Chunk:
        if not self.journal:
            return self.unwritten()
        return join([*(block.arrays for block in self.journal.read()), *self.chunks], self.blank)

    def observed(self, clock: Clock, now: int) -> tuple[float, float]:
        return clock.seconds(self.since), clock.seconds(now if self.ended is None else self.ended)

    @property
    def is_due(self) -> bool:
        return (
            self._unwritten_bytes > _MOST_UNWRITTEN_BYTES
            or time.monotonic() > self._written_at + _SECONDS_BETWEEN_WRITES
        )

    def write(self, clock: Clock, now: int, ranks: Ranks) -> None:
        if journal := self.journal:
            rows, metadata = self.unwritten(), {"observed": self.observed(clock, now)}
            journal.last = ranks.once(lambda: journal.append(rows, metadata), "writing a recording")
            self.chunks, self._unwritten_bytes, self._written_at = [], 0, time.monotonic()


def join(chunks: list[Chunk], like: Chunk | None = None) -> Chunk:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in like or chunks[0]}


@dataclass(eq=False)
class SpikeLog:
    tape: Tape
    group: Group
    neurons: NDArray[np.int64]

    def add(self, spikes: Spikes, clock: Clock) -> None:
        self.tape.add({"times": clock.seconds(spikes.steps), "neurons": spikes.neurons})


@dataclass(eq=False)
class StateLog:
    """Samples of a variable at the end of each step that is a multiple of `every`."""

    tape: Tape
    group: Group
    neurons: NDArray[np.int64]
    variable: str
    every: int

    @property
    def formula(self) -> Expression:
        return self.group.model.formula(self.variable)


@dataclass(eq=False)
class SynapseLog:
    """The same for the synapses that are listed at `places`. One that was pruned has the place -1."""

    tape: Tape
    pathway: Pathway
    places: NDArray[np.int64]
    variable: str
    every: int

    @property
    def group(self) -> Group:
        return self.pathway.target


SampleLog: TypeAlias = StateLog | SynapseLog
Log: TypeAlias = SpikeLog | SampleLog
