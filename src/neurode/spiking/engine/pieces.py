"""Cutting a pathway into pieces by target, and joining pieces: for ranks, and for their files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurode.connectivity.rule import MOST_CONNECTIONS
from neurode.errors import NeurodeError
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.plan import Plan
from neurode.spiking.engine.runs import Runs
from neurode.spiking.engine.spread import SpreadSynapses
from neurode.spiking.engine.synapses import Synapses
from neurode.support.arrays import offsets_from
from neurode.support.native import kernel
from neurode.support.ranks import ALONE, Ranks
from neurode.support.sorting import inverse, places_in


class Piece(NamedTuple):
    """The synapses onto the targets in `span`, with the values of their rule."""

    span: range
    synapses: Synapses
    listed_at: NDArray[np.intp] | None
    values: dict[str, NDArray[Any]]


def own_span(pathway: Pathway, plan: Plan) -> range:
    """This rank's targets, counted as the synapses count them."""
    own, first = plan.own(pathway.target), pathway.first_target
    return range(max(0, own.start - first), max(0, own.stop - first))


def piece_of(pathway: Pathway, plan: Plan) -> Piece:
    held, values = pathway.synapses, pathway.learning.values if pathway.learning else {}
    bare = Synapses(held.targets, held.weights, held.runs, None)
    if isinstance(held, SpreadSynapses):
        return Piece(own_span(pathway, plan), bare, held.listed_at, values)
    listed_at = None if held.stored_at is None else inverse(held.stored_at)
    return Piece(range(pathway.target.size - pathway.first_target), bare, listed_at, values)


def keep_own(pathway: Pathway, plan: Plan, pieces: Sequence[Piece] = ()) -> None:
    """Leave a pathway with this rank's part of some pieces, or else of what it holds."""
    if pieces or plan.ranks.count > 1:
        own = _joined(pieces or [piece_of(pathway, plan)], own_span(pathway, plan), pathway)
        _install(pathway, own, plan.ranks)


@contextmanager
def assembled(pathway: Pathway, plan: Plan) -> Iterator[None]:
    """Within the block, every rank holds the whole pathway."""
    if plan.ranks.count > 1:
        pieces = plan.ranks.gather(piece_of(pathway, plan), "rewiring a projection")
        _install(pathway, _joined(pieces, range(pathway.target.size), pathway), ALONE)
    try:
        yield
    finally:
        keep_own(pathway, plan)


def _joined(pieces: Sequence[Piece], span: range, pathway: Pathway) -> Piece:
    """The synapses of ascending pieces onto the targets in `span`."""
    cuts = [piece.synapses.runs_within(span) for piece in pieces]
    if len(pieces) == 1 and cuts[0] is pieces[0].synapses.runs:
        return pieces[0]
    own_names = [cut.names() for cut in cuts]
    names = np.unique(np.concatenate(own_names))
    homes = [np.searchsorted(names, own) for own in own_names]
    lengths, shifts = np.zeros(len(names), np.int64), []
    for cut, home in zip(cuts, homes, strict=True):
        shifts.append(lengths[home])
        lengths[home] += cut.lengths()
    edges = offsets_from(lengths)
    if edges[-1] > MOST_CONNECTIONS:
        raise NeurodeError(
            f"A rank holds at most {MOST_CONNECTIONS:,} synapses of one projection, not {edges[-1]:,}. "
            "Use more ranks, or connect slices in turn."
        )

    def by_synapse(arrays: list[Any]) -> NDArray[Any]:
        result = np.empty(edges[-1], arrays[0].dtype)
        for array, piece, cut, home, shift in zip(arrays, pieces, cuts, homes, shifts, strict=True):
            full = np.ascontiguousarray(np.broadcast_to(array, len(piece.synapses)), result.dtype)
            _move_runs(cut.table, len(cut.table), edges[home] + shift, full, result)
        return result

    def value(name: str, scope: str) -> NDArray[Any]:
        arrays = [piece.values[name] for piece in pieces]
        if scope == "synapse":
            return by_synapse(arrays)
        result = np.empty(len(names), arrays[0].dtype) if scope == "source" else arrays[0].copy()
        for array, piece, own, home in zip(arrays, pieces, own_names, homes, strict=True):
            if scope == "source":
                result[home] = array[places_in(piece.synapses.runs.names(), own)]
            elif scope == "target":
                result[piece.span.start : piece.span.stop] = array[piece.span.start : piece.span.stop]
        return result

    weights = [piece.synapses.weights for piece in pieces]
    scopes = pathway.learning.scopes if pathway.learning else {}
    is_uniform = not scopes and all(len(each) == 1 and each == weights[0] for each in weights)
    synapses = Synapses(
        by_synapse([piece.synapses.targets for piece in pieces]),
        weights[0] if is_uniform else by_synapse(weights),
        Runs.named(names, edges, len(cuts[0].first) - 1),
        None,
    )
    listed_at = None if pieces[0].listed_at is None else by_synapse([piece.listed_at for piece in pieces])
    return Piece(span, synapses, listed_at, {name: value(name, scopes[name]) for name in pieces[0].values})


def _install(pathway: Pathway, piece: Piece, ranks: Ranks) -> None:
    arrays = piece.synapses.targets, piece.synapses.weights, piece.synapses.runs
    if ranks.count > 1:
        pathway.synapses = SpreadSynapses(*arrays, None, ranks=ranks, listed_at=piece.listed_at)
    else:
        pathway.synapses = Synapses(*arrays, None if piece.listed_at is None else inverse(piece.listed_at))
    if pathway.learning:
        pathway.learning.values = piece.values


@kernel
def _move_runs(
    table: NDArray[np.int32], runs: int, starts: NDArray[np.int64], old: NDArray[Any], new: NDArray[Any]
) -> None:
    for run in range(runs):
        for k in range(table[3 * run + 1] - table[3 * run]):
            new[starts[run] + k] = old[table[3 * run] + k]
