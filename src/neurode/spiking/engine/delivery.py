"""Carrying spikes to their targets. The work follows the spikes, not the number of synapses.

A spike books each of its runs of synapses in a calendar, for the step in which the run falls due. Each
step, one kernel lists that day's runs, and another adds their weights. A target receives them in the order
of projection, time of spike and source, on any number of threads.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.engine.bitmap import Bitmap
from neurode.spiking.engine.buffers import zeros
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.ring import Ring, slot_of
from neurode.spiking.engine.runs import LOOK_AHEAD, RUN_WORDS
from neurode.spiking.engine.share import Share
from neurode.support.memory import CACHE_LINE
from neurode.support.native import Call, inline, kernel
from neurode.support.native.primitives import item_size, prefetch

_MOST_BOOKED = 2**20  # runs in a calendar
_WORDS_PER_LINE = CACHE_LINE // 4
_RUNS_AHEAD = 12
_LINES_AHEAD = 24  # of a longer run, the processor fetches the rest by itself


class Arrivals:
    """One worker's view of a pathway. `collect` fills `due` with a count of runs, and then the runs."""

    def __init__(self, pathway: Pathway, bitmap: Bitmap, ring: Ring, share: Share) -> None:
        self._pathway, self._bitmap, self._share, synapses = pathway, bitmap, share, pathway.synapses
        span = range(share.start - pathway.first_target, share.stop - pathway.first_target)
        self.runs = runs = bitmap.runs
        if bitmap.is_empty:
            owner = share.team.workers, share.worker
            self.runs = runs = synapses.derived(owner, lambda: synapses.runs_within(span), span)

        shortest, longest = synapses.delay_range
        days = 1 << (longest - shortest).bit_length()
        worst = int(ring.capacities.sum()) * (longest - shortest + 1)
        page = RUN_WORDS * min(worst, len(runs.table), _MOST_BOOKED // days) | _WORDS_PER_LINE
        self._booked: NDArray[np.int32] = zeros(days, np.int32)
        self._is_complete_from = zeros(1, np.int64)
        self._longest_wait = longest - shortest
        self.due: NDArray[np.int32] = zeros(1 + max(page, RUN_WORDS * worst) + LOOK_AHEAD, np.int32)
        self.collect = _collect.bind(
            0, shortest, longest, pathway.first_step, pathway.last_step, ring.data, ring.length, ring.stride,
            ring.segments[ring.tiles], len(ring.tiles), pathway.first_source, len(runs.first) - 1, runs.first,
            runs.table, zeros(days * page, np.int32), days, page, self._booked, self._is_complete_from,
            self.due,
        )  # fmt: skip

    def deliver(self, target: NDArray[Any]) -> Call:
        """Adds the weights of static synapses to `target`."""
        synapses, own = self._pathway.synapses, target[self._pathway.first_target :]
        is_uniform = len(synapses.weights) == 1
        by_list = _deliver.bind(0, self.due, synapses.targets, synapses.weights, is_uniform, own)
        if not is_uniform:
            return by_list
        # Both are compiled now, since a mere change of size can call for the other.
        by_bits = self._bitmap.call(self._share, self.due, synapses.weights, target)
        return by_list if self._bitmap.is_empty else by_bits

    def take_up(self, now: int) -> None:
        """The calendar knows nothing of the spikes in flight at step `now`."""
        self._booked[:] = 0
        self._is_complete_from[0] = now + 1 + self._longest_wait


@kernel
def _collect(
    step: int,
    shortest: int,
    longest: int,
    first_step: int,
    last_step: int,
    ring: NDArray[np.int32],
    ring_length: int,
    ring_stride: int,
    segments: NDArray[np.int64],
    tiles: int,
    first_source: int,
    sources: int,
    first: NDArray[np.int64],
    table: NDArray[np.int32],
    calendar: NDArray[np.int32],
    days: int,
    page: int,
    booked: NDArray[np.int32],
    is_complete_from: NDArray[np.int64],
    due: NDArray[np.int32],
) -> None:
    """A day has a page of the calendar, of which `booked` words are used.

    Where a page is full or was never filled in, older spikes are read again from the ring, and book
    today's runs straight into `due`. That is slower, and gives the same list.
    """
    today = step & (days - 1)
    is_complete = step >= is_complete_from[0] and booked[today] + RUN_WORDS <= page
    listed = booked[today] if is_complete else 0
    for word in range(listed):
        due[1 + word] = calendar[today * page + word]
    booked[today] = 0
    oldest = step - (shortest if is_complete else longest)
    for stamp in range(max(oldest, first_step), min(step - shortest, last_step) + 1):
        for tile in range(tiles):
            head = slot_of(stamp, ring_length, ring_stride) + segments[tile]
            for k in range(ring[head] if days > 1 else 0):
                source = ring[head + 1 + k] - first_source
                if 0 <= source < sources:
                    prefetch_range(table, 3 * first[source], 3 * first[source + 1], _LINES_AHEAD)
            for k in range(ring[head]):
                source = ring[head + 1 + k] - first_source
                if not 0 <= source < sources:
                    continue
                for run in range(first[source], first[source + 1]):
                    arrival = stamp + table[3 * run + 2]
                    if arrival == step:
                        _put(due, 1 + listed, table, run)
                        listed += RUN_WORDS
                    elif stamp + shortest == step and booked[arrival & (days - 1)] + RUN_WORDS <= page:
                        day = arrival & (days - 1)
                        _put(calendar, day * page + booked[day], table, run)
                        booked[day] += RUN_WORDS
    due[0] = listed // RUN_WORDS


@inline
def _put(runs: NDArray[np.int32], place: int, table: NDArray[np.int32], run: int) -> None:
    runs[place], runs[place + 1], runs[place + 2] = table[3 * run], table[3 * run + 1], run


@kernel
def _deliver(
    step: int,
    due: NDArray[np.int32],
    targets: NDArray[Any],
    weights: NDArray[Any],
    is_uniform: bool,
    state: NDArray[Any],
) -> None:
    for place in range(-_RUNS_AHEAD, due[0]):
        if place + _RUNS_AHEAD < due[0]:
            coming = 1 + RUN_WORDS * (place + _RUNS_AHEAD)
            prefetch_range(targets, due[coming], due[coming + 1], _LINES_AHEAD)
            if not is_uniform:
                prefetch_range(weights, due[coming], due[coming + 1], _LINES_AHEAD)
        if place >= 0:
            start, stop = np.int64(due[1 + RUN_WORDS * place]), np.int64(due[2 + RUN_WORDS * place])
            if is_uniform:
                weight = weights[0]
                for k in range(start, stop):
                    state[targets[k]] += weight
            else:
                for k in range(start, stop):
                    state[targets[k]] += weights[k]


@inline
def prefetch_range(array: NDArray[Any], start: int, stop: int, most_lines: int) -> None:
    per_line = CACHE_LINE // item_size(array)
    for k in range(start, min(stop, start + most_lines * per_line), per_line):
        prefetch(array, k)
    prefetch(array, stop - 1)
