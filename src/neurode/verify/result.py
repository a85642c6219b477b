"""The result of an information matrix test, in numbers and in words."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurode.families import Array
from neurode.support import plotting
from neurode.support.facts import Factual, as_text, counted, first_few
from neurode.verify.moments import TOTAL
from neurode.verify.monte_carlo import share_as_large
from neurode.verify.outcomes import ByPart
from neurode.verify.settings import NULLS, Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from neurode.verify.comparisons import Comparisons

FAULTS = {
    "mean": "the prediction is off, as with a missing interaction or curve",
    "variance": "the noise is not of the size that the model expects, or an interaction is missing",
    "skewness": "the errors lean to one side",
    "kurtosis": "the errors' tails are heavier or lighter than a normal curve's",
}
_REJECTIONS = {
    "architecture": "whatever its weights, this model is unlikely to have produced the data",
    "weights": "these very weights are unlikely to have produced the data",
}
_EFFECTS = {"large": 0.5, "medium": 0.3, "small": 0.1, "very small": 0.0}  # Cohen's marks for his w
_UNITS_NAMED = 5


class Part(NamedTuple):
    """The test of some of the matrix's entries, such as those of one unit."""

    statistic: float
    rank: int
    p_value: float


@dataclass(frozen=True)
class Evidence:
    """What a method finds. Statistics are keyed by part, with their total under `TOTAL`."""

    observed: dict[str, float]
    simulated: ByPart
    ranks: dict[str, int]
    p_value: float
    observations: int
    units: dict[str, Part] | None = None


class InformationMatrixTest(Factual):
    """What `information_matrix_test` returns. Print it for the verdict in words."""

    def __init__(
        self,
        evidence: Evidence,
        settings: Settings,
        method: str,
        family: str,
        parameters: int,
        comparisons: Comparisons | None = None,
    ) -> None:
        self.null, self.alpha, self.seed = settings.null, settings.alpha, settings.seed
        self.method = method
        self.family = family
        self.parameters = parameters
        self.observations = evidence.observations
        self.statistic = evidence.observed[TOTAL]
        self.rank = evidence.ranks[TOTAL]
        self.p_value = evidence.p_value
        self.simulated: Array = evidence.simulated[TOTAL]
        """The statistic on data drawn from the model."""
        self.parts = {
            part: Part(value, evidence.ranks[part], float(share_as_large(evidence.simulated[part], value)))
            for part, value in evidence.observed.items()
            if part != TOTAL and evidence.ranks[part]
        }
        self.units = evidence.units or {}
        """Each unit's own test under `method="blocks"`. The p-values allow for testing them all."""
        self._comparisons = comparisons

    @property
    def stata(self) -> dict[str, Part] | None:
        """After least squares, what Stata's `estat imtest` gives. It has no say in the verdict."""
        return self._comparisons.stata if self._comparisons else None

    @property
    def outer_product(self) -> Part | None:
        """After a regression, the form that most software reports. It has no say in the verdict."""
        return self._comparisons.outer_product if self._comparisons else None

    @property
    def rejected(self) -> bool:
        return self.p_value <= self.alpha

    @property
    def effect_size(self) -> float:
        """How far the entries are from zero in standard deviations of one observation, less chance."""
        excess = max(0, self.statistic - float(self.simulated.mean()))
        return float(np.sqrt(excess / self.observations / max(1, len(self.units))))

    @property
    def failed_units(self) -> list[str]:
        failed = [name for name, unit in self.units.items() if unit.p_value <= self.alpha]
        return sorted(failed, key=lambda name: -self.units[name].statistic / self.units[name].rank)

    @property
    def verdict(self) -> str:
        if not self.rejected:
            return (
                f"Not rejected (p = {self.p_value:.2g}): as far as this test can see, {NULLS[self.null]}. "
                "That does not prove the model right."
            )
        sentences = [
            f"Rejected (p = {self.p_value:.2g}): {_REJECTIONS[self.null]}.",
            f"The misfit is {self._effect_in_words()}.",
        ]
        if self.null == "weights":
            sentences.append("Training rarely finds exactly the right weights, so go by that size.")
        elif faults := [FAULTS[name] for name, part in self.parts.items() if part.p_value <= self.alpha]:
            sentences.append(f"Likely causes: {'; '.join(faults)}.")
        if failed := self.failed_units:
            sentences.append(f"It shows in the weights into {first_few(failed, _UNITS_NAMED)}.")
        return " ".join(sentences)

    def _effect_in_words(self) -> str:
        return next(words for words, least in _EFFECTS.items() if self.effect_size >= least)

    def headline(self) -> str:
        return self.verdict

    def facts(self) -> dict[str, str]:
        typical = f"{np.median(self.simulated):,.1f} is typical of a right model"
        weights = counted(self.parameters, "weight")
        return {
            "Null hypothesis": f"{self.null}: {NULLS[self.null]}",
            "Model": f"{self.family}, {weights}, {self.observations:,} observations",
            "Method": f"{self.method}, {self.rank:,} independent entries",
            "Statistic": f"{self.statistic:,.2f} ({typical})",
            "p-value": f"{self.p_value:.3g}, from {len(self.simulated):,} simulations (seed {self.seed})",
            "Effect size": f"{self.effect_size:.2f} ({self._effect_in_words()})",
        } | {
            f"Part: {name}": f"{part.statistic:,.2f}, rank {part.rank:,}, p = {part.p_value:.2g}"
            for name, part in self.parts.items()
            if len(self.parts) > 1
        }

    def summary(self) -> dict[str, Any]:
        """The result as plain numbers and text, ready for JSON."""
        names = "statistic p_value rank rejected verdict effect_size null method family"
        names += " observations parameters alpha seed failed_units"
        return {name: getattr(self, name) for name in names.split()} | {
            "draws": len(self.simulated),
            "parts": _plain(self.parts),
            "stata": _plain(self.stata) if self.stata else None,
            "outer_product": self.outer_product and self.outer_product._asdict(),
        }

    def __repr__(self) -> str:
        return as_text(textwrap.fill(self.verdict, 100) + "\n", self.facts())

    def plot(self, ax: Axes | None = None) -> Axes:
        """The statistic among those that a right model gives."""
        ax = plotting.axes(ax)
        values = np.append(self.simulated, self.statistic)
        is_spread = values.min() > 0 and values.max() > 10 * np.median(values)
        spacing = np.geomspace if is_spread else np.linspace
        bins = spacing(values.min(), values.max(), 50).tolist()
        ax.hist(self.simulated, bins, color=plotting.SKY, label="if the model were right")
        ax.axvline(self.statistic, color=plotting.RED if self.rejected else plotting.INK, label="these data")
        ax.set(xlabel="Test statistic", ylabel="Simulated data sets", xscale="log" if is_spread else "linear")
        ax.xaxis.set_major_formatter("{x:,.10g}")
        ax.legend(frameon=False)
        return ax


def _plain(parts: dict[str, Part]) -> dict[str, dict[str, float]]:
    return {name: part._asdict() for name, part in parts.items()}
