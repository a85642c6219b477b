"""A plan lowered to kernel calls, ready to run on any number of workers."""

import math
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from neurode.errors import SimulationError
from neurode.spiking.engine.balance import Loads, cut, neurons_to_update
from neurode.spiking.engine.chance import Chance, fixed_chance
from neurode.spiking.engine.drives import NoiseDrive
from neurode.spiking.engine.exchange import Exchange
from neurode.spiking.engine.group import Group
from neurode.spiking.engine.neurons import Neurons
from neurode.spiking.engine.pacing import Pacer, worker_choices
from neurode.spiking.engine.plan import RUNNING, Plan
from neurode.spiking.engine.recording import Log, SpikeLog, StateLog
from neurode.spiking.engine.replay import Replay
from neurode.spiking.engine.ring import Emitter, Ring
from neurode.spiking.engine.sampling import SampleBuffer, SpikeBuffer, state_buffer, synapse_buffer
from neurode.spiking.engine.schedule import Schedule
from neurode.spiking.engine.scheduler import Team
from neurode.spiking.engine.share import part_within

_LONGEST_LEAD = 16  # steps by which one worker may run ahead of another, if delays allow
_LONGEST_BETWEEN_EXCHANGES = 128


class Program:
    """While a program exists, the plan's variables are views of its arrays. `write_back` updates the rest."""

    def __init__(self, plan: Plan, threads: int | None, loads: Loads) -> None:
        self._plan = plan
        neurons = neurons_to_update(plan, plan.groups)
        choices = [threads] if threads else worker_choices(neurons, plan.ranks)
        self._pacer = Pacer(choices, neurons)
        self._delays = [pair for pathway in plan.pathways for pair in pathway.delays_from()]
        longest_lead = _LONGEST_LEAD if plan.ranks.count == 1 else _LONGEST_BETWEEN_EXCHANGES
        self._lead = min([longest_lead, *(delay for _, delay in self._delays)])

        self.tiles = choices[-1]
        bounds = cut(plan, loads, self.tiles)
        self._emitters = {group: self._emitter(group, bounds[group]) for group in plan.groups}
        self._neurons = {group: each for group, each in self._emitters.items() if isinstance(each, Neurons)}
        self._buffers = [self._buffer(log) for log in plan.logs]
        self._most_steps = min((each.most_steps for each in self._buffers), default=SpikeBuffer.most_steps)
        self._schedules = {workers: self._schedule(workers) for workers in {choices[0], choices[-1]}}
        self._current: Schedule | None = None
        self._pool, self._process = ThreadPoolExecutor(self.tiles), os.getpid()

    def refresh(self, group: Group) -> bool:
        """Take up a group's new parameters. False if that needs another program."""
        return self._emitters[group].refresh()

    def write_back(self) -> None:
        for group, emitter in self._emitters.items():
            group.recent = emitter.ring.spikes(self._plan.step)
        if self._current:
            self._current.write_back()

    def share_state(self) -> None:
        """Bring every rank's copy of the neurons up to date, so that each can read them by itself."""
        plan = self._plan
        if plan.ranks.count == 1:
            return
        arrays, own = [], []
        for group, neurons in self._neurons.items():
            here = plan.own(group)
            for name in sorted(neurons.arrays.keys() & group.values.keys()):
                arrays.append(neurons.arrays[name])
                own.append(slice(here.start, here.stop))
            for drive in group.drives:
                if isinstance(drive, NoiseDrive):
                    arrays.append(drive.state)
                    own.append(part_within(drive.neurons, here))
        parts = [(part, array[part]) for array, part in zip(arrays, own, strict=True)]
        for theirs in plan.ranks.gather(parts, RUNNING):
            for array, (part, values) in zip(arrays, theirs, strict=True):
                array[part] = values

    def advance(self, until: int) -> int:
        """Run one slice of the steps up to `until`, and return the number of workers that ran it."""
        plan, before = self._plan, self._plan.step
        workers, steps, patience = self._pacer.plan(until - before)
        schedule = self._switch_to(workers)
        if self._process != os.getpid():  # threads do not survive a fork
            self._pool, self._process = ThreadPoolExecutor(self.tiles), os.getpid()

        steps = min(self._most_steps, *plan.ranks.gather(steps, RUNNING))
        started = time.perf_counter()
        plan.step = schedule.team.run(schedule.routines, before, steps, self._pool, patience)
        self._pacer.record(workers, plan.step - before, time.perf_counter() - started)
        for buffer in self._buffers:
            buffer.drain(before, plan.step)
        self._raise_first_fault()
        return workers

    def _emitter(self, group: Group, bounds: NDArray[np.int64]) -> Emitter:
        plan = self._plan
        longest = max((delay for source, delay in self._delays if source is group), default=0)
        history = longest + self._lead + 2
        if group.replay is not None:
            return Replay(group, group.replay, bounds, history, plan.step)
        ring = Ring(bounds, np.diff(bounds), history, group.recent, plan.step)
        if chance := fixed_chance(group):
            return Chance(group, chance, ring, plan.clock)
        return Neurons(group, plan.received_by(group), ring, plan.clock, plan.precision)

    def _buffer(self, log: Log) -> SpikeBuffer | SampleBuffer:
        if isinstance(log, SpikeLog):
            return SpikeBuffer(log, self._emitters[log.group].ring, self._lead, self._plan)
        if isinstance(log, StateLog):
            return state_buffer(log, self._emitters[log.group].arrays, self._plan)
        return synapse_buffer(log, self._plan)

    def _schedule(self, workers: int) -> Schedule:
        plan, has_partners = self._plan, self._plan.ranks.count > 1
        team = Team(workers, self._lead, has_partners)
        rings = [each.ring for each in self._neurons.values()]
        exchange = Exchange(plan.ranks, rings, team) if has_partners else None
        return Schedule(team, self._emitters, plan.pathways, self._buffers, exchange)

    def _switch_to(self, workers: int) -> Schedule:
        if workers not in self._schedules:
            self._schedules[workers] = self._schedule(workers)
        if (schedule := self._schedules[workers]) is not self._current:
            if self._current:
                self._current.write_back()
            schedule.take_up(self._plan.step)
            self._current = schedule
        return schedule

    def _raise_first_fault(self) -> None:
        faults = [
            (fault, group.name) for group, each in self._neurons.items() if (fault := each.take_fault())
        ]
        if faults := [each for own in self._plan.ranks.gather(faults, RUNNING) for each in own]:
            fault, name = min(faults, key=lambda pair: pair[0].step)
            raise SimulationError(
                f"In population {name!r}, {fault.variable} of neuron {fault.neuron} became "
                f"{'NaN' if math.isnan(fault.value) else 'infinite'} at t = "
                f"{1000 * self._plan.clock.seconds(fault.step):.10g} ms. Check its equations, parameters and "
                "input; if they are right, use a smaller dt or method='exponential_rk4'."
            )
