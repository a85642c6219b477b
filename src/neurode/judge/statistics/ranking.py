"""Ranking several releases by the Bradley-Terry model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from neurode.errors import NeurodeError, suggest
from neurode.judge.statistics.columns import Ids, Numbers, as_codes, as_scores, tail_of
from neurode.judge.statistics.estimate import Amount, Estimate
from neurode.judge.statistics.logistic import LogisticFit, fit_logistic
from neurode.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Ranking:
    """Releases and their strengths. Those of two releases differ by the log-odds that one beats the other."""

    _rows: dict[str, Floats] = field(repr=False)
    _fit: LogisticFit = field(repr=False)
    _tail: float = field(repr=False)

    @property
    def releases(self) -> list[str]:
        """Best first."""
        return sorted(
            self._rows, key=lambda name: -round(float(self._rows[name] @ self._fit.coefficients), 9)
        )

    def strength(self, release: str) -> Amount:
        """In log-odds; the strengths sum to zero. Times 400 / ln 10, they are on the Elo scale."""
        return self._fit.log_odds(self._row(release), self._tail)

    def against_average(self, release: str) -> Estimate:
        """The strength as a win rate: against a release of the mean strength."""
        return self._fit.rate(self._row(release), self._tail)

    def beats(self, release: str, other: str) -> Estimate:
        """The win rate of one against the other. This, not overlap of intervals, says whether two differ."""
        return self._fit.rate(self._row(release) - self._row(other), self._tail)

    def _row(self, release: str) -> Floats:
        if release not in self._rows:
            raise NeurodeError(f"No release is called {release!r}. {suggest(release, self._rows)}")
        return self._rows[release]


def bradley_terry(
    releases: Sequence[str],
    opponents: Sequence[str],
    scores: Numbers,
    questions: Ids = None,
    *,
    confidence: float = 0.95,
) -> Ranking | None:
    """Rank releases from pairs in which `releases[i]` took `scores[i]` of the win against `opponents[i]`.

    Use one id for a question in every match, so that the intervals allow for answers being used twice.
    None if the judged pairs do not link every release to every other, directly or through a third.
    """
    checked = as_scores(scores, pairs=len(releases))
    if len(opponents) != len(releases) or any(a == b for a, b in zip(releases, opponents, strict=True)):
        raise NeurodeError("Each pair needs a release and an opponent, with different names.")
    judged = ~np.isnan(checked)
    codes = as_codes(questions, len(checked))[judged]
    if not judged.any():
        return None
    number = {name: index for index, name in enumerate(dict.fromkeys([*releases, *opponents]))}
    sides = np.array([[number[name] for name in names] for names in (releases, opponents)])[:, judged]

    # The last release's strength is minus the sum of the others'.
    rows = np.vstack([np.eye(len(number) - 1), -np.ones(len(number) - 1)])
    matches, match = np.unique(sides.min(axis=0) * len(number) + sides.max(axis=0), return_inverse=True)
    anchors = rows[matches // len(number)] - rows[matches % len(number)]
    if np.linalg.matrix_rank(anchors) < len(number) - 1:
        return None
    size = len(codes) / len(np.unique(codes * len(matches) + match))
    fit = fit_logistic(rows[sides[0]] - rows[sides[1]], checked[judged], codes, anchors, size)
    return Ranking(dict(zip(number, rows, strict=True)), fit, tail_of(confidence))
