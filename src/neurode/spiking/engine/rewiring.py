"""Dropping synapses, adding them and changing their delays, with the rest of the state kept."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurode.connectivity import Wiring
from neurode.spiking.engine.learning import Learning
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.synapses import Synapses
from neurode.support.memory import require_memory
from neurode.support.sorting import places_in

_BYTES_PER_SYNAPSE, _BYTES_PER_VALUE = 72, 24  # at the peak of rewiring


class Listed(NamedTuple):
    """Synapses in the order that users see. `values` has each array that is kept per synapse, as stored."""

    sources: NDArray[np.int64]
    targets: NDArray[np.int64]
    delays: NDArray[np.int64]
    values: dict[str, NDArray[Any]]

    def where(self, chosen: NDArray[np.bool_]) -> "Listed":
        values = {name: array[chosen] for name, array in self.values.items()}
        return Listed(self.sources[chosen], self.targets[chosen], self.delays[chosen], values)

    def followed_by(self, new: "Listed") -> "Listed":
        sources, targets, delays = map(np.concatenate, zip(self[:3], new[:3], strict=True))
        values = {name: np.concatenate([old, new.values[name]]) for name, old in self.values.items()}
        return Listed(sources, targets, delays, values)


def listed(pathway: Pathway) -> Listed:
    synapses, learning = pathway.synapses, pathway.learning
    values = {"w": np.broadcast_to(synapses.weights, len(synapses))}
    if learning:
        values |= {name: learning.values[name] for name in _kept_per_synapse(learning)}
    needed = len(synapses) * (_BYTES_PER_SYNAPSE + _BYTES_PER_VALUE * len(values))
    require_memory(needed, f"Rewiring {len(synapses):,} synapses", "Connect slices in turn, and rewire each.")
    order = synapses.listing()
    ends = synapses.sources(), synapses.targets, synapses.delays()
    sources, targets, delays = (array[order].astype(np.int64) for array in ends)
    return Listed(sources, targets, delays, {name: array[order] for name, array in values.items()})


def newborn(
    pathway: Pathway, ends: tuple[NDArray[np.int64], ...], weights: NDArray[Any], step: int
) -> Listed:
    """Synapses with these sources, targets and delays, whose own variables have their starting values."""
    values = {"w": weights}
    if learning := pathway.learning:
        values |= {name: np.array(learning.starting_value(name)) for name in _kept_per_synapse(learning)}
        values = {name: learning.fading(name).stored(value, step) for name, value in values.items()}
    sources, targets, delays = np.broadcast_arrays(*ends)
    values = {name: np.broadcast_to(value, len(sources)) for name, value in values.items()}
    return Listed(sources, targets, delays, values)


def rewire(pathway: Pathway, new: Listed, span: tuple[int, int], step: int, threads: int) -> None:
    """Give a pathway these synapses. What belongs to a source or a target stays with it."""
    old, learning, precision = pathway.synapses, pathway.learning, pathway.synapses.weights.dtype.name
    wiring = Wiring.from_pairs(new.sources, new.targets, span)
    weights = new.values["w"][0, ...] if _all_equal(new.values["w"]) and not learning else new.values["w"]
    delays = new.delays[0, ...] if _all_equal(new.delays) else new.delays
    synapses = Synapses.build(wiring, weights, delays, precision, threads)
    if learning:
        before = places_in(old.runs.names(), synapses.runs.names())
        for name, array in list(learning.values.items()):
            if learning.scopes[name] == "synapse":
                learning.values[name] = synapses.in_storage_order(new.values[name]).astype(precision)
            elif learning.scopes[name] == "source":
                fresh = learning.fading(name).stored(learning.starting_value(name), step)
                learning.values[name] = np.append(array, fresh)[before].astype(precision)
    pathway.synapses = synapses


def _kept_per_synapse(learning: Learning) -> list[str]:
    return [name for name in learning.values if learning.scopes[name] == "synapse"]


def _all_equal(values: NDArray[Any]) -> bool:
    return len(values) > 0 and values.min() == values.max()
