"""What each worker of a team does in one step."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from neurode.spiking.engine.bitmap import bitmap_of
from neurode.spiking.engine.delivery import Arrivals
from neurode.spiking.engine.exchange import Exchange
from neurode.spiking.engine.group import Group
from neurode.spiking.engine.neurons import Neurons
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.plastic import PlasticShare, skipped_by
from neurode.spiking.engine.recording import StateLog
from neurode.spiking.engine.ring import Emitter
from neurode.spiking.engine.sampling import SampleBuffer, SpikeBuffer
from neurode.spiking.engine.scheduler import Routine, Team
from neurode.spiking.engine.share import Share, share_of
from neurode.support.native import Call


@dataclass
class _Phases:
    """Input comes before the update (`early`) only if the threshold or reset needs it."""

    opening: list[Call] = field(default_factory=list)
    early_arrivals: list[Call] = field(default_factory=list)
    late_drives: list[Call] = field(default_factory=list)
    late_arrivals: list[Call] = field(default_factory=list)
    learning: list[Call] = field(default_factory=list)
    plastic: dict[Pathway, PlasticShare] = field(default_factory=dict)


class Schedule:
    def __init__(
        self,
        team: Team,
        emitters: Mapping[Group, Emitter],
        pathways: list[Pathway],
        buffers: list[SpikeBuffer | SampleBuffer],
        exchange: Exchange | None,
    ) -> None:
        self.team, self._exchange = team, exchange
        # Every rank has a say in these, also one with no share of the targets.
        self._bitmaps = {pathway: bitmap_of(pathway) for pathway in pathways}
        self._skipped = {pathway: skipped_by(pathway) for pathway in pathways}
        self._emitters, self._pathways, self._buffers = emitters, pathways, buffers
        self._neurons = {group: each for group, each in emitters.items() if isinstance(each, Neurons)}
        self._arrivals: list[Arrivals] = []
        self._plastic: list[PlasticShare] = []
        self.routines = [Routine(self._step(worker), team.control) for worker in range(team.workers)]

    def take_up(self, now: int) -> None:
        """Get ready to go on from step `now`, whichever schedule ran before."""
        for arrivals in self._arrivals:
            arrivals.take_up(now)
        for plastic in self._plastic:
            plastic.take_up(now)

    def write_back(self) -> None:
        for part in self._plastic:
            part.write_back()

    def _step(self, worker: int) -> list[Call]:
        team = self.team
        shares = {group: share_of(each.ring.bounds, team, worker) for group, each in self._emitters.items()}
        shares = {group: share for group, share in shares.items() if share.tiles}
        phases = _Phases()
        for group, share in shares.items():
            for drive in group.drives:
                target, is_early = self._neurons[group].entrance(drive.variable, drive.is_signal)
                (phases.opening if is_early else phases.late_drives).append(drive.call(share, target))
        for pathway in self._pathways:
            if pathway.target in shares:
                self._add_pathway(pathway, shares[pathway.target], phases)
        wait, publish = team.wait(), team.publish(worker)
        buffers = [each for each in self._buffers if each.log.group in shares]
        return [
            *phases.opening,
            *([*wait, *phases.early_arrivals] if phases.early_arrivals else []),
            *(call for group, share in shares.items() for call in self._emitters[group].calls(share)),
            *publish,
            *phases.late_drives,
            *wait,
            *phases.late_arrivals,
            *phases.learning,
            *(call for each in buffers for call in self._record(each, shares, phases)),
            *([self._exchanging(self._exchange)] if self._exchange and not worker else []),
        ]

    def _exchanging(self, exchange: Exchange) -> Call:
        logs = [each.after_exchange(self.team) for each in self._buffers if isinstance(each, SpikeBuffer)]
        return self.team.exchange([*exchange.calls(), *logs])

    def _add_pathway(self, pathway: Pathway, share: Share, phases: _Phases) -> None:
        arrivals = Arrivals(pathway, self._bitmaps[pathway], self._emitters[pathway.source].ring, share)
        target, is_early = None, False
        if pathway.variable:
            target, is_early = self._neurons[pathway.target].entrance(pathway.variable)
        if learning := pathway.learning:
            plastic = PlasticShare(pathway, learning, share, arrivals, self._skipped[pathway])
            phases.plastic[pathway] = plastic
            self._plastic.append(plastic)
            phases.opening += plastic.rescaling()
            phases.learning += plastic.on_post(self._emitters[pathway.target].ring)
            if modulator := learning.modulator:
                phases.learning += plastic.on_modulation(modulator, self._emitters[modulator.group].ring)
            deliver = plastic.on_pre(target)
        else:
            assert target is not None
            deliver = arrivals.deliver(target)
        if len(arrivals.runs.table):
            self._arrivals.append(arrivals)
            (phases.early_arrivals if is_early else phases.late_arrivals).extend([arrivals.collect, deliver])

    def _record(
        self, buffer: SpikeBuffer | SampleBuffer, shares: Mapping[Group, Share], phases: _Phases
    ) -> list[Call]:
        share = shares[buffer.log.group]
        if isinstance(buffer, SpikeBuffer):
            return [] if self._exchange else buffer.calls(share)
        if isinstance(buffer.log, StateLog):
            return buffer.calls(share, self._emitters[buffer.log.group].arrays)
        plastic = phases.plastic.get(buffer.log.pathway)
        return buffer.calls(share, plastic.arrays if plastic else {})
