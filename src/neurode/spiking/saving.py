"""Writing a network to an archive: JSON for its structure, with each array under a name of its own.

This file and `loading` define the format. It holds state, not history: equations as text, values in SI
units, steps as integers. Random streams need only their keys, since draws are addressed by step.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from neurode.errors import NeurodeError
from neurode.spiking.engine.drives import Drive, NoiseDrive, PoissonDrive, TimetableDrive
from neurode.spiking.engine.group import Group
from neurode.spiking.engine.learning import Learning
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.pieces import Piece, piece_of
from neurode.spiking.engine.recording import SpikeLog, SynapseLog
from neurode.spiking.equations.model import Model
from neurode.spiking.population import Population
from neurode.spiking.projection import Projection
from neurode.spiking.recorders import Recorder
from neurode.support.storage import PathLike, save_archive
from neurode.units import exponents_of

if TYPE_CHECKING:
    from neurode.spiking.network import Network

KIND = "a spiking network"
VERSION = 2
_SAVING = "saving the network"
Record = dict[str, Any]


def save(net: Network, path: PathLike) -> None:
    """The first rank writes. It fetches the others' synapses one array at a time."""
    net._simulation.share_state()
    ranks, writer = net._plan.ranks, _Writer(net, Path(path).resolve())
    record = writer.network()

    def write(arrays: Mapping[str, ArrayLike]) -> None:
        try:
            save_archive(path, KIND, VERSION, arrays, record)
        except (TypeError, ValueError) as error:
            raise NeurodeError(
                f"The network's notes cannot be saved: {error}. Keep to what JSON holds."
            ) from None

    ranks.hand_in(writer.arrays, write, _SAVING)


class _Writer:
    def __init__(self, net: Network, path: Path) -> None:
        self.arrays: dict[str, ArrayLike] = {}
        self._net, self._plan, self._path = net, net._simulation.settled(), path

    def network(self) -> Record:
        net, plan = self._net, self._plan
        return {
            "dt": plan.clock.dt,
            "precision": plan.precision,
            "seed": net.seed,
            "step": plan.step,
            "owed": net._owed,
            "notes": net.notes,
            "groups": [self._group(group) for group in plan.groups],
            "pathways": [self._pathway(pathway) for pathway in plan.pathways],
            "parts": [{"name": name} | self._part(part) for name, part in net._parts.items()],
        }

    def _keep(self, **arrays: ArrayLike) -> dict[str, str]:
        return self._keep_all(arrays)

    def _keep_all(self, arrays: Mapping[str, ArrayLike]) -> dict[str, str]:
        """Store arrays that all ranks have alike, and give the name under which each went."""
        return {} if self._plan.ranks.index else self._keep_own(arrays)

    def _keep_own(self, arrays: Mapping[str, ArrayLike]) -> dict[str, str]:
        names = {name: f"{self._plan.ranks.index}.{len(self.arrays) + k}" for k, name in enumerate(arrays)}
        self.arrays |= {names[name]: array for name, array in arrays.items()}
        return names

    def _group(self, group: Group) -> Record:
        model = group.model
        spikes = group.recent if group.replay is None else group.replay
        extras = {"kind": model.kind, "method": model.method, "inputs": model.inputs}
        return {
            "name": group.name,
            "size": group.size,
            "key": group.key,
            "born": group.born,
            "draws": group.draws,
            "model": _model(model) | model.texts | extras,
            "initial": {name: value for name, value in model.initial.items() if isinstance(value, str)},
            "values": self._keep_all(group.values),
            "is_replay": group.replay is not None,
            "spikes": self._keep(steps=spikes.steps, neurons=spikes.neurons),
            "drives": [
                self._drive(each) | {"is_value": each in group.own_signals.values()} for each in group.drives
            ],
        }

    def _drive(self, drive: Drive) -> Record:
        record: Record = {"variable": drive.variable, **self._keep(neurons=drive.neurons)}
        if isinstance(drive, TimetableDrive):
            return record | {"kind": "schedule"} | self._keep(**drive.timetable._asdict())
        if isinstance(drive, PoissonDrive):
            arrays = self._keep(**drive.means._asdict())
            return record | {"kind": "poisson", "weight": drive.weight, "key": drive.key} | arrays
        assert isinstance(drive, NoiseDrive)
        arrays = self._keep(mean=drive.mean, std=drive.std, state=drive.state)
        return record | {"kind": "noise", "decay": drive.decay, "key": drive.key} | arrays

    def _pathway(self, pathway: Pathway) -> Record:
        plain = ("variable", "first_source", "first_target", "key", "first_step", "last_step", "draws")
        return {
            "source": self._plan.groups.index(pathway.source),
            "target": self._plan.groups.index(pathway.target),
            **{name: getattr(pathway, name) for name in plain},
            "pieces": self._plan.ranks.gather(self._piece(piece_of(pathway, self._plan)), _SAVING),
            "learning": pathway.learning and self._learning(pathway.learning),
        }

    def _piece(self, piece: Piece) -> Record:
        synapses, runs = piece.synapses, piece.synapses.runs
        arrays = {
            "targets": synapses.targets,
            "weights": synapses.weights,
            "runs_per_source": np.diff(runs.first),
            "run_lengths": runs.lengths(),
            "run_delays": runs.table[:, 2],
            **({} if piece.listed_at is None else {"listed_at": piece.listed_at}),
        }
        span = {"start": piece.span.start, "stop": piece.span.stop}
        return span | {"arrays": self._keep_own(arrays), "values": self._keep_own(piece.values)}

    def _learning(self, learning: Learning) -> Record:
        model, modulator = learning.model, learning.modulator
        record = {
            "model": _model(model) | {"statements": model.statements, "to": model.to},
            "targets": learning.targets,
            "individual": [name for name, scope in learning.scopes.items() if scope == "synapse"],
            "initial": learning.initial,
            "active": learning.active,
        }
        if modulator:
            timing = {"delay": modulator.delay, "first_step": modulator.first_step}
            record["modulator"] = self._selection(modulator.group, modulator.neurons) | timing
        return record

    def _part(self, part: Population | Projection | Recorder) -> Record:
        if isinstance(part, Population):
            return {"kind": "population", "group": self._plan.groups.index(part._group)}
        if isinstance(part, Projection):
            sides = {"source": part.source, "target": part.target}
            return {
                "kind": "projection",
                "pathway": self._plan.pathways.index(part._pathway),
                "unit": exponents_of(part._unit),
                **{side: self._selection(cells._group, cells.ids) for side, cells in sides.items()},
            }
        log = part._log
        log.tape.write(self._plan.clock, self._plan.step, self._plan.ranks)
        record: Record = {"since": log.tape.since, "rows": self._keep_all(log.tape.unwritten())}
        if journal := log.tape.journal:
            self._plan.ranks.once(journal.sync, _SAVING)
            if journal.path == self._path:
                raise NeurodeError(
                    f"{part.name!r} streams to {self._path}. Save the network under another name."
                )
            same_drive = journal.path.drive == self._path.drive
            place = Path(os.path.relpath(journal.path, self._path.parent)) if same_drive else journal.path
            record["stream"] = {"path": place.as_posix(), "token": journal.token, "last": journal.last}
        if isinstance(log, SpikeLog):
            return record | {"kind": "spikes"} | self._selection(log.group, log.neurons)
        record |= {"variable": log.variable, "every": log.every}
        if isinstance(log, SynapseLog):
            arrays = self._keep(places=log.places, ids=part._ids)
            return record | {"kind": "synapses", "pathway": self._plan.pathways.index(log.pathway)} | arrays
        return record | {"kind": "state"} | self._selection(log.group, log.neurons)

    def _selection(self, group: Group, ids: ArrayLike) -> Record:
        return {"group": self._plan.groups.index(group), **self._keep(ids=ids)}


def _model(model: Model) -> Record:
    return {
        "equations": model.equations,
        "units": {name: exponents_of(unit) for name, unit in model.units.items()},
        "parameters": [name for name in model.units if name not in model.definitions],
        "requirements": [[each.text, each.fix] for each in model.requirements],
    }
