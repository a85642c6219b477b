"""The result of a rule: each source's targets, in compressed rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurode.support.arrays import offsets_from
from neurode.support.sorting import stable_order


def index_type(size: int) -> type[np.unsignedinteger[Any]]:
    """The narrowest type for indices below `size`. Delivering spikes is bound by reading them."""
    return np.uint16 if size <= 2**16 else np.uint32


@dataclass(frozen=True, eq=False)
class Wiring:
    """Source s reaches `targets[offsets[s]:offsets[s + 1]]`, in ascending order.

    Where a rule lists its connections in another order, `listed[k]` is the place in that list of
    the connection stored at k.
    """

    offsets: NDArray[np.int64]
    targets: NDArray[np.unsignedinteger[Any]]
    listed: NDArray[np.intp] | None = None

    @classmethod
    def from_pairs(cls, sources: NDArray[Any], targets: NDArray[Any], shape: tuple[int, int]) -> Self:
        rank = sources.astype(np.int64) * shape[1] + targets
        listed = stable_order(rank) if np.any(rank[1:] < rank[:-1]) else None
        narrow = targets.astype(index_type(shape[1]))
        offsets = offsets_from(np.bincount(sources, minlength=shape[0]))
        return cls(offsets, narrow if listed is None else narrow[listed], listed)

    def __len__(self) -> int:
        return len(self.targets)

    def pairs(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Sources and targets, in the order in which the rule lists them."""
        pairs = np.stack([np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets)), self.targets])
        if self.listed is not None:
            pairs[:, self.listed] = pairs.copy()
        return pairs[0], pairs[1]
