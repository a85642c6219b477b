import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from neurode.judge.statistics import agreement, corrected_win_rate, win_rate

SCORES = st.sampled_from([0, 0.5, 1, None])


def test_kappa_is_scikit_learns():
    rng = np.random.default_rng(1)
    people = rng.integers(3, size=200)
    judge = np.where(rng.random(200) < 0.6, people, rng.integers(1, 3, size=200))
    found = agreement([*judge / 2, 1, None], [*people / 2, None, 1])
    assert (found.share.value, found.share.pairs) == (np.mean(judge == people), 200)
    assert found.kappa == pytest.approx(cohen_kappa_score(judge, people))


def test_agreement_that_says_nothing():
    assert agreement([1, 1], [1, 1]).kappa is None
    assert agreement([1, 1], [None, None]) is None


def test_the_correction_is_the_power_tuned_estimator():
    """With many labels, the interval is near the normal one."""
    rng = np.random.default_rng(2)
    people = (rng.random(20_000) < 0.5).astype(float)
    judge = np.where(rng.random(20_000) < 0.8, people, 1)
    known, guessed, rest = people[:4000], judge[:4000], judge[4000:]
    weight = np.cov(known, guessed)[0, 1] / guessed.var(ddof=1) / (1 + len(known) / len(rest))
    value = weight * rest.mean() + np.mean(known - weight * guessed)
    error = np.sqrt(weight**2 * rest.var() / len(rest) + np.var(known - weight * guessed) / len(known))
    rate = corrected_win_rate(judge, [*known, *[None] * len(rest)])
    assert rate.value == pytest.approx(value)
    assert rate.interval == pytest.approx((value - 1.96 * error, value + 1.96 * error), abs=5e-4)


@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        ([1] * 8, [1, 0, 0, 0.5, None, None, None, None]),
        ([0, 1, 1, 0.5, 1, 1, 1, 1], [1, 0, 0, 0.5, None, None, None, None]),
        ([1, 0, 1, 1], [1, 0, 0, 1]),
    ],
    ids=["a constant judge", "a contrary judge", "all labelled"],
)
def test_the_labels_decide_alone(scores, labels):
    assert corrected_win_rate(scores, labels).interval == pytest.approx(win_rate(labels).interval)


@given(st.lists(st.tuples(SCORES, SCORES, st.integers(0, 5)), min_size=1, max_size=20))
def test_any_labels_give_a_rate_within_its_interval(rows):
    scores, labels, questions = zip(*rows, strict=True)
    rate = corrected_win_rate(scores, labels, questions)
    assert rate is None if set(labels) == {None} else 0 <= rate.low <= rate.value <= rate.high <= 1
