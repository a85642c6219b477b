"""The spikes of a population's last few steps, from which every delivery and recorder reads."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.engine.buffers import zeros
from neurode.spiking.engine.group import Group, Spikes
from neurode.spiking.engine.share import Share
from neurode.support.arrays import round_up
from neurode.support.memory import CACHE_LINE
from neurode.support.native import Call, inline

_IDS_PER_LINE = CACHE_LINE // 4


@inline
def slot_of(step: int, length: int, stride: int) -> int:
    return (step & (length - 1)) * stride


class Ring:
    """One slot for each step, reused after `length` steps (a power of two).

    A slot has a segment for each tile (range of neurons), written by one thread: a count, then that
    many neurons in ascending order.
    """

    def __init__(
        self, bounds: NDArray[np.int64], capacities: NDArray[Any], length: int, spikes: Spikes, now: int
    ) -> None:
        self.bounds = bounds
        self.capacities = capacities
        self.length = length = 1 << (length - 1).bit_length()
        self.tiles: list[int] = np.flatnonzero(np.diff(bounds)).tolist()
        sizes = [round_up(int(capacity) + 1, _IDS_PER_LINE) for capacity in capacities]
        self.segments = np.cumsum([0, *sizes[:-1]])
        self.stride = sum(sizes) | _IDS_PER_LINE  # an odd number of lines spreads the slots over the cache
        self.data: NDArray[np.int32] = zeros(length * self.stride, np.int32)
        for tile in self.tiles:
            own = self.of_tile(spikes.where(spikes.steps > now - length), tile)
            steps, first, counts = np.unique(own.steps, return_index=True, return_counts=True)
            self.data[self._heads(steps, tile)] = counts
            self.data[self._places(steps, tile, first, counts)] = own.neurons

    def layout(self, tile: int) -> tuple[NDArray[np.int32], int, int]:
        """How a kernel finds a tile's segment: it starts at `slot_of(step, length, stride)`."""
        return self.data[self.segments[tile] :], self.length, self.stride

    def of_tile(self, spikes: Spikes, tile: int) -> Spikes:
        return spikes.where((spikes.neurons >= self.bounds[tile]) & (spikes.neurons < self.bounds[tile + 1]))

    def spikes(self, now: int) -> Spikes:
        """All that it holds at step `now`."""
        steps, parts = np.arange(max(0, now - self.length + 1), now + 1), []
        for tile in self.tiles:
            counts = self.data[self._heads(steps, tile)]
            places = self._places(steps, tile, np.cumsum(counts) - counts, counts)
            parts.append(Spikes(np.repeat(steps, counts), self.data[places]))
        return merge_tiles(parts)

    def _heads(self, steps: NDArray[np.int64], tile: int) -> NDArray[np.int64]:
        return np.asarray(steps % self.length * self.stride + self.segments[tile])

    def _places(
        self, steps: NDArray[np.int64], tile: int, first: NDArray[Any], counts: NDArray[Any]
    ) -> NDArray[np.int64]:
        starts: NDArray[np.int64] = np.repeat(self._heads(steps, tile) + 1 - first, counts)
        return starts + np.arange(len(starts))


class Emitter(ABC):
    """A population during a run: whatever fills its ring. `arrays` holds its state, if it has any."""

    def __init__(self, group: Group, ring: Ring) -> None:
        self.group, self.ring = group, ring
        self.arrays: dict[str, NDArray[Any]] = {}

    @abstractmethod
    def calls(self, share: Share) -> list[Call]: ...

    def refresh(self) -> bool:
        """Take up new values of parameters. False if that needs new code."""
        return True


def merge_tiles(parts: list[Spikes]) -> Spikes:
    """A copy of the spikes of ascending tiles, as one sorted list."""
    joined = Spikes(*map(np.concatenate, zip(*parts, strict=True)))
    return joined if len(parts) == 1 else joined.where(np.argsort(joined.steps, kind="stable"))
