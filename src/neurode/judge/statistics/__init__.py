"""What a judge's verdicts say, and how surely: pure functions on arrays with one entry per pair of answers.

A *score* is the new answer's share of the win: 1 a win, 0.5 a tie, 0 a loss, or any probability between.
NaN or None marks a pair that was not judged, and is skipped. `questions` holds each pair's question id: the
samples and turns of one question share an id, and count together as one piece of evidence. A function returns
None where the data cannot answer it, so no result holds a NaN.
"""

from neurode.judge.statistics.biases import (
    PositionBias,
    VerbosityBias,
    length_controlled_rate,
    position_bias,
    self_preference,
    verbosity_bias,
)
from neurode.judge.statistics.estimate import Amount, Estimate
from neurode.judge.statistics.humans import Agreement, agreement, corrected_win_rate
from neurode.judge.statistics.lineage import same_family
from neurode.judge.statistics.ranking import Ranking, bradley_terry
from neurode.judge.statistics.rates import WinRate, mean_score, questions_needed, win_rate
from neurode.judge.statistics.sequence import ConfidenceSequence

__all__ = [
    "Agreement",
    "Amount",
    "ConfidenceSequence",
    "Estimate",
    "PositionBias",
    "Ranking",
    "VerbosityBias",
    "WinRate",
    "agreement",
    "bradley_terry",
    "corrected_win_rate",
    "length_controlled_rate",
    "mean_score",
    "position_bias",
    "questions_needed",
    "same_family",
    "self_preference",
    "verbosity_bias",
    "win_rate",
]
