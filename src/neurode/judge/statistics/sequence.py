"""Stopping early, with an interval that is valid however often it is looked at."""

from dataclasses import replace

import numpy as np

from neurode.errors import NeurodeError
from neurode.judge.statistics.columns import Numbers, as_scores, tail_of
from neurode.judge.statistics.rates import WinRate, clustered_rate

# The looks on the way share a fifth of the chance of error, and the end of the panel gets the rest. A clear
# difference still stops soon, and a run that goes to the end has lost only 5% in the width of its interval.
_SHARE_FOR_LOOKS = 0.2
_RATES = np.arange(1, 1000) / 1000
_STAKES = 0.9 / 2.0 ** np.arange(6)[:, np.newaxis]


class ConfidenceSequence:
    """The win rate, question by question, in constant time for each.

    `planned` is the number of questions in the panel, and `most_pairs` the most pairs that any one has::

        sequence = ConfidenceSequence(planned=len(panel), most_pairs=samples * turns)
        for question in shuffled(panel):
            sequence.add(scores_of(question))
            if sequence.decided:
                break
        rate = sequence.result()

    Add whole questions, in an order that was shuffled beforehand. The order in which replies happen to arrive
    will not do: short answers and cached verdicts come first.
    """

    def __init__(self, planned: int, most_pairs: int = 1, *, confidence: float = 0.95) -> None:
        self._planned = planned
        self._most_pairs = most_pairs
        self._tail = tail_of(confidence)
        self._wins = _Bets(self._tail * _SHARE_FOR_LOOKS)
        self._losses = _Bets(self._tail * _SHARE_FOR_LOOKS)
        self._scores: list[float] = []
        self._sizes: list[int] = []

    def add(self, scores: Numbers) -> None:
        """Take the scores of the next question's pairs. Add a question even if none of them was judged."""
        judged = [score for score in as_scores(scores).tolist() if not np.isnan(score)]
        if len(judged) > self._most_pairs or len(self._sizes) == self._planned:
            raise NeurodeError(
                f"The plan was for {self._planned} questions of at most {self._most_pairs} pairs. "
                "Raise planned or most_pairs."
            )
        self._scores += judged
        self._sizes.append(len(judged))
        won = sum(judged) / self._most_pairs
        weight = len(judged) / self._most_pairs
        self._wins.settle(won, weight)
        self._losses.settle(weight - won, weight)

    @property
    def interval(self) -> tuple[float, float]:
        """The rates not yet ruled out. It only ever narrows, so calls still in flight undo no decision."""
        return self._wins.ruled_out, round(1 - self._losses.ruled_out, 3)

    @property
    def decided(self) -> bool:
        """Whether an even win rate has been ruled out. Stopping for any other reason is just as valid."""
        return max(self._wins.ruled_out, self._losses.ruled_out) > 0.5

    def result(self) -> WinRate | None:
        """The win rate so far, with the interval to report, whether the run stopped early or not."""
        codes = np.repeat(np.arange(len(self._sizes)), self._sizes)
        rate = clustered_rate(np.array(self._scores), codes, self._tail * (1 - _SHARE_FOR_LOOKS))
        if rate is None:
            return None
        low, high = self.interval
        if len(self._sizes) == self._planned:
            low = max(low, rate.low)
            high = min(high, rate.high)
        return replace(rate, low=min(low, rate.value), high=max(high, rate.value))


class _Bets:
    """Against each candidate rate, gamblers stake fixed shares of their capital on the mean being higher.

    Were the rate true, the game would be fair, and by Ville's inequality their mean capital would ever reach
    1 / `error` with a chance of at most `error`. A lower rate is always the easier one to beat.
    """

    def __init__(self, error: float) -> None:
        self.ruled_out = 0.0
        self._enough = len(_STAKES) / error
        self._rates = _RATES
        self._capital = np.ones((len(_STAKES), len(_RATES)))

    def settle(self, won: float, weight: float) -> None:
        self._capital *= 1 + _STAKES * (won / self._rates - weight)
        if beaten := np.count_nonzero(self._capital.sum(axis=0) >= self._enough):
            self.ruled_out = float(self._rates[beaten - 1])
            self._rates = self._rates[beaten:]
            self._capital = self._capital[:, beaten:]
