"""The compiled loop over steps, and how threads keep in step with one another.

There is no barrier. Each worker publishes the last step whose spikes it has written, and waits only
when it needs spikes that another has not published. With delays, that is seldom.
"""

import ctypes
import math
import time
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.engine.buffers import zeros
from neurode.support.memory import CACHE_LINE
from neurode.support.native import Call, inline, kernel
from neurode.support.native.primitives import atomic_min, call, load_acquire, store_at, store_release
from neurode.support.threads import usable_cores, yield_address

# The words of `Team.control`. Each worker's published step follows on cache lines of its own.
_END, _HORIZON, _DEADLINE, _WISH, _ENDING = range(5)
_NEVER = 2**62
_SPACING = 2 * CACHE_LINE // 8
_SPINS_BEFORE_YIELDING = 20_000

_CLOCK = ctypes.CFUNCTYPE(ctypes.c_int64)(time.perf_counter_ns)


class Routine:
    """Kernel calls that run in order at each step. Each takes the step as its first argument."""

    def __init__(self, calls: Sequence[Call], control: NDArray[np.int64]) -> None:
        self._calls = calls
        self._loop = _repeat.bind(0, _table_of(calls), len(calls), control)

    def run(self, first_step: int) -> None:
        self._loop.block[0] = first_step
        self._loop()


class Team:
    """Workers that run their routines side by side, none more than `lead` steps ahead of another.

    With `has_partners`, the other ranks count as one more worker, whose spikes an exchange publishes.
    """

    def __init__(self, workers: int, lead: int, has_partners: bool) -> None:
        self.workers, self.lead = workers, lead
        self._publishers = workers + has_partners
        self.control: NDArray[np.int64] = zeros(_SPACING * (self._publishers + 1), np.int64)
        self.control[_HORIZON] = lead + 1 if workers > 1 else 0
        self.control[_ENDING] = _WISH if has_partners else _END
        self._published = self.control[_SPACING::_SPACING]
        self.exchanged = self.control[-_SPACING:]  # begins with the last step whose spikes were exchanged
        self._exchange: list[Call] = []

    def publish(self, worker: int) -> list[Call]:
        return self._unless_alone(_publish.bind(0, self.control, _SPACING * (worker + 1)))

    def wait(self) -> list[Call]:
        """Holds a worker until all have published the spikes of `lead` steps ago."""
        return self._unless_alone(self._waiting(self.lead, self._publishers))

    def exchange(self, calls: list[Call]) -> Call:
        """Makes `calls` every `lead` steps and at the end, once all workers have published."""
        self._exchange = [self._waiting(0, self.workers), *calls, *self.publish(self.workers)]
        table = _table_of(self._exchange)
        return _at_intervals.bind(0, table, len(table), self.control, self.exchanged, self.lead)

    def _waiting(self, delay: int, publishers: int) -> Call:
        spins = _SPINS_BEFORE_YIELDING if self.workers <= usable_cores() else 0
        give_way, clock = yield_address(), ctypes.cast(_CLOCK, ctypes.c_void_p).value or 0
        return _wait.bind(0, delay, self.control, publishers, zeros(1, np.int64), spins, give_way, clock)

    def _unless_alone(self, call: Call) -> list[Call]:
        """The call is made either way, so that a new number of threads compiles nothing."""
        return [call] if self._publishers > 1 else []

    def run(
        self, routines: Sequence[Routine], now: int, steps: int, pool: Executor, patience: float = math.inf
    ) -> int:
        """Run up to `steps` steps after `now`, and return the last one done.

        Workers that find themselves waiting after `patience` seconds end the run early.
        """
        self._published[:] = now
        self.control[_END], self.control[_WISH] = now + steps, _NEVER
        self.control[_DEADLINE] = time.perf_counter_ns() + int(patience * 1e9) if patience < math.inf else 0
        helpers = [pool.submit(routine.run, now + 1) for routine in routines[1:]]
        try:
            routines[0].run(now + 1)
        finally:
            for helper in helpers:
                helper.result()
        return int(self.control[_END])


def _table_of(calls: Sequence[Call]) -> NDArray[np.int64]:
    return np.array([(each.entry, each.address) for each in calls], dtype=np.int64)


@inline
def end_soon(step: int, control: NDArray[np.int64]) -> None:
    """End the run at the first step that no worker can have passed. Among ranks, that is only a wish."""
    atomic_min(control, control[_ENDING], step + control[_HORIZON])


@inline
def wishes_to_end(control: NDArray[np.int64]) -> bool:
    return load_acquire(control, _WISH) < _NEVER


@inline
def grant_end(step: int, control: NDArray[np.int64]) -> None:
    """During an exchange, which no worker can finish the next step without."""
    atomic_min(control, _END, step + 1)


@inline
def _call_all(step: int, calls: NDArray[np.int64], count: int) -> None:
    for k in range(count):
        store_at(calls[2 * k + 1], step)
        call(calls[2 * k], calls[2 * k + 1])


@kernel
def _repeat(step: int, calls: NDArray[np.int64], count: int, control: NDArray[np.int64]) -> None:
    while step <= load_acquire(control, _END):
        _call_all(step, calls, count)
        step += 1


@kernel
def _at_intervals(
    step: int,
    calls: NDArray[np.int64],
    count: int,
    control: NDArray[np.int64],
    last: NDArray[np.int64],
    interval: int,
) -> None:
    if step == min(last[0] + interval, control[_END]):
        _call_all(step, calls, count)


@kernel
def _publish(step: int, control: NDArray[np.int64], place: int) -> None:
    store_release(control, place, step)


@kernel
def _wait(
    step: int,
    delay: int,
    control: NDArray[np.int64],
    workers: int,
    known: NDArray[np.int64],
    spins: int,
    give_way: int,
    clock: int,
) -> None:
    """`known` remembers how far all had got, which spares reading the others' cache lines."""
    while known[0] < step - delay:
        slowest = step
        for worker in range(workers):
            slowest = min(slowest, load_acquire(control, _SPACING * (worker + 1)))
        known[0] = slowest
        spins -= 1
        if spins < 0 and slowest < step - delay:
            call(give_way, 0)
            if control[_DEADLINE] and call(clock, 0) > control[_DEADLINE]:
                end_soon(step, control)
