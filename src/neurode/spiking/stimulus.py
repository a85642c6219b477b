"""The input that one call of `Network.drive` gave, as users handle it."""

from neurode.errors import NeurodeError
from neurode.spiking.engine.drives import Drive
from neurode.spiking.population import Population


class Stimulus:
    """It goes on until it is passed to `Network.remove`."""

    def __init__(self, target: Population, drive: Drive) -> None:
        self.target, self._drive = target, drive

    def __repr__(self) -> str:
        return f"Stimulus to {self._drive.variable} of {len(self.target):,} neurons of {self.target.name!r}"

    def _withdraw(self) -> None:
        group, simulation = self.target._group, self.target._simulation
        if self._drive not in group.drives:
            raise NeurodeError(f"{self} has left the network already. Remove it once.")
        simulation.editing()
        simulation.parameters_changed(group)
        group.drives.remove(self._drive)
