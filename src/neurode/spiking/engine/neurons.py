"""A population during a run: its state in one array, its generated update, and its ring of spikes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.clock import Clock
from neurode.spiking.engine.buffers import NEGLIGIBLE, zeros
from neurode.spiking.engine.codegen import NOT_FINITE, generate
from neurode.spiking.engine.formulas import applied, inbox, step_formulas
from neurode.spiking.engine.group import Group
from neurode.spiking.engine.ring import Emitter, Ring, slot_of
from neurode.spiking.engine.scheduler import end_soon
from neurode.spiking.engine.share import BLOCK, Share
from neurode.spiking.equations.expression import COUNTDOWN, evaluate
from neurode.support.arrays import round_up
from neurode.support.native import Call, kernel, kernel_from_source
from neurode.support.native.primitives import negative_mask, trailing_zeros

_STEPS_BETWEEN_FLUSHES = 256


class Fault(NamedTuple):
    """The first value that was not finite."""

    step: int
    neuron: int
    variable: str
    value: float


class Neurons(Emitter):
    def __init__(
        self, group: Group, received: frozenset[str], ring: Ring, clock: Clock, precision: str
    ) -> None:
        super().__init__(group, ring)
        self._clock, self._precision = clock, precision
        step = step_formulas(group.model, received, group.driven)
        self._names = sorted({*step.writes, *received})
        self._state = zeros((len(self._names), round_up(group.size, BLOCK)), precision)
        self.arrays = dict(zip(self._names, self._state[:, : group.size], strict=True))
        self._countdown = zeros(self._state.shape[1], np.int32)
        self.arrays[COUNTDOWN] = self._countdown[: group.size]
        for name in self.arrays.keys() & group.values.keys():
            self.arrays[name][:] = group.values[name]
            group.values[name] = self.arrays[name]

        self._layout = self._constant_symbols()
        self._code = generate(step, self._names, self._layout, precision)
        self._shared = zeros(len(self._code.shared), precision)
        self._per_neuron = [zeros(group.size, precision) for _ in self._code.per_neuron]
        self._faults = zeros((len(ring.capacities), 2 + len(self._names)), np.float64)
        self.refresh()

    def refresh(self) -> bool:
        if self._constant_symbols() != self._layout:
            return False
        values = evaluate([*self._code.shared, *self._code.per_neuron], self.group.scope(self._clock))
        with np.errstate(over="ignore"):
            self._shared[:] = values[: len(self._shared)]
            for array, value in zip(self._per_neuron, values[len(self._shared) :], strict=True):
                array[:] = value
        return True

    def entrance(self, variable: str, is_signal: bool = False) -> tuple[NDArray[Any], bool]:
        """The array that input to a variable is added to, and whether that must precede the update."""
        box = inbox(applied(variable) if is_signal else variable)
        return self.arrays[box if box in self.arrays else variable], box in self.arrays

    def calls(self, share: Share) -> list[Call]:
        state, rows, stride = self._state, *self._state.shape
        update = kernel_from_source(self._code.source, "update", self._code.interleave).bind(
            0, share.start, share.stop, self._clock.steps_per_second, self.group.key, self._shared,
            np.inf, self._countdown, *state, *self._per_neuron,
        )  # fmt: skip
        flush = _flush.bind(0, share.start, share.stop, state, rows, stride, NEGLIGIBLE[self._precision])
        return [update, *(self._gathering(tile, share.team.control) for tile in share.tiles), flush]

    def take_fault(self) -> Fault | None:
        if not np.count_nonzero(self._faults):
            return None
        step, neuron, *values = min((row for row in self._faults.tolist() if row[0]), key=lambda row: row[:2])
        self._faults[:] = 0
        by_name = dict(zip(self._names, values, strict=True))
        variable = max(
            self.group.model.variables,
            key=lambda x: np.nan_to_num(abs(by_name.get(x, 0)), nan=np.inf, posinf=np.inf),
        )
        return Fault(int(step), int(neuron), variable, by_name[variable])

    def _gathering(self, tile: int, control: NDArray[np.int64]) -> Call:
        start, stop = self.ring.bounds[tile : tile + 2]
        state, ring, fault = self._state, self.ring.layout(tile), self._faults[tile]
        rows, stride = state.shape
        return _gather.bind(0, start, stop, self._countdown, *ring, state, rows, stride, fault, control)

    def _constant_symbols(self) -> dict[str, bool]:
        given = {name: value.ndim > 0 for name, value in self.group.values.items() if name not in self.arrays}
        return given | {"i": True, "N": False, "dt": False}


@kernel
def _gather(
    step: int,
    start: int,
    stop: int,
    countdown: NDArray[np.int32],
    ring: NDArray[np.int32],
    ring_length: int,
    ring_stride: int,
    state: NDArray[Any],
    rows: int,
    stride: int,
    fault: NDArray[np.float64],
    control: NDArray[np.int64],
) -> None:
    """List the neurons that fired, and note the first whose state is not finite."""
    head, count = slot_of(step, ring_length, ring_stride), 0
    for block in range(start, stop, BLOCK):
        flagged = negative_mask(countdown, block)
        while flagged:
            neuron = block + trailing_zeros(flagged)
            flagged &= flagged - 1
            status = countdown[neuron]
            countdown[neuron] = ~status * (status != NOT_FINITE)
            if status != NOT_FINITE:
                count += 1
                ring[head + count] = neuron
            elif not fault[0]:
                fault[0], fault[1] = step, neuron
                for row in range(rows):
                    fault[2 + row] = state[row * stride + neuron]
                end_soon(step, control)
    ring[head] = count


@kernel
def _flush(
    step: int, start: int, stop: int, state: NDArray[Any], rows: int, stride: int, negligible: float
) -> None:
    if step % _STEPS_BETWEEN_FLUSHES == 0:
        for row in range(rows):
            for k in range(row * stride + start, row * stride + stop):
                if abs(state[k]) < negligible:
                    state[k] = 0
