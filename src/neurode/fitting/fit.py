"""From spikes to a fitted network."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from neurode.families import Array
from neurode.fitting import arguments, restraint
from neurode.fitting.basis import Basis
from neurode.fitting.covariates import binned
from neurode.fitting.encoding import Encoding
from neurode.fitting.evidence import weigh_connections
from neurode.fitting.likelihood import Likelihood
from neurode.fitting.model import FittedNetwork
from neurode.fitting.optimizer import maximise
from neurode.fitting.recording import Recording
from neurode.spikes import SpikeTrains
from neurode.spikes.seconds import time_span
from neurode.support.arguments import probability
from neurode.units import Quantity, ms

_LONGEST_REFRACTORY = 0.0101  # seconds, with room for rounding
_ABRUPT = 8  # spikes in the first bin after the silence
_FINAL_TOLERANCE, _TESTING_TOLERANCE, _ROUGH_TOLERANCE = 1e-6, 1e-3, 0.1  # nats
_GUESS_FROM_EVERY, _ENOUGH_TO_GUESS = 8, 200  # blocks of time, and spikes


def fit_network(
    spikes: SpikeTrains,
    *,
    bin_size: Quantity = 1 * ms,
    connections: Any = "sparse",
    covariates: Any = None,
    bumps: Mapping[str, Any] | int | None = None,
    lags: Mapping[str, Quantity] | Quantity = None,
    reset: Quantity | bool = True,
    adaptation: Quantity | bool = True,
    synapses: Quantity | bool = True,
    family: str = "auto",
    false_discovery_rate: float = 0.05,
    restrain: bool = True,
    threads: int | None = None,
    executor: Executor | None = None,
) -> FittedNetwork:
    """Fit a network of stochastic integrate-and-fire neurons to recorded spikes.

    Args:
        bin_size: the model's time step.
        connections: "sparse" keeps those that the data support, and "all" or "none" what it says. A
            [source, target] matrix, in the order of `spikes.ids`, keeps its nonzero entries.
        covariates: `Covariates`, a pynapple series, or values with a row for each bin.
        bumps: for covariates with a tuning curve, such as position: how many bumps make it, or their centres.
        lags: for covariates that act through a filter, such as a stimulus: how far back it reaches.
        reset: time constants of what depends on the neuron's last spike only; False for none.
        adaptation: time constants of what adds up over its spikes; False for none.
        synapses: time constants of each connection.
        family: "bernoulli" or "poisson". "auto" takes the first unless two spikes of a neuron share a bin.
        false_discovery_rate: the share of the connections found that may be false, on average.
        restrain: whether simulations hold back excitation that would run away. Estimates never do.
        threads: all cores by default. Results do not depend on it.
        executor: shares the neurons out among its workers, such as those of a cluster. Results are the same.
    """
    rate = probability(false_discovery_rate, "false_discovery_rate")
    recording = Recording(arguments.with_spikes(spikes), width := time_span(bin_size, "bin_size"))
    allowed = arguments.allowed_connections(connections, spikes.ids)
    values = binned(covariates, spikes, width)
    basis = Basis(
        bin_size=width,
        family=arguments.family_for(recording, family),
        reset=arguments.time_constants(reset, "reset", width),
        adaptation=arguments.time_constants(adaptation, "adaptation", width),
        synapses=arguments.time_constants(synapses, "synapses", width),
        encoding=Encoding.choose(values, bumps, lags, width),
    )
    columns = basis.encoding.columns(values, recording.interval_edges)
    del values
    refractory_bins = _refractory_bins(recording) * bool(basis.reset)
    likelihood = Likelihood(recording, basis, columns, refractory_bins, arguments.threads(threads), executor)

    selects = isinstance(connections, str) and connections == "sparse"
    return _fit(likelihood, allowed, rate if selects else None, restrain)


def _fit(
    likelihood: Likelihood, allowed: Array, discovery_rate: float | None, restrain: bool
) -> FittedNetwork:
    """Test the connections that are allowed, keep some or all, and make sure that the result can run."""
    recording, basis = likelihood.recording, likelihood.basis
    precision, free = basis.precision(recording.n_neurons), _free_weights(likelihood, allowed)

    def refit(weights: Array, free: Array, tolerance: float = _FINAL_TOLERANCE) -> Array:
        return maximise(likelihood, weights, precision, free, tolerance)

    weights = _first_guess(likelihood, precision)
    weights = refit(weights, free, _TESTING_TOLERANCE if discovery_rate else _FINAL_TOLERANCE)
    evidence = weigh_connections(likelihood, weights, precision, free)
    if discovery_rate:
        free = _free_weights(likelihood, evidence.q_value <= discovery_rate)
        weights[1:] *= free[1:]
        weights = refit(weights, free)
    stable, still_free = restraint.apply(likelihood, weights, free, refit) if restrain else (weights, free)
    held = free & ~still_free
    restrained = basis.by_connection(held).any(axis=2) | np.diag(held[basis.adaptation_rows].any(axis=0))
    return FittedNetwork(
        ids=recording.spikes.ids,
        basis=basis,
        weights=weights,
        refractory_bins=likelihood.refractory_bins,
        evidence=evidence,
        counts=recording.counts,
        shortest_waits=recording.shortest_waits,
        intervals=recording.spikes.intervals,
        restrained=restrained,
        simulated_weights=stable,
    )


def _first_guess(likelihood: Likelihood, precision: Array) -> Array:
    """Resets take most steps to find, so a long recording finds them roughly on a part of its time."""
    recording, weights = likelihood.recording, np.zeros(precision.shape)
    weights[0] = likelihood.basis.resting_potential(recording.counts, recording.exposure)
    free = _free_weights(likelihood, np.array(False)) & (recording.counts >= _ENOUGH_TO_GUESS)
    if likelihood.n_blocks < _GUESS_FROM_EVERY**2 or not free.any():
        return weights
    return maximise(likelihood, weights, precision, free, _ROUGH_TOLERANCE, every=_GUESS_FROM_EVERY)


def _refractory_bins(recording: Recording) -> Array:
    """For how many bins after a spike each neuron cannot fire.

    Only silence that ends abruptly counts. A gradual recovery is left to the reset.
    """
    waits = recording.shortest_waits
    just_after = [
        np.count_nonzero(np.diff(train) == wait) for train, wait in zip(recording.trains, waits, strict=True)
    ]
    is_brief = (waits - 1) * recording.bin_size <= _LONGEST_REFRACTORY
    return np.asarray((waits - 1).clip(0) * (is_brief & (np.array(just_after) >= _ABRUPT)))


def _free_weights(likelihood: Likelihood, connections: Array) -> Array:
    """A neuron that never fired, or in a Bernoulli model always did, has nothing to be fitted to."""
    recording, basis = likelihood.recording, likelihood.basis
    varies = (recording.counts > 0) & ((recording.counts < recording.n_bins) | (basis.family == "poisson"))
    free = np.tile(varies, (likelihood.n_rows, 1))
    basis.by_connection(free)[:] &= (connections & varies[:, None])[..., None]
    return free
