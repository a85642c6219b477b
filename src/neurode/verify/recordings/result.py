"""The outcome of checking a fitted network."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurode.families import Array
from neurode.fitting import FittedNetwork
from neurode.fitting.description import neurons
from neurode.spikes import SpikeTrains
from neurode.support.facts import counted
from neurode.support.page import notebook_html
from neurode.support.storage import PathLike
from neurode.verify.recordings import figures, report
from neurode.verify.recordings.findings import ADVICE

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

FEWEST_SPIKES = 30


class Rescaling(NamedTuple):
    """A neuron's rescaled intervals, which are uniform if the model is right."""

    n: int
    quantiles: Array
    p_value: float
    """Of the Kolmogorov-Smirnov test."""

    @classmethod
    def of(cls, intervals: Array) -> Rescaling:
        from scipy.special import kolmogorov

        ordered, n = np.sort(intervals), len(intervals)
        distance = np.abs(ordered - (np.arange(n) + 0.5) / n).max() + 0.5 / n
        return cls(n, np.quantile(ordered, np.linspace(0, 1, 101)), float(kolmogorov(np.sqrt(n) * distance)))


@dataclass(frozen=True, eq=False, repr=False)
class NetworkCheck:
    """What `check_network` returns."""

    model: FittedNetwork
    spikes: SpikeTrains
    covariates: Any
    table: pd.DataFrame
    """A row for each neuron and test, which rejects if `q_value` is at most `alpha`. `missing` says what
    the model then lacks, and `source` is the likeliest one of a missing connection."""
    rescaling: dict[int, Rescaling]
    alpha: float
    seed: int

    @property
    def rejected(self) -> bool:
        """Whether any neuron's model is."""
        return not self.findings.empty

    @property
    def rejected_neurons(self) -> list[int]:
        return self.findings["neuron"].drop_duplicates().tolist()

    @cached_property
    def findings(self) -> pd.DataFrame:
        """The rows of `table` that reject. A neuron's strongest comes first, and often causes its others."""
        rows = self.table[self.table["q_value"] <= self.alpha]
        rows = rows.assign(weakness=np.sqrt(rows["rank"]) - np.sqrt(rows["statistic"]))
        return rows.sort_values(["neuron", "weakness"], ignore_index=True).drop(columns="weakness")

    @property
    def verdicts(self) -> dict[int, str]:
        """In words, for each neuron."""
        words = {
            id: "not rejected" if id in self.rescaling else "too few spikes to test"
            for id in self.model.ids.tolist()
        }
        named = self.findings["missing"] + (
            " from neuron " + self.findings["source"].astype("string")
        ).fillna("")
        for id, missing in named.groupby(self.findings["neuron"]):
            first, *others = missing
            words[int(str(id))] = f"seems to lack {first}" + f"; perhaps also {', '.join(others)}" * bool(
                others
            )
        return words

    @property
    def headline(self) -> str:
        tested, rejected = len(self.rescaling), len(self.rejected_neurons)
        among = f"of the {tested:,} tested, at the {100 * self.alpha:g}% level."
        if rejected:
            return f"The model is rejected for {counted(rejected, 'neuron')} {among}"
        return f"The model is rejected for no neuron {among} That does not prove it right."

    @property
    def explanations(self) -> list[str]:
        """For each thing that seems most to be missing, where, and what to try. The commonest comes first."""
        strongest = self.findings.drop_duplicates("neuron")
        groups = sorted(strongest.groupby("missing")["neuron"], key=lambda group: -len(group[1]))
        lines = [
            f"Seems to lack {missing}: {neurons(ids)}. {ADVICE[str(missing)]}" for missing, ids in groups
        ]
        if untested := [id for id in self.model.ids.tolist() if id not in self.rescaling]:
            lines.append(f"Not tested, with fewer than {FEWEST_SPIKES} spikes: {neurons(untested)}.")
        return lines

    @cached_property
    def simulated(self) -> SpikeTrains:
        """The model's own spikes in the recording's intervals. It runs when first asked for."""
        return self.model.simulate(self.spikes, covariates=self.covariates, seed=self.seed)

    def summary(self) -> dict[str, Any]:
        """The model and the result as plain numbers and text, ready for JSON."""
        model = self.model
        return {
            "neurons": len(model.ids),
            "spikes": len(self.spikes),
            "duration_seconds": self.spikes.duration,
            "bin_seconds": model.basis.bin_size,
            "family": model.family,
            "bits_per_spike": model.score(self.spikes, covariates=self.covariates),
            "connections": model.connections().to_dict("records"),
            "notes": model.notes,
            "rejected": self.rejected,
            "rejected_neurons": self.rejected_neurons,
            "verdicts": self.verdicts,
            "tests": self.table.to_dict("records"),
            "seed": self.seed,
        }

    def plot(self, ax: Axes | None = None) -> Axes:
        """Which test rejects which neuron."""
        return figures.plot_tests(self, ax)

    def plot_rescaling(self, neuron: int | None = None, ax: Axes | None = None) -> Axes:
        """The time-rescaling plot of one neuron, or of all."""
        return figures.plot_rescaling(self, neuron, ax)

    def plot_rates(self, ax: Axes | None = None) -> Axes:
        """Simulated against recorded rates."""
        return figures.plot_rates(self, ax)

    def plot_intervals(self, neuron: int | None = None, ax: Axes | None = None) -> Axes:
        """Simulated and recorded inter-spike intervals, of one neuron or of all."""
        return figures.plot_intervals(self, neuron, ax)

    def save_report(self, path: PathLike, *, title: str = "Fitted network", command: str = "") -> None:
        """The model and its check as one HTML file."""
        report.page(self, title, command).save(path)

    def __repr__(self) -> str:
        return "\n  ".join([self.headline, *self.explanations])

    def _repr_html_(self) -> str:
        return notebook_html(self.headline, dict(line.split(": ", 1) for line in self.explanations))
