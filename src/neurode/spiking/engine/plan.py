"""A network as plain data: all that a run needs, and all that it leaves behind."""

from dataclasses import dataclass, field

from neurode.spiking.clock import Clock
from neurode.spiking.engine.group import Group
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.recording import Log
from neurode.spiking.engine.share import own_neurons
from neurode.support.ranks import Ranks

RUNNING = "running the network"


@dataclass(eq=False)
class Plan:
    clock: Clock
    precision: str
    ranks: Ranks
    step: int = 0  # the last one done
    groups: list[Group] = field(default_factory=list)
    pathways: list[Pathway] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)

    def own(self, group: Group) -> range:
        """The neurons that this rank looks after, with all synapses onto them."""
        return own_neurons(group.size, self.groups.index(group), self.ranks)

    def received_by(self, group: Group) -> frozenset[str]:
        """The variables of a group that spikes are added to."""
        from_inside = (each.variable for each in self.pathways if each.target is group and each.variable)
        return frozenset([*from_inside, *(drive.variable for drive in group.drives if not drive.is_signal)])

    def state_of(self, group: Group) -> frozenset[str]:
        """The variables of a group that change during a run. Its other values are constants."""
        return self.received_by(group).union(group.model.slopes, group.model.reset)
