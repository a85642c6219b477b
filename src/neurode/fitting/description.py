"""A fitted network in words."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from neurode.fitting.encoding import Term
from neurode.support.facts import first_few

if TYPE_CHECKING:
    from neurode.fitting.model import FittedNetwork

_MOST_LISTED = 8
_BRIEF = 0.0005  # seconds


def facts(model: FittedNetwork) -> dict[str, str]:
    basis, weights = model.basis, model.matrix()[model.connected]
    tested = np.count_nonzero(~np.isnan(model.evidence.p_value))
    seconds = np.diff(model.intervals).sum()
    signs = f"{np.count_nonzero(weights > 0):,} excitatory, {np.count_nonzero(weights < 0):,} inhibitory"
    return {
        "Neurons": f"{len(model.ids):,}, with {model.counts.sum():,} spikes in {seconds:g} s",
        "Firing": f"{basis.family.title()}, in bins of {1000 * basis.bin_size:g} ms",
        "Connections": f"{len(weights):,} of {tested:,} tested ({signs})",
        "Synapses": _milliseconds(basis.synapses),
        "Reset": _milliseconds(basis.reset),
        "Adaptation": _milliseconds(basis.adaptation),
        "Covariates": ", ".join(_term(term, basis.bin_size) for term in basis.encoding.terms) or "none",
    }


def notes(model: FittedNetwork) -> list[str]:
    ids, width = model.ids, model.basis.bin_size
    lines = []
    if len(silent := ids[model.counts == 0]):
        lines.append(f"No spikes from {neurons(silent)}: fitted as nearly silent, with no connections.")
    for bins in np.unique(model.refractory_bins[model.refractory_bins > 0]):
        lines.append(
            f"No spike within {1000 * bins * width:g} ms of the last in "
            f"{neurons(ids[model.refractory_bins == bins])}: taken as a refractory period."
        )
    gradual = (
        (model.counts > 1) & (model.refractory_bins == 0) & ((model.shortest_waits - 1) * width > _BRIEF)
    )
    if gradual.any() and model.basis.reset:
        lines.append(
            f"No spike within {1000 * (model.shortest_waits[gradual].min() - 1) * width:g} ms of the last in "
            f"{neurons(ids[gradual])}: the prior keeps the reset finite."
        )
    if model.restrained.any():
        lines.append(_restraint(model))
    return lines


def _restraint(model: FittedNetwork) -> str:
    measures = []
    if weakened := np.count_nonzero(model.restrained & model.connected):
        measures.append(f"weaken {weakened:,} of the excitatory connections")
    if len(own := model.ids[np.diag(model.restrained)]):
        measures.append(f"keep adaptation from exciting {neurons(own)}")
    reach = (
        "The estimates in this older file are weakened too, so fit again."
        if np.array_equal(model.weights, model.simulated_weights)
        else "Estimates, scores and tests are those of the best fit."
    )
    return f"Against runaway, simulations {', and '.join(measures)}. {reach}"


def neurons(ids: Iterable[int]) -> str:
    """'neuron 3', 'neurons 3 and 5', or the first few and how many more."""
    names = list(map(str, ids))
    if len(names) > _MOST_LISTED + 1:
        return f"neurons {first_few(names, _MOST_LISTED)}"
    return f"neuron {names[0]}" if len(names) == 1 else f"neurons {', '.join(names[:-1])} and {names[-1]}"


def _milliseconds(times: tuple[float, ...]) -> str:
    return f"{', '.join(f'{1000 * time:g}' for time in times)} ms" if times else "none"


def _term(term: Term, bin_size: float) -> str:
    if term.bumps:
        return f"{term.name} ({len(term.bumps)} bumps)"
    return f"{term.name} (lags to {1000 * term.knots[-1] * bin_size:g} ms)" if term.knots[-1] else term.name
