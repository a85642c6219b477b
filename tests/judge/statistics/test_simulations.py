"""Short, seeded runs of benchmarks/judge/simulations.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from neurode.judge import compare

SCRIPT = Path(__file__).parents[3] / "benchmarks" / "judge" / "simulations.py"
simulations = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
Panel = simulations.Panel


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_equal_releases_are_seldom_called_different(rng):
    assert simulations.false_alarms(Panel(30, ties=0.2, samples=2, shared=0.9), 300, rng) <= 0.05


def test_early_stopping_uses_under_half_of_the_calls(rng):
    shares, better = simulations.shares_of_calls(Panel(800, 0.65), 15, rng)
    assert (shares.mean() < 0.5, better) == (True, 1)


def test_the_simulated_judge_counts_the_calls_that_a_server_gets(serve):
    server = serve()
    server.script = server.prefers(lambda answer: simulations.ANSWERS.get((answer or "").strip(), -1))
    results = [
        compare(
            *simulations.releases(Panel(800, 0.8), np.random.default_rng(0)), judge=judge, early_stop=True
        )
        for judge in (server.judge(concurrency=8), simulations.SimulatedJudge(concurrency=8))
    ]
    assert results[0].calls == results[1].calls == len(server.requests)
    assert results[0].calls > 2 * results[0].questions


@pytest.mark.parametrize("panel", [Panel(400), Panel(100, ties=0.2, samples=4, shared=0.7)], ids=str)
def test_corrected_intervals_cover_where_the_judges_own_do_not(panel, rng):
    own, corrected, _ = simulations.corrected_coverage(panel, 100, 0.8, 400, rng)
    assert own < 0.5
    assert corrected >= 0.93


def test_the_other_intervals_cover(rng):
    assert simulations.rate_coverage(Panel(20, 0.6, 0.3, samples=4, shared=0.7), 500, rng) >= 0.93
    assert simulations.length_coverage(50, 400, rng) >= 0.93
    assert simulations.ranking_coverage(50, 300, rng) >= 0.93
