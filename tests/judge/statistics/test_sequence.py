from collections import defaultdict
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurode import NeurodeError
from neurode.judge.statistics import ConfidenceSequence, win_rate


def test_the_exact_chance_of_a_false_alarm():
    """Over every order of wins and losses. Those that have the same counts and go on share their bets."""
    planned, alarms = 60, 0.0
    going = {0: (ConfidenceSequence(planned), 1.0)}
    for _ in range(planned):
        sequences, chances = {}, defaultdict(float)
        for wins, (before, chance) in going.items():
            for score in (0, 1):
                chances[wins + score] += chance / 2
                if wins + score not in sequences:
                    sequences[wins + score] = deepcopy(before)
                    sequences[wins + score].add([score])
        alarms += sum(chances[wins] for wins, each in sequences.items() if each.decided)
        going = {wins: (each, chances[wins]) for wins, each in sequences.items() if not each.decided}
    at_the_end = sum(chance for each, chance in going.values() if each.result().excludes(0.5))
    assert 0 < alarms <= 0.01
    assert 0.02 < alarms + at_the_end <= 0.05


@given(st.lists(st.lists(st.sampled_from([0, 0.5, 1, 1, None]), max_size=3), min_size=1, max_size=40))
def test_the_interval_only_narrows(questions):
    sequence = ConfidenceSequence(len(questions), most_pairs=3)
    for scores in questions:
        low, high = sequence.interval
        sequence.add(scores)
        assert low <= sequence.interval[0]
        assert sequence.interval[1] <= high
    plain, rate = win_rate([score for scores in questions for score in scores]), sequence.result()
    assert (rate and rate.value) == (plain and plain.value)


@pytest.mark.parametrize("score", [0, 1])
def test_a_clean_sweep_stops_after_eleven_questions(score):
    """Six gamblers must hold 6 / 0.005 between them, and 1.9 ** 11 + 1.45 ** 11 is the first to do."""
    sequence = ConfidenceSequence(800)
    decided = [sequence.add([score]) or sequence.decided for _ in range(11)]
    assert decided == [False] * 10 + [True]
    assert sequence.result().excludes(0.5)


def test_a_run_to_the_end_loses_little():
    scores = np.random.default_rng(1).integers(2, size=400)
    sequence = ConfidenceSequence(400)
    for score in scores:
        sequence.add([score])
    assert 1 < np.ptp(sequence.result().interval) / np.ptp(win_rate(scores).interval) < 1.05


def test_more_than_was_planned():
    with pytest.raises(NeurodeError, match="Raise planned or most_pairs"):
        ConfidenceSequence(5).add([1, 1])
