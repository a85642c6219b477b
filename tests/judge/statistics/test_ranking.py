import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from neurode import NeurodeError
from neurode.judge.statistics import bradley_terry


def test_the_ranking_is_a_clustered_logistic_regression():
    rng = np.random.default_rng(1)
    merits = np.array([0.5, -0.7, 0.2]) + rng.gumbel(size=(2000, 3))
    questions, first, second = np.repeat(np.arange(2000), 3), [0, 2, 1] * 2000, [1, 0, 2] * 2000
    scores = merits[questions, first] > merits[questions, second]
    design = (np.eye(3)[first] - np.eye(3)[second])[:, :2]  # strengths over that of "c"
    fit = sm.Logit(scores, design).fit(disp=False, cov_type="cluster", cov_kwds={"groups": questions})

    ranking = bradley_terry(["abc"[n] for n in first], ["abc"[n] for n in second], scores, questions)
    assert ranking.releases == ["a", "c", "b"]
    assert sum(ranking.strength(name).value for name in "abc") == pytest.approx(0)
    for name, value, interval in zip("ab", fit.params, fit.conf_int(), strict=True):
        rate = ranking.beats(name, "c")
        assert (rate.value, *rate.interval) == pytest.approx(expit([value, *interval]), abs=5e-4)


def test_a_release_that_always_wins_has_a_finite_strength():
    """The imagined question adds half a win to each side."""
    ranking = bradley_terry(["new"] * 9, ["old"] * 9, [1] * 9)
    assert ranking.beats("new", "old").value == pytest.approx(9.5 / 10)
    assert ranking.strength("new").low < ranking.strength("new").high < 10


def test_releases_meet_through_a_third_or_not_at_all():
    assert bradley_terry(["b", "c"], ["a", "b"], [1, 1]).releases == ["c", "b", "a"]
    assert bradley_terry(["b", "c"], ["a", "b"], [1, None]) is None


def test_bad_names():
    with pytest.raises(NeurodeError, match="different names"):
        bradley_terry(["a"], ["a"], [1])
    with pytest.raises(NeurodeError, match="No release is called 'nwe'"):
        bradley_terry(["new"], ["old"], [1]).strength("nwe")
