"""The buffers that kernels fill for recorders during a run, and their draining."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.engine.buffers import zeros
from neurode.spiking.engine.formulas import applied
from neurode.spiking.engine.group import Spikes
from neurode.spiking.engine.plan import RUNNING, Plan
from neurode.spiking.engine.recording import SampleLog, SpikeLog, StateLog, SynapseLog
from neurode.spiking.engine.ring import Ring, merge_tiles, slot_of
from neurode.spiking.engine.scheduler import Team, end_soon
from neurode.spiking.engine.share import Share, part_within
from neurode.spiking.equations.expression import evaluate
from neurode.support.native import Call, kernel

_BUFFERED_VALUES = 2**20


class SpikeBuffer:
    """Each tile fills a buffer of its own, and ends the run for it to be drained when it is nearly full.

    Among ranks, an exchange leaves the spikes of all in the ring, and one buffer takes them from there.
    """

    most_steps = 2**62

    def __init__(self, log: SpikeLog, ring: Ring, lead: int, plan: Plan) -> None:
        self.log, self._ring, self._clock = log, ring, plan.clock
        self._wanted = np.zeros(log.group.size, np.uint8)
        self._wanted[log.neurons] = 1
        self._buffers: dict[tuple[int, ...], tuple[NDArray[np.int64], Spikes]] = {}
        for tiles in [(tile,) for tile in ring.tiles] if plan.ranks.count == 1 else [tuple(ring.tiles)]:
            each_step = int(ring.capacities[list(tiles)].sum()) if log.group.replay else len(log.neurons)
            room = _BUFFERED_VALUES + each_step * (2 * lead + 3)
            self._buffers[tiles] = zeros(1, np.int64), Spikes(zeros(room, np.int64), zeros(room, np.int32))

    def calls(self, share: Share) -> list[Call]:
        """For each step of a worker that has no partners."""
        never = np.array([self.most_steps])
        return [self._call((tile,), never, share.team) for tile in share.tiles]

    def after_exchange(self, team: Team) -> Call:
        return self._call(tuple(self._ring.tiles), team.exchanged, team)

    def drain(self, after: int, until: int) -> None:
        if parts := [spikes.where(slice(count[0])) for count, spikes in self._buffers.values() if count[0]]:
            self.log.add(merge_tiles(parts), self._clock)
            for count, _ in self._buffers.values():
                count[0] = 0

    def _call(self, tiles: tuple[int, ...], after: NDArray[np.int64], team: Team) -> Call:
        ring, (count, spikes) = self._ring, self._buffers[tiles]
        layout = ring.data, ring.length, ring.stride, ring.segments[list(tiles)], len(tiles)
        return _log_spikes.bind(0, after, *layout, self._wanted, count, *spikes, team.control)


class SampleBuffer:
    """Samples arrays as they are stored. What the user asked for is worked out on draining."""

    def __init__(
        self,
        log: SampleLog,
        owners: NDArray[np.int64],
        places: NDArray[np.int64],
        names: list[str],
        finish: Callable[[dict[str, NDArray[Any]], NDArray[np.int64]], NDArray[Any]],
        plan: Plan,
    ) -> None:
        """Column k is entry `places[k]` of each named array, read by the worker of neuron `owners[k]`."""
        self.log, self._finish, self._plan = log, finish, plan
        self._columns = np.argsort(owners)
        self._owners, self._places = owners[self._columns], places[self._columns]
        self._length = max(16, _BUFFERED_VALUES // len(owners))
        self._samples = {name: zeros((self._length, len(owners)), plan.precision) for name in names}
        self._own_columns = self._columns[part_within(self._owners, plan.own(log.group))]
        self.most_steps = self._length * log.every

    def calls(self, share: Share, arrays: Mapping[str, NDArray[Any]]) -> list[Call]:
        part, shape = share.part_of(self._owners), (self._length, len(self._owners))
        chosen = self._places, self._columns, part.start, part.stop
        return [
            _sample.bind(0, self.log.every, arrays[name], *chosen, samples, *shape)
            for name, samples in self._samples.items()
            if part.start < part.stop
        ]

    def drain(self, after: int, until: int) -> None:
        every, plan = self.log.every, self._plan
        if len(steps := np.arange(after // every + 1, until // every + 1) * every):
            rows = steps // every % self._length
            sampled = {name: samples[rows] for name, samples in self._samples.items()}
            values = np.broadcast_to(self._finish(sampled, steps[:, None]), (len(steps), len(self._owners)))
            values = values.astype(plan.precision, copy=plan.ranks.count > 1)
            if plan.ranks.count > 1:
                own = self._own_columns, values[:, self._own_columns]
                for columns, theirs in plan.ranks.gather(own, RUNNING):
                    values[:, columns] = theirs
            self.log.tape.add({"times": plan.clock.seconds(steps), "values": values})


def state_buffer(log: StateLog, arrays: Mapping[str, Any], plan: Plan) -> SampleBuffer:
    stored_as = {name: applied(name) if applied(name) in arrays else name for name in log.formula.symbols}
    stored_as = {name: stored for name, stored in stored_as.items() if stored in arrays}

    def finish(sampled: dict[str, NDArray[Any]], steps: NDArray[np.int64]) -> Any:
        scope = log.group.scope(plan.clock, log.neurons)
        scope |= {name: sampled[stored] for name, stored in stored_as.items()}
        return evaluate([log.formula], scope | {"t": plan.clock.seconds(steps)})[0]

    return SampleBuffer(log, log.neurons, log.neurons, list(stored_as.values()), finish, plan)


def synapse_buffer(log: SynapseLog, plan: Plan) -> SampleBuffer:
    pathway, name = log.pathway, log.variable
    synapses, learning = pathway.synapses, pathway.learning
    found = synapses.find(log.places)
    exists, chosen = found >= 0, found[found >= 0]
    owners, places = np.full(len(exists), -1), np.zeros(len(exists), np.int64)
    owners[exists] = synapses.targets[chosen].astype(np.int64) + pathway.first_target
    if not learning or learning.scopes[name] == "shared":
        unchanging = np.full(len(exists), np.nan)
        unchanging[exists] = pathway.read(name, step=0)[chosen]
        return SampleBuffer(log, owners, places, [], lambda sampled, steps: unchanging, plan)
    places[exists] = np.arange(learning.size(name, synapses)[0])[learning.places(name, synapses)][chosen]
    fading = learning.fading(name)

    def finish(sampled: dict[str, NDArray[Any]], steps: NDArray[np.int64]) -> Any:
        return np.where(exists, fading.current(sampled[name], steps), np.nan)

    return SampleBuffer(log, owners, places, [name], finish, plan)


@kernel
def _log_spikes(
    step: int,
    after: NDArray[np.int64],
    ring: NDArray[np.int32],
    ring_length: int,
    ring_stride: int,
    segments: NDArray[np.int64],
    tiles: int,
    wanted: NDArray[np.uint8],
    count: NDArray[np.int64],
    steps: NDArray[np.int64],
    neurons: NDArray[np.int32],
    control: NDArray[np.int64],
) -> None:
    """Logs this step, and any between `after` and it."""
    logged = count[0]
    for stamp in range(min(after[0] + 1, step), step + 1):
        for tile in range(tiles):
            head = slot_of(stamp, ring_length, ring_stride) + segments[tile]
            for k in range(ring[head]):
                neuron = ring[head + 1 + k]
                steps[logged], neurons[logged] = stamp, neuron
                logged += wanted[neuron]
    count[0] = logged
    if logged >= _BUFFERED_VALUES:
        end_soon(step, control)


@kernel
def _sample(
    step: int,
    every: int,
    source: NDArray[Any],
    places: NDArray[np.int64],
    columns: NDArray[np.int64],
    start: int,
    stop: int,
    samples: NDArray[Any],
    length: int,
    width: int,
) -> None:
    if step % every == 0:
        row = step // every % length * width
        for k in range(start, stop):
            samples[row + columns[k]] = source[places[k]]
