"""A figure with its confidence interval."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """`value`, between `low` and `high`. It prints as percentages: 62.0% (55.1% to 68.4%)."""

    value: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    def excludes(self, value: float) -> bool:
        return not self.low <= value <= self.high

    def summary(self) -> dict[str, object]:
        """Plain values, for JSON."""
        return {"value": self.value, "interval": [self.low, self.high]}

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


class Amount(Estimate):
    """An estimate that is no share, and prints as it is: 7.25 (6.80 to 7.64)."""

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def rescaled(estimate: Estimate, scale: float, shift: float = 0.0) -> Estimate:
    """The estimate of `scale` times the quantity, plus `shift`, for a scale that is not negative."""
    return Estimate(*(scale * end + shift for end in (estimate.value, estimate.low, estimate.high)))


def added(first: Estimate, second: Estimate, correlation: float = 0.0) -> Estimate:
    """The estimate of a sum that is a rate. Each side combines by itself, so lopsided intervals stay so."""

    def combined(a: float, b: float) -> float:
        return math.sqrt(max(0.0, a * a + b * b + 2 * correlation * a * b))

    value = first.value + second.value
    low = value - combined(first.value - first.low, second.value - second.low)
    high = value + combined(first.high - first.value, second.high - second.value)
    return Estimate(*(min(1.0, max(0.0, end)) for end in (value, low, high)))
