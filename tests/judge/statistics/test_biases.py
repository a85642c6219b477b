import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from neurode.judge.statistics import (
    length_controlled_rate,
    position_bias,
    same_family,
    self_preference,
    verbosity_bias,
)


def wordier(quality, taste, count=3000):
    """Scores and lengths, where the new release is mostly the longer and the judge has a `taste` for that."""
    rng = np.random.default_rng(3)
    extra = rng.normal(200, 300, count)
    scores = rng.random(count) < expit(quality + taste * np.tanh(extra / 300))
    return scores, 2000 + extra, np.full(count, 2000)


def test_a_judge_that_always_takes_the_first():
    bias = position_bias([1] * 20, [0] * 20)
    assert (bias.first_wins.value, bias.consistent.value, bias.found) == (1, 0, True)


def test_a_better_release_is_no_position_bias():
    bias = position_bias([1] * 19 + [0.5, 1], [1] * 19 + [0.5, None])
    assert (bias.first_wins.value, bias.consistent.value, bias.found) == (0.5, 1, False)


def test_a_taste_for_length_is_found_and_taken_out():
    columns = wordier(quality=0, taste=1.5)
    assert columns[0].mean() > 0.6
    assert verbosity_bias(*columns).found
    assert not length_controlled_rate(*columns).excludes(0.5)


def test_a_release_that_is_better_and_wordier_keeps_its_lead():
    columns = wordier(quality=1, taste=0)
    bias = verbosity_bias(*columns)
    assert (bias.longer_wins.excludes(0.5), bias.found) == (True, False)
    assert not length_controlled_rate(*columns).excludes(expit(1))


def test_length_control_is_a_clustered_logistic_regression():
    scores, new, old = (np.repeat(column, 3) for column in wordier(quality=0.4, taste=1, count=2000))
    questions = np.arange(len(scores)) // 3
    design = sm.add_constant(np.tanh((new - old) / np.std(new - old)))
    fit = sm.Logit(scores, design).fit(disp=False, cov_type="cluster", cov_kwds={"groups": questions})
    rate = length_controlled_rate(scores, new, old, questions)
    assert (rate.value, *rate.interval) == pytest.approx(expit([fit.params[0], *fit.conf_int()[0]]), abs=5e-4)


def test_length_cannot_be_told_from_a_release_that_is_always_longer():
    columns = [1] * 20, range(100, 120), [50] * 20
    assert (length_controlled_rate(*columns), verbosity_bias(*columns).balanced) == (None, None)


def test_a_clean_sweep_keeps_an_interval():
    rate = length_controlled_rate([1] * 20, range(40, 60), [50] * 20)
    assert 0.5 < rate.low < rate.value < rate.high < 1


def test_self_preference_is_the_gap_between_two_judges():
    gap = self_preference([1] * 70 + [0] * 30, [1] * 50 + [0] * 50)
    error = np.sqrt(0.2 * 0.8 / 100)
    assert gap.value == pytest.approx(0.2)
    assert gap.interval == pytest.approx((0.2 - 2 * error, 0.2 + 2 * error), abs=0.02)


@pytest.mark.parametrize(
    ("model", "other", "kin"),
    [
        ("gpt-4o", "openai/o3-mini", True),
        ("meta-llama/Llama-3.1-8B", "vicuna-13b", True),
        ("our-bot", "team/Our-Bot", True),
        ("gpt-4o", "Qwen2.5-7B-Instruct", False),
        ("dolphin-7b", "phi-4", False),
        ("gpt-4o", None, False),
    ],
)
def test_families(model, other, kin):
    assert same_family(model, other) is kin
