"""Cutting populations into tiles of equal work.

How much input a neuron gets shows only once the network runs. So the work is estimated from recent
spikes, now and then, and the tiles are cut again if that would clearly help.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.engine.chance import fixed_chance
from neurode.spiking.engine.group import Group
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.plan import Plan
from neurode.spiking.engine.share import BLOCK

# For each block of a population's neurons, the work of one step, in updates of a simple neuron.
Loads: TypeAlias = Mapping[Group, NDArray[np.float64]]
Tiles: TypeAlias = dict[Group, NDArray[np.int64]]

_WORK_OF_A_SYNAPSE, _WORK_OF_A_RUN = 1, 90  # a run starts on another page of memory
_SPIKES_SAMPLED = 200
_SMALLEST_TILE = 2 * BLOCK
_CLEAR_GAIN = 0.96


def emitted_here(plan: Plan, group: Group) -> range:
    """Spikes that depend on no input cost less to make on every rank than to send."""
    return range(group.size) if group.replay is not None or fixed_chance(group) else plan.own(group)


def neurons_to_update(plan: Plan, groups: list[Group]) -> int:
    """Those that fire by a fixed chance cost nothing until they do, and are never cut."""
    return sum(len(emitted_here(plan, group)) for group in groups if not fixed_chance(group))


def cut(plan: Plan, loads: Loads, tiles: int) -> Tiles:
    """Where each population's tiles start and end.

    Populations of one model lie end to end, so that few of them, and few runs of synapses, are cut. Each
    model is cut by itself, since the costs of models are not known. Small ones take turns at the tiles.
    """
    alike: dict[tuple[str, str] | Group, list[Group]] = {}
    for group in plan.groups:
        kind = group if fixed_chance(group) else (group.model.equations, group.model.method)
        alike.setdefault(kind, []).append(group)
    bounds = {}
    for turn, groups in enumerate(alike.values()):
        own = [loads.get(group, _updates(plan, group)) for group in groups]
        work = np.concatenate(own)
        pieces = min(tiles, max(1, neurons_to_update(plan, groups) // _SMALLEST_TILE))
        shares = np.clip((np.arange(tiles + 1) - turn % (tiles - pieces + 1)) / pieces, 0, 1)
        blocks = np.searchsorted(work.cumsum() - work / 2, shares * work.sum())
        for group, start in zip(groups, np.cumsum([0, *map(len, own)]), strict=False):
            here = emitted_here(plan, group)
            inner = np.clip(here.start + (blocks - start) * BLOCK, here.start, here.stop)
            bounds[group] = np.concatenate([[0], inner, [group.size]])
    return bounds


def better_loads(plan: Plan, loads: Loads, tiles: int) -> Loads | None:
    """A new estimate, if the tiles that follow from it would be clearly faster than those from `loads`."""
    measured = {group: _updates(plan, group) for group in plan.groups}
    for pathway in plan.pathways:
        measured[pathway.target] += _deliveries(pathway, plan.step)

    def heaviest(bounds: Tiles) -> float:
        edges = ((measured[group], -(-own // BLOCK)) for group, own in bounds.items())
        return float(
            np.sum([[work[a:b].sum() for a, b in pairwise(own)] for work, own in edges], axis=0).max()
        )

    is_better = heaviest(cut(plan, measured, tiles)) < _CLEAR_GAIN * heaviest(cut(plan, loads, tiles))
    return measured if is_better else None


def _updates(plan: Plan, group: Group) -> NDArray[np.float64]:
    here = emitted_here(plan, group)
    return np.diff([*here[::BLOCK], here.stop]).astype(np.float64)


def _deliveries(pathway: Pathway, now: int) -> NDArray[np.float64]:
    (first, table), recent = pathway.synapses.runs, pathway.source.recent
    sources = recent.neurons - pathway.first_source
    sources = sources[(sources >= 0) & (sources < len(first) - 1)]
    sources = sources[first[sources] < first[sources + 1]]
    work = np.zeros(-(-pathway.target.size // BLOCK))
    if len(sample := sources[:: 1 + len(sources) // _SPIKES_SAMPLED]):
        reached = np.concatenate(
            [pathway.synapses.targets[table[first[s], 0] : table[first[s + 1] - 1, 1]] for s in sample]
        )
        each = _WORK_OF_A_SYNAPSE + _WORK_OF_A_RUN * (first[sample + 1] - first[sample]).sum() / len(reached)
        weight = each * len(sources) / len(sample) / (now + 1 - recent.steps[0])
        work += weight * np.bincount(
            (reached.astype(np.int64) + pathway.first_target) // BLOCK, minlength=len(work)
        )
    return work
