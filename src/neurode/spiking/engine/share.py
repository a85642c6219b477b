"""Dividing the neurons among workers.

A rank's neurons are cut into as many tiles as there can be workers, and a worker takes consecutive
tiles. It updates their neurons and delivers all input to them, so no array needs a lock. The neurons of
earlier ranks form one more tile in front, and those of later ranks one behind.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.engine.scheduler import Team
from neurode.support.ranks import Ranks

BLOCK = 64  # neurons; tiles start at multiples of it


@dataclass(frozen=True)
class Share:
    """The part of one population that one worker of a team looks after."""

    team: Team
    worker: int
    tiles: list[int]  # those that are not empty
    start: int
    stop: int

    def part_of(self, ascending: NDArray[np.int64]) -> slice:
        return part_within(ascending, range(self.start, self.stop))


def part_within(ascending: NDArray[np.int64], neurons: range) -> slice:
    """Where a range of neurons lies in a sorted list."""
    return slice(*np.searchsorted(ascending, [neurons.start, neurons.stop]).tolist())


def own_neurons(size: int, turn: int, ranks: Ranks) -> range:
    """A rank's part of a population. Those with too few blocks to go round take turns at the ranks."""
    blocks = -(-size // BLOCK)
    pieces = min(blocks, ranks.count)
    piece = ranks.index - turn * pieces % (ranks.count - pieces + 1)
    start, stop = (min(size, max(0, blocks * edge // pieces * BLOCK)) for edge in (piece, piece + 1))
    return range(start, stop)


def share_of(bounds: NDArray[np.int64], team: Team, worker: int) -> Share:
    first, stop = (1 + (len(bounds) - 3) * w // team.workers for w in (worker, worker + 1))
    tiles = [tile for tile in range(first, stop) if bounds[tile] < bounds[tile + 1]]
    return Share(team, worker, tiles, int(bounds[first]), int(bounds[stop]))
