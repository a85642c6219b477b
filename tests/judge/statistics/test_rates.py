import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from neurode import NeurodeError
from neurode.judge.statistics import mean_score, questions_needed, win_rate

PAIRS = st.lists(st.tuples(st.sampled_from([0, 0.3, 0.5, 1]), st.integers(0, 9)), min_size=1, max_size=40)


@given(st.integers(0, 300), st.integers(1, 300), st.sampled_from([0.8, 0.95, 0.99]))
def test_wins_and_losses_get_clopper_and_pearsons_interval(wins, losses, confidence):
    rate = win_rate([1] * wins + [0] * losses, confidence=confidence)
    assert rate.interval == pytest.approx(tuple(binomtest(wins, wins + losses).proportion_ci(confidence)))


@pytest.mark.parametrize("count", [5, 30, 200])
def test_other_scores_get_gaffkes_bound(count):
    rng = np.random.default_rng(count)
    scores = rng.choice([0, 0.5, 1], count, p=[0.15, 0.4, 0.45])
    weights = rng.dirichlet(np.ones(count + 1), 20_000)
    ends = [np.quantile(weights @ [*scores, extra], level) for extra, level in ((0, 0.025), (1, 0.975))]
    assert win_rate(scores).interval == pytest.approx(ends, abs=0.03 / np.sqrt(count))


def test_the_standard_error_is_that_of_a_clustered_regression():
    rng = np.random.default_rng(1)
    questions = rng.integers(40, size=200)
    scores = (rng.random(40)[questions] + rng.random(200)) / 2
    fit = sm.OLS(scores, np.ones(200)).fit(cov_type="cluster", cov_kwds={"groups": questions})
    rate = win_rate(scores, questions)
    assert (rate.value, rate.std_error) == pytest.approx((fit.params[0], fit.bse[0]))


def test_samples_that_repeat_a_verdict_add_no_evidence():
    scores = [1, 1, 0.5, 0, 1, 1]
    repeated = win_rate(np.repeat(scores, 7), np.repeat(list("abcdef"), 7))
    assert repeated.interval == pytest.approx(win_rate(scores).interval)
    assert (repeated.pairs, repeated.questions) == (42, 6)


def test_ties_alone_leave_room_for_what_was_not_seen():
    assert win_rate([0.5] * 10).interval == pytest.approx((0.025**0.1 / 2, 1 - 0.025**0.1 / 2))


@given(PAIRS)
def test_swapping_the_releases_mirrors_the_interval(pairs):
    scores, questions = np.transpose(pairs)
    rate, mirrored = win_rate(scores, questions), win_rate(1 - scores, questions)
    assert 0 <= rate.low <= rate.value <= rate.high <= 1
    assert rate.interval == pytest.approx((1 - mirrored.high, 1 - mirrored.low))


def test_unjudged_pairs_count_for_neither():
    assert win_rate([1, None, 0.5, np.nan], "abcd") == win_rate([1, 0.5])
    assert win_rate([None]) is None
    assert win_rate([]) is None


def test_marks_on_a_scale():
    mean, rate = mean_score([10, 10, 1, 10], lowest=1, highest=10), binomtest(3, 4).proportion_ci()
    assert (mean.value, *mean.interval) == pytest.approx((7.75, 1 + 9 * rate.low, 1 + 9 * rate.high))


def test_so_many_more_questions_just_pass():
    scores = [1, 0.5, 0, 0.5, 1, 0, 0.5, 1, 0, 0.5]
    copies = 1 + questions_needed(scores, above=0.45) // len(scores)
    assert win_rate(scores * copies).low <= 0.45 < win_rate(scores * (copies + 1)).low
    assert (questions_needed([1] * 20, above=0.45), questions_needed([0, 0, 1], above=0.45)) == (0, None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (dict(scores=[2]), "holds 2"),
        (dict(scores=["won"]), "list of numbers"),
        (dict(scores=[1, 0], questions=[1]), "each of the 2 pairs"),
        (dict(scores=[1], confidence=95), "such as 0.95"),
    ],
)
def test_bad_input(arguments, words):
    with pytest.raises(NeurodeError, match=words):
        win_rate(**arguments)
