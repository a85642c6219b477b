"""A plan together with its program, which is made when needed and dropped when the plan changes."""

import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from neurode.errors import FileError, SimulationError
from neurode.spiking.engine.agreement import agree_on_state, agree_on_structure
from neurode.spiking.engine.balance import Loads, better_loads
from neurode.spiking.engine.group import Group
from neurode.spiking.engine.plan import RUNNING, Plan
from neurode.spiking.engine.program import Program
from neurode.spiking.engine.recording import SpikeLog, Tape
from neurode.support.memory import require_memory
from neurode.support.progress import Progress, deferred_interrupt
from neurode.support.randomness import derive_key

_FIRST_BALANCING = 0.15  # seconds of running on several threads


class Simulation:
    def __init__(self, plan: Plan, seed: int, threads: int | None) -> None:
        self.plan = plan
        self.seed = seed
        self.threads = threads
        self._program: Program | None = None
        self._loads: Loads = {}
        self._until_balancing = self._balancing_interval = _FIRST_BALANCING
        self._stale: set[Group] = set()
        self._steps_by_threads: Counter[int] = Counter({threads or 1: 0})

    @property
    def threads_used(self) -> int:
        return self._steps_by_threads.most_common(1)[0][0]

    @property
    def build_threads(self) -> int:
        return self.threads or self.plan.ranks.cores

    def key(self, *path: int | str) -> int:
        return derive_key(self.seed, *path)

    def settled(self) -> Plan:
        """The plan, with all that the program knows written back, to be read."""
        if self._program:
            self._program.write_back()
        return self.plan

    def editing(self) -> Plan:
        """The plan, about to change in structure."""
        plan, self._program = self.settled(), None
        return plan

    def parameters_changed(self, group: Group) -> None:
        self._stale.add(group)

    def program(self) -> Program:
        for group in filter(self._stale.__contains__, self.plan.groups):
            group.check(self.plan.clock)
            if self._program and not self._program.refresh(group):
                self.editing()
        self._stale.clear()
        if not self._program:
            plan = self.plan
            plan.pathways = [
                each for each in plan.pathways if each.last_step + each.synapses.delay_range[1] > plan.step
            ]
            self._program = Program(plan, self.threads, self._loads)
        return self._program

    def prepare(self) -> None:
        """Make the program, once it is sure that all ranks describe one network."""
        plan = self.plan
        if plan.ranks.count > 1:
            if plan.ranks.any(not self._program, "preparing to run"):  # programs are made together
                agree_on_structure(self.editing())
            agree_on_state(plan)
        self.program()

    def run(self, steps: int, show_progress: bool, between_slices: Callable[[], None]) -> None:
        plan = self.plan
        kept = [log for log in plan.logs if not isinstance(log, SpikeLog) and not log.tape.journal]
        samples = sum(steps // log.every * log.tape.blank["values"].shape[1] for log in kept)
        fix = "Record fewer neurons, or less often with every=1 * ms, or to a file with stream_to(path)."
        require_memory(16 * samples, "The state recorded in this run", fix)
        plan.ranks.agree((plan.step, steps), "how long to run")
        self.prepare()
        progress = Progress(f"Simulating {plan.clock.seconds(steps):g} s")
        streams, end = [log.tape for log in plan.logs if log.tape.journal], plan.step + steps
        with deferred_interrupt() as interrupts, closing(progress), self._finishing(streams):
            while plan.step < end:
                if plan.ranks.any(bool(interrupts), RUNNING):
                    interrupts.append(signal.SIGINT)
                    break
                self._advance(end)
                self._write([tape for tape in streams if plan.ranks.any(tape.is_due, RUNNING)])
                between_slices()
                if show_progress and not plan.ranks.index:
                    progress.update(1 - (end - plan.step) / steps)

    def share_state(self) -> None:
        if self._program:
            self._program.share_state()

    def _advance(self, end: int) -> None:
        before, started = self.plan.step, time.perf_counter()
        workers = self.program().advance(end)
        self._steps_by_threads[workers] += self.plan.step - before
        if workers > 1 and self.plan.ranks.count == 1:
            self._balance_if_due(time.perf_counter() - started)

    @contextmanager
    def _finishing(self, streams: list[Tape]) -> Iterator[None]:
        """Leaves state and streams up to date, unless an error strikes that other ranks may not share."""
        try:
            yield
        except (SimulationError, FileError):
            self.share_state()
            self._write(streams)
            raise
        self.share_state()
        self._write(streams)

    def _balance_if_due(self, seconds_run: float) -> None:
        self._until_balancing -= seconds_run
        if self._until_balancing < 0:
            self._until_balancing = self._balancing_interval = 3 * self._balancing_interval
            if loads := better_loads(self.settled(), self._loads, self.program().tiles):
                self._loads = loads
                self.editing()

    def _write(self, tapes: list[Tape]) -> None:
        for tape in tapes:
            tape.write(self.plan.clock, self.plan.step, self.plan.ranks)

    def __getstate__(self) -> dict[str, Any]:
        self.editing()  # a program holds addresses, which mean nothing to a copy
        return self.__dict__
