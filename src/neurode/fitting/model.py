"""A fitted network: what it found, how well it predicts, and how it fires when left to itself."""

from __future__ import annotations

import warnings
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from neurode.errors import NeurodeError
from neurode.families import FAMILIES, Array
from neurode.fitting import arguments, description, figures, network, saving
from neurode.fitting.basis import Basis
from neurode.fitting.covariates import binned
from neurode.fitting.evidence import Evidence
from neurode.fitting.likelihood import Likelihood
from neurode.fitting.recording import Recording, count_in
from neurode.spikes import SpikeTrains
from neurode.spikes.seconds import time_span, time_stamp
from neurode.support.arrays import offsets_from
from neurode.support.facts import Factual
from neurode.support.memory import require_memory
from neurode.support.storage import PathLike
from neurode.units import Quantity, second

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from neurode.spiking import Network


@dataclass(frozen=True, eq=False, repr=False)
class FittedNetwork(Factual):
    """What `fit_network` returns. Everything that is per neuron follows the order of `ids`."""

    ids: Array
    basis: Basis
    weights: Array
    """The best fit: [row, neuron], with the rows that `Basis` describes."""
    refractory_bins: Array
    """After a spike, the bins in which each neuron cannot fire."""
    evidence: Evidence
    counts: Array
    """The spikes that it was fitted to."""
    shortest_waits: Array
    """The fewest bins between two of those."""
    intervals: Array
    restrained: Array
    """[source, target]: whether simulations hold it back. The diagonal stands for adaptation."""
    simulated_weights: Array
    """What simulations use: `weights`, unless those would run away."""

    @property
    def bin_size(self) -> Quantity:
        return self.basis.bin_size * second

    @property
    def family(self) -> str:
        return self.basis.family

    @property
    def connected(self) -> Array:
        """Whether the model has each [source, target] connection."""
        return np.asarray(self.basis.by_connection(self.weights).any(axis=2))

    @property
    def notes(self) -> list[str]:
        """What is unusual about this fit, in sentences."""
        return description.notes(self)

    def matrix(self) -> Array:
        """The integral of each [source, target] filter, in log-odds times seconds."""
        return np.asarray(self.basis.by_connection(self.weights) @ self.basis.areas(self.basis.synapses))

    def connections(self, *, all_tested: bool = False) -> pd.DataFrame:
        """The model's connections, the surest first; with `all_tested`, the discarded ones too."""
        import pandas as pd

        pairs = np.nonzero(~np.isnan(self.evidence.p_value) if all_tested else self.connected)
        columns = {"source": self.ids[pairs[0]], "target": self.ids[pairs[1]], "weight": self.matrix()[pairs]}
        columns |= {name: values[pairs] for name, values in self.evidence._asdict().items()}
        table = pd.DataFrame(columns).assign(restrained=self.restrained[pairs])
        return table.sort_values("statistic", ascending=False, ignore_index=True)

    def filter(self, source: int, target: int) -> tuple[Array, Array]:
        """Lags in seconds, and what a lone spike of `source` adds to the potential of `target` at each."""
        basis, i, j = self.basis, self._column(source), self._column(target)
        taus = basis.own if i == j else basis.synapses
        lags = np.arange(1, 2 + round(4 * max(taus, default=0) / basis.bin_size))
        weights = self.weights[basis.own_rows, j] if i == j else basis.by_connection(self.weights)[i, j]
        effect = weights @ basis.shapes(taus, lags)
        return lags * basis.bin_size, np.where((i == j) & (lags <= self.refractory_bins[j]), -np.inf, effect)

    def score(self, spikes: SpikeTrains, *, covariates: Any = None) -> float:
        """Bits per spike gained over constant rates, those of the fitted recording, pooled over neurons."""
        likelihood = self.likelihood(spikes, covariates)
        recording, fitted = likelihood.recording, SpikeTrains([], [], self.ids, self.intervals)
        resting = self.basis.resting_potential(self.counts, Recording(fitted, self.basis.bin_size).exposure)
        offsets, repeats = np.unique(recording.last_offsets(), return_counts=True)
        offsets, repeats = np.append(offsets, 0), np.append(repeats, recording.n_bins - repeats.sum())
        silence = FAMILIES[self.family].log_likelihood(offsets[:, None] + resting, np.zeros(1)).sum(axis=1)
        constant = recording.counts @ resting + recording.offsets(recording.bins).sum() + repeats @ silence
        gain = likelihood.evaluate(self.weights, order=0).log_likelihood.sum() - constant
        return float(gain / np.log(2) / recording.counts.sum())

    def design(self, spikes: SpikeTrains, neuron: int, *, covariates: Any = None) -> tuple[Array, Array]:
        """The design matrix and counts of one neuron, less its refractory bins, for other programs.

        The matrix has a column for each row of `weights`. Shorter bins, which would need an offset,
        are left out too.
        """
        likelihood, column = self.likelihood(spikes, covariates), self._column(neuron)
        recording = likelihood.recording
        require_memory(16.0 * recording.n_bins * len(self.weights), "The design matrix", "Use fewer bins.")
        bins, train = np.arange(recording.n_bins), recording.trains[column]
        bins = bins[recording.waits(train, bins) > self.refractory_bins[column]]
        bins = bins[recording.offsets(bins) == 0]
        return likelihood.features(column, bins, np.arange(len(self.ids))).T, count_in(train, bins)

    def likelihood(
        self,
        spikes: SpikeTrains,
        covariates: Any = None,
        threads: int | None = None,
        executor: Executor | None = None,
    ) -> Likelihood:
        """Spikes of the same neurons, laid out for this model."""
        if len(odd := np.setxor1d(arguments.with_spikes(spikes).ids, self.ids)):
            raise NeurodeError(
                f"Only one of the model and the spikes has neuron {odd[0]}. Use spikes.select(model.ids), "
                "or list silent neurons too with SpikeTrains(..., ids=model.ids)."
            )
        ordered = SpikeTrains(spikes.times, spikes.neurons, self.ids, spikes.intervals)
        recording = Recording(ordered, self.basis.bin_size, merge=self.family == "bernoulli")
        if merged := len(spikes) - len(recording.bins):
            warnings.warn(
                f"{merged:,} spikes share a bin with another of their neuron. A Bernoulli model counts "
                'each such bin once. Fit with family="poisson" to count them all.',
                stacklevel=3,
            )
        columns = self._covariate_columns(covariates, spikes)
        cores = arguments.threads(threads)
        return Likelihood(recording, self.basis, columns, self.refractory_bins, cores, executor)

    def to_network(
        self, duration: Quantity = None, *, covariates: Any = None, start: Any = None, seed: int | None = None
    ) -> Network:
        """A `spiking.Network` whose population "cells" has the neurons in order.

        A model with covariates is driven by them for `duration` from `start`, as in `simulate`.
        """
        columns = self._covariate_columns(covariates, self._silence(duration, start))
        return network.build(self.basis, self.simulated_weights, self.refractory_bins, columns, seed)

    def simulate(
        self, duration: Quantity = None, *, covariates: Any = None, start: Any = None, seed: int | None = None
    ) -> SpikeTrains:
        """Let the network fire freely: by default during the intervals that it was fitted to.

        A `duration` runs from `start`. That is 0 by default, or with covariates the start of the fitted
        recording. `SpikeTrains` in place of a duration give their own intervals.
        """
        net = self.to_network(duration, covariates=covariates, start=start, seed=seed)
        return network.run(net, self.basis, self._silence(duration, start))

    def plot(self, ax: Axes | None = None) -> Axes:
        """The wiring, as a matrix of weights."""
        return figures.plot_wiring(self, ax)

    def plot_filters(self, neuron: int, ax: Axes | None = None) -> Axes:
        """What a spike of a neuron, and of each of its strongest sources, does to its potential."""
        return figures.plot_filters(self, self.ids[self._column(neuron)], ax)

    def plot_covariate(self, name: str, ax: Axes | None = None) -> Axes:
        """Each neuron's tuning curve, filter or weight for a covariate."""
        return figures.plot_covariate(self, name, ax)

    def save(self, path: PathLike) -> None:
        saving.save(self, path)

    @classmethod
    def load(cls, path: PathLike) -> FittedNetwork:
        return cls(**saving.load(path))

    def headline(self) -> str:
        return "Fitted network"

    def facts(self) -> dict[str, str]:
        return description.facts(self)

    def _column(self, id: int) -> int:
        if np.iterable(id) or id not in self.ids.tolist():
            raise NeurodeError(f"There is no neuron {id!r}. Choose from .ids.")
        return int(np.argmax(self.ids == id))

    def _covariate_columns(self, covariates: Any, spikes: SpikeTrains) -> Array:
        edges = offsets_from(spikes.bin_sparsely(self.bin_size).bins_per_interval)
        return self.basis.encoding.columns(binned(covariates, spikes, self.basis.bin_size), edges)

    def _silence(self, duration: Quantity | SpikeTrains, start: Any) -> SpikeTrains:
        """No spikes yet, in the intervals to simulate."""
        if duration is None or isinstance(duration, SpikeTrains):
            if start is not None:
                raise NeurodeError("start needs a duration, such as 60 * second.")
            return SpikeTrains([], [], self.ids, (self if duration is None else duration).intervals)
        default = self.intervals[0, 0] if self.basis.encoding.terms else 0.0
        start = time_stamp(default if start is None else start, "start")
        return SpikeTrains([], [], self.ids, [(start, start + time_span(duration, "duration"))])
