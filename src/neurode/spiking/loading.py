"""Reading what `saving` wrote.

Kernels check no bounds, so every index and shape is checked here before it can reach one.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neurode.spiking.connecting import Sides
from neurode.spiking.engine import poisson
from neurode.spiking.engine.drives import Drive, NoiseDrive, PoissonDrive, TimetableDrive
from neurode.spiking.engine.group import Group, Spikes
from neurode.spiking.engine.learning import Learning, Modulator
from neurode.spiking.engine.pathway import FOREVER, Pathway
from neurode.spiking.engine.pieces import keep_own
from neurode.spiking.engine.recording import Log, SpikeLog, StateLog, SynapseLog, Tape
from neurode.spiking.engine.runs import LONGEST_DELAY
from neurode.spiking.equations.expression import COUNTDOWN
from neurode.spiking.equations.model import Model
from neurode.spiking.inputs import Timetable
from neurode.spiking.loading_synapses import arrays_of_others, needed_pieces, read_piece, upgrade_version_1
from neurode.spiking.model import NeuronModel
from neurode.spiking.population import Population
from neurode.spiking.projection import Projection
from neurode.spiking.recorders import Recorder, SpikeRecorder, StateRecorder
from neurode.spiking.saving import KIND, VERSION, Record
from neurode.spiking.synapse_model import SynapseModel
from neurode.support.damage import are_all, checked_array, checking, ensure
from neurode.support.journal import Journal
from neurode.support.memory import require_memory
from neurode.support.storage import PathLike, load_archive
from neurode.units import registry, second, unit_with

if TYPE_CHECKING:
    from neurode.spiking.network import Network

_LARGEST_KEY = 2**63 - 16


def load(make: Callable[..., Network], path: PathLike) -> Network:
    ranks = make()._plan.ranks  # and a wrong number of threads is not the file's fault
    version, arrays, record = load_archive(path, KIND, VERSION, partial(arrays_of_others, ranks=ranks))
    with checking(path):
        ensure(record["seed"] is not None, "seed")
        if version == 1:
            upgrade_version_1(record, arrays)
        net = make(record["dt"] * second, seed=record["seed"], precision=record["precision"])
        _Reader(net, arrays, Path(path).resolve()).fill(record)
    return net


def _whole(record: Record, name: str, low: int = 0, high: int = FOREVER) -> int:
    ensure(type(record[name]) is int and low <= record[name] <= high, name)
    return int(record[name])


def _key(record: Record) -> int:
    return _whole(record, "key", high=_LARGEST_KEY)


class _Reader:
    def __init__(self, net: Network, arrays: dict[str, NDArray[Any]], path: Path) -> None:
        self._net, self._simulation, self._plan = net, net._simulation, net._simulation.plan
        self._arrays, self._path = arrays, path

    def fill(self, record: Record) -> None:
        net, plan = self._net, self._plan
        plan.step, net._owed, net.notes = _whole(record, "step"), float(record["owed"]), dict(record["notes"])
        ensure(abs(net._owed) <= plan.clock.dt, "the time")
        ensure(are_all(str, [part["name"] for part in record["parts"]]), "a name")
        plan.groups += map(self._group, record["groups"])
        plan.pathways += (self._pathway(pathway, record) for pathway in record["pathways"])
        for part in record["parts"]:
            net._parts[part["name"]] = self._part(part)
        net._projection_count = len(net.projections)
        for group in plan.groups:
            self._simulation.parameters_changed(group)

    def _array(
        self, record: Record, name: str, dtype: DTypeLike | None, *shapes: tuple[int, ...], within: Any = None
    ) -> NDArray[Any]:
        return checked_array(self._arrays[record[name]], name, dtype, *shapes, within=within)

    def _ids(self, record: Record, name: str, group: Group) -> NDArray[np.int64]:
        ids = self._array(record, name, np.int64, within=(0, group.size - 1))
        ensure(0 < len(ids) == np.count_nonzero(np.bincount(ids)), name)
        return ids

    def _selection(self, record: Record) -> Population:
        group = self._plan.groups[record["group"]]
        return Population(self._simulation, group, self._ids(record, "ids", group))

    def _group(self, record: Record) -> Group:
        size, stored = _whole(record, "size", 1, 2**31 - 1), record["model"]
        values = {name: self._array(record["values"], name, None, (), (size,)) for name in record["values"]}
        require_memory(
            size * (64 + 16 * len(values)), f"The neurons in {self._path}", "Use a larger machine."
        )
        ensure([values[x].dtype in (np.float32, np.float64) for x in values if x != COUNTDOWN], "a value")
        model = NeuronModel(
            stored["equations"],
            **{name: stored[name] for name in ("threshold", "reset", "refractory", "method")},
            parameters={
                x: registry.Quantity(values[x].copy(), unit_with(stored["units"][x]))
                for x in stored["parameters"]
            },
            initial=record["initial"],
        )
        model.kind, model.inputs = str(stored["kind"]), dict(stored["inputs"])
        _require_again(model, stored)
        ensure(values.keys() == {*model.settable, COUNTDOWN}, "the list of values")
        checked_array(values[COUNTDOWN], "a refractory period", float, (), (size,), within=(0, 2**31 - 1))
        ensure(are_all(str, [*model.inputs.values(), *model.initial.values()]), "the model")
        ensure(not (record["is_replay"] and model.units), "a replay with equations")
        born = _whole(record, "born", high=self._plan.step)
        group = Group(
            str(record["name"]), size, model, _key(record), born, values, draws=_whole(record, "draws")
        )
        if record["is_replay"]:
            group.replay = self._spikes(record["spikes"], size, last_step=FOREVER, may_repeat=True)
        else:
            group.recent = self._spikes(record["spikes"], size, last_step=self._plan.step, may_repeat=False)
        for each in record["drives"]:
            group.drives.append(drive := self._drive(each, group))
            if each["is_value"]:
                group.own_signals[drive.variable] = drive
        return group

    def _spikes(self, record: Record, size: int, *, last_step: int, may_repeat: bool) -> Spikes:
        steps = self._array(record, "steps", np.int64, within=(0, last_step))
        neurons = self._array(record, "neurons", np.int32, steps.shape, within=(0, size - 1))
        later, higher = np.diff(steps), np.diff(neurons)
        ensure((later > 0) | ((later == 0) & (higher >= (0 if may_repeat else 1))), "the order of spikes")
        return Spikes(steps, neurons)

    def _drive(self, record: Record, group: Group) -> Drive:
        variable, neurons, model = record["variable"], self._ids(record, "neurons", group), group.model
        is_poisson = record["kind"] == "poisson"
        allowed = model.variables if is_poisson else set(model.settable) - {*model.slopes, *model.reset}
        ensure(variable in allowed and np.all(np.diff(neurons) > 0), "a drive")
        if record["kind"] == "noise":
            mean, std, state = (
                self._array(record, name, np.float64, neurons.shape) for name in ("mean", "std", "state")
            )
            return NoiseDrive(variable, neurons, mean, std, float(record["decay"]), _key(record), state)
        steps = self._array(record, "steps", np.int64, within=(0, FOREVER))
        ensure(steps[0] == 0 and np.all(np.diff(steps) >= 0), "a signal")
        shapes = (len(steps), 1), (len(steps), len(neurons))
        limits = (0, poisson.LARGEST_MEAN) if is_poisson else None
        timetable = Timetable(steps, self._array(record, "values", np.float64, *shapes, within=limits))
        if is_poisson:
            return PoissonDrive(variable, neurons, timetable, float(record["weight"]), _key(record))
        return TimetableDrive(variable, neurons, timetable)

    def _pathway(self, record: Record, network: Record) -> Pathway:
        source, target = (self._plan.groups[record[side]] for side in ("source", "target"))
        first_source = _whole(record, "first_source", high=source.size - 1)
        first_target = _whole(record, "first_target", high=target.size - 1)
        variable, learning = record["variable"], record["learning"]
        ensure(variable in target.model.variables or (variable is None and learning), "a target variable")
        room, plan = target.size - first_target, self._plan
        learning = learning and self._learning(learning, room)
        targets = learning.targets if learning else room
        ensure(record["pieces"][-1]["stop"] == room, "the list of pieces")
        pieces = [
            read_piece(piece, self._arrays, targets, learning, plan.precision)
            for piece in needed_pieces(network, record, plan.ranks)
        ]
        layouts = {
            (len(x.synapses.runs.first), x.synapses.targets.dtype, x.listed_at is None) for x in pieces
        }
        ensure(len(layouts) == 1, "the list of pieces")
        pathway = Pathway(
            source,
            target,
            variable,
            first_source,
            first_target,
            pieces[0].synapses,
            _key(record),
            _whole(record, "first_step"),
            _whole(record, "last_step"),
            learning,
            _whole(record, "draws"),
        )
        keep_own(pathway, plan, pieces)
        for places in (x.listed_at for x in pieces if x.listed_at is not None):
            checked_array(places, "listed_at", None, within=(0, pathway.synapses.total - 1))
        if (stored_at := pathway.synapses.stored_at) is not None:
            ensure(np.bincount(stored_at) == 1, "listed_at")
        return pathway

    def _learning(self, record: Record, room: int) -> Learning:
        stored, plan, modulator = record["model"], self._plan, None
        units = {name: unit_with(stored["units"][name]) for name in stored["parameters"]}
        weight_unit = unit_with(stored["units"]["w"])
        ensure(stored["statements"].keys() == {"on_pre", "on_post", "on_modulation"}, "a rule")
        model = SynapseModel(stored["equations"], stored["statements"], units, weight_unit, stored["to"])
        _require_again(model, stored)
        if timing := record.get("modulator"):
            cells, delay = self._selection(timing), _whole(timing, "delay", 1, LONGEST_DELAY)
            modulator = Modulator(cells._group, cells.ids, delay, _whole(timing, "first_step"))
        scopes = model.scopes(record["individual"])
        learning = Learning(
            model, plan.clock, plan.precision, _whole(record, "targets", 1, room), modulator, scopes
        )
        learning.initial = {name: float(value) for name, value in record["initial"].items()}
        learning.active = bool(record["active"])
        return learning

    def _part(self, record: Record) -> Population | Projection | Recorder:
        if record["kind"] == "population":
            group = self._plan.groups[record["group"]]
            return Population(self._simulation, group, np.arange(group.size))
        return self._projection(record) if record["kind"] == "projection" else self._recorder(record)

    def _projection(self, record: Record) -> Projection:
        sides = Sides(self._selection(record["source"]), self._selection(record["target"]))
        pathway = self._plan.pathways[record["pathway"]]
        sources, targets = sides.span
        agreements = [
            (sides.source._group, sides.target._group) == (pathway.source, pathway.target),
            pathway.last_step == FOREVER,
            sides.first == (pathway.first_source, pathway.first_target),
            sources == len(pathway.synapses.runs.first) - 1,
            pathway.learning.targets == targets
            if pathway.learning
            else pathway.synapses.targets.max(initial=0) < targets,
        ]
        ensure(agreements, "a projection's slices")
        return Projection(record["name"], sides, pathway, unit_with(record["unit"]))

    def _recorder(self, record: Record) -> Recorder:
        since = _whole(record, "since", high=self._plan.step)
        log: Log
        recorder: Recorder
        if record["kind"] == "spikes":
            cells = self._selection(record)
            log = SpikeLog(Tape.of_spikes(since), cells._group, cells.ids)
            recorder = SpikeRecorder(record["name"], self._simulation, log, cells.ids)
        else:
            ids = self._array(record, "ids", np.int64)
            log, unit = self._samples(record, Tape.of_samples(since, len(ids), self._plan.precision), ids)
            recorder = StateRecorder(record["name"], self._simulation, log, ids, unit)
        rows, blank = record["rows"], log.tape.blank
        count = len(self._arrays[rows["times"]])
        log.tape.add(
            {x: self._array(rows, x, like.dtype, (count, *like.shape[1:])) for x, like in blank.items()}
        )
        if stream := record.get("stream"):
            path = (self._path.parent / stream["path"]).resolve()
            header = recorder._stream_header()[:2]
            log.tape.journal = Journal(path, *header, stream["token"], _whole(stream, "last"))
        self._plan.logs.append(log)
        return recorder

    def _samples(
        self, record: Record, tape: Tape, ids: NDArray[np.int64]
    ) -> tuple[StateLog | SynapseLog, Any]:
        """The log of a neuron's or a synapse's variable, and its unit."""
        variable, every = record["variable"], _whole(record, "every", 1)
        if record["kind"] == "state":
            cells = self._selection(record)
            cells._formula(variable)
            return StateLog(tape, cells._group, ids, variable, every), cells.model.units[variable]
        pathway = self._plan.pathways[record["pathway"]]
        [projection] = (each for each in self._net.projections if each._pathway is pathway)
        places = self._array(record, "places", np.int64, ids.shape, within=(-1, len(projection) - 1))
        ensure(len(ids), "a recorder of no synapses")
        variable, unit = projection._stored_as(variable)
        return SynapseLog(tape, pathway, places, variable, every), unit


def _require_again(model: Model, stored: Record) -> None:
    model.requirements.clear()
    for condition, fix in stored["requirements"]:
        model.require(condition, fix)
