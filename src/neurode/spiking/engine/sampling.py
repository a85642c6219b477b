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
from neurode.spiking.engine.scheduler import end_soon
from neurode.spiking.engine.share import Share, part_within
from neurode.spiking.equations.expression import evaluate
from neurode.support.native import Call, kernel

_BUFFERED_VALUES = 2**20


class SpikeBuffer:
    """Each tile fills a buffer of its own, and ends the run for it to be drained when it is nearly full."""

    most_steps = 2**62

    def __init__(self, log: SpikeLog, ring: Ring, lead: int, plan: Plan) -> None:
        self.log, self._plan = log, plan
        self._ring = ring
        self._wanted = np.zeros(log.group.size, np.uint8)
        own = plan.own(log.group)
        self._wanted[log.neurons] = (own.start <= log.neurons) & (log.neurons < own.stop)
        inner = [tile for tile in ring.tiles if 0 < tile < len(ring.capacities) - 1]
        room = {tile: _BUFFERED_VALUES + int(ring.capacities[tile]) * (lead + 3) for tile in inner}
        self._tiles = {
            tile: (zeros(1, np.int64), Spikes(zeros(size, np.int64), zeros(size, np.int32)))
            for tile, size in room.items()
        }

    def calls(self, share: Share) -> list[Call]:
        return [
            _log_spikes.bind(0, *self._ring.layout(tile), self._wanted, count, *spikes, share.team.control)
            for tile, (count, spikes) in self._tiles.items()
            if tile in share.tiles
        ]

    def drain(self, after: int, until: int) -> None:
        own = [spikes.where(slice(count[0])) for count, spikes in self._tiles.values() if count[0]]
        if parts := [part for theirs in self._plan.ranks.gather(own, RUNNING) for part in theirs]:
            self.log.add(merge_tiles(parts), self._plan.clock)
            for count, _ in self._tiles.values():
                count[0] = 0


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
    ring: NDArray[np.int32],
    ring_length: int,
    ring_stride: int,
    wanted: NDArray[np.uint8],
    count: NDArray[np.int64],
    steps: NDArray[np.int64],
    neurons: NDArray[np.int32],
    control: NDArray[np.int64],
) -> None:
    head, logged = slot_of(step, ring_length, ring_stride), count[0]
    for k in range(ring[head]):
        neuron = ring[head + 1 + k]
        steps[logged], neurons[logged] = step, neuron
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
