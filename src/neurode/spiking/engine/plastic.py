"""One worker's part of a plastic projection, during a run."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.engine.buffers import NEGLIGIBLE, zeros
from neurode.spiking.engine.delivery import Arrivals
from neurode.spiking.engine.learning import Learning, Modulator
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.ring import Ring, slot_of
from neurode.spiking.engine.runs import LOOK_AHEAD
from neurode.spiking.engine.share import Share
from neurode.spiking.engine.synapse_codegen import SKIPPED, SYNAPSES_AHEAD, generate_event
from neurode.spiking.engine.synapses import Synapses
from neurode.spiking.equations.expression import evaluate
from neurode.spiking.equations.parser import draws_in
from neurode.support.arrays import offsets_from
from neurode.support.native import Call, kernel, kernel_from_source
from neurode.support.sorting import stable_order


class PlasticShare:
    """Workers drift apart by a few steps, so each keeps its own copy of what belongs to the sources."""

    def __init__(
        self,
        pathway: Pathway,
        learning: Learning,
        share: Share,
        arrivals: Arrivals,
        skipped: NDArray[np.int64],
    ) -> None:
        self._pathway, self._learning, self._share, self._arrivals = pathway, learning, share, arrivals
        synapses = pathway.synapses
        starts, scopes = synapses.runs.table[:, 0], learning.scopes
        self._origins = np.searchsorted(starts, arrivals.runs.table[:, 0], side="right") - 1
        self._copied = [name for name in scopes if scopes[name] == "source" and share.team.workers > 1]
        self.arrays = {name: learning.array(name, synapses) for name in scopes if scopes[name] != "shared"}
        self.arrays |= {name: zeros(len(synapses.runs.table), learning.precision) for name in self._copied}
        self.arrays[SKIPPED] = skipped
        self._opening: list[Call] = []

    def take_up(self, now: int) -> None:
        for name in self._copied:
            self.arrays[name][:] = self._learning.values[name]
        if now == self._pathway.target.born:  # a replay may start with a spike
            for call in self._opening:
                call.block[0] = now
                call()

    def write_back(self) -> None:
        for name in self._copied:
            self._learning.values[name][self._origins] = self.arrays[name][self._origins]

    def rescaling(self) -> list[Call]:
        """Calls that end the epochs of decaying variables, for the start of a step."""
        learning, first = self._learning, self._pathway.first_target
        start, stop = max(0, self._share.start - first), min(learning.targets, self._share.stop - first)
        spans = {
            "source": [(0, len(self._pathway.synapses.runs.table), 0)],
            "target": [(start, stop, 0)],
            "synapse": self._arrivals.runs.table,
        }
        calls, negligible = [], NEGLIGIBLE[learning.precision]
        for name in learning.model.decays:
            _, rate, epoch = learning.fading(name)
            table = np.asarray(spans[learning.scopes[name]], np.int32)
            factor = float(np.exp(-rate * epoch))
            calls.append(_rescale.bind(0, epoch, factor, negligible, table, len(table), self.arrays[name]))
        return calls

    def on_pre(self, target: NDArray[Any] | None) -> Call:
        """`target` is the array that spikes add to, if there is one."""
        return self._by_run("on_pre", np.ones(1, np.int32), self._arrivals.due, target)

    def on_post(self, ring: Ring) -> list[Call]:
        pathway, learning = self._pathway, self._learning
        if not (written := learning.model.events["on_post"]):
            return []
        first, incoming = np.zeros(learning.targets + 1, np.int64), np.zeros(0, np.int32)
        if any(learning.scopes[name] == "synapse" for name in written):
            synapses = pathway.synapses
            first, incoming = synapses.derived("incoming", lambda: _by_target(synapses, learning.targets))
        index = pathway.first_target, learning.targets, first, incoming
        layouts = map(ring.layout, self._share.tiles)
        self._opening = [self._bind("on_post", False, *layout, *index) for layout in layouts]
        return self._opening

    def on_modulation(self, modulator: Modulator, ring: Ring) -> list[Call]:
        runs, repeats = len(self._origins), zeros(1, np.int32)
        listed = np.column_stack([self._arrivals.runs.table[:, :2], np.arange(runs)]).ravel()
        everything = np.concatenate([[runs], listed, np.zeros(LOOK_AHEAD)]).astype(np.int32)
        chosen = np.zeros(modulator.group.size, np.uint8)
        chosen[modulator.neurons] = 1
        count = _count_spikes.bind(
            0, modulator.delay, modulator.first_step, ring.data, ring.length, ring.stride,
            ring.segments[ring.tiles], len(ring.tiles), chosen, repeats,
        )  # fmt: skip
        return [count, self._by_run("on_modulation", repeats, everything, None)]

    def _by_run(
        self, event: str, repeats: NDArray[np.int32], due: NDArray[np.int32], target: NDArray[Any] | None
    ) -> Call:
        pathway = self._pathway
        state = np.zeros(0) if target is None else target[pathway.first_target :]
        transmits = target is not None
        return self._bind(event, transmits, repeats, due, self._origins, pathway.synapses.targets, state)

    def _bind(self, event: str, transmits: bool, *own_arguments: Any) -> Call:
        learning = self._learning
        code = generate_event(learning.model, event, learning.scopes, transmits, learning.precision)
        shared = np.array(evaluate(code.shared, learning.constants()), learning.precision)
        fadings = [learning.fading(name) for name in code.decaying]
        rates = np.array([x.rate for x in fadings], np.float64)
        epochs = np.array([x.epoch for x in fadings], np.int64)
        key = self._pathway.key + list(learning.model.events).index(event) + 1
        return kernel_from_source(code.source, "event").bind(
            0, learning.clock.steps_per_second, key, shared, rates, epochs, *own_arguments,
            *(self.arrays[name] for name in code.arrays),
        )  # fmt: skip


def skipped_by(pathway: Pathway) -> NDArray[np.int64]:
    """A rule draws by a synapse's place in storage, which must be the place that it has on one rank."""
    events = pathway.learning.model.events.values() if pathway.learning else []
    draws = any(draws_in(value.symbols) for writes in events for value in writes.values())
    return pathway.synapses.skipped() if draws else np.zeros(0, np.int64)


def _by_target(synapses: Synapses, targets: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Where each target's entries start, and the entries: a synapse and its run."""
    order = stable_order(synapses.targets)
    entries = np.zeros((len(order) + SYNAPSES_AHEAD, 2), np.int32)
    entries[: len(order), 0], entries[: len(order), 1] = order, synapses.run_of_each()[order]
    return offsets_from(np.bincount(synapses.targets, minlength=targets)), entries


@kernel
def _rescale(
    step: int,
    epoch: int,
    factor: float,
    negligible: float,
    table: NDArray[np.int32],
    spans: int,
    stored: NDArray[Any],
) -> None:
    if step & (epoch - 1) == 0:
        for span in range(spans):
            for k in range(table[3 * span], table[3 * span + 1]):
                stored[k] = stored[k] * factor * (abs(stored[k] * factor) >= negligible)


@kernel
def _count_spikes(
    step: int,
    delay: int,
    first_step: int,
    ring: NDArray[np.int32],
    ring_length: int,
    ring_stride: int,
    segments: NDArray[np.int64],
    tiles: int,
    chosen: NDArray[np.uint8],
    count: NDArray[np.int32],
) -> None:
    count[0] = 0
    for tile in range(tiles if step - delay >= first_step else 0):
        head = slot_of(step - delay, ring_length, ring_stride) + segments[tile]
        for k in range(ring[head]):
            count[0] += chosen[ring[head + 1 + k]]
