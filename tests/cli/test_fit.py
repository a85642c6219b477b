import json
import sys

import numpy as np
import pytest

from neurode.cli import main
from neurode.fitting import FittedNetwork


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Neuron 8 often follows neuron 3, whose rate follows the light. Times are samples at 30 kHz."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    light = rng.normal(size=600)
    leader = np.flatnonzero(rng.random(60_000) < 0.015 * np.exp(0.7 * light.repeat(100)))
    follower = np.union1d(rng.integers(0, 60_000, 600), leader[:-9:3] + 2)
    rows = [f"{id},{30 * step + 15}" for id, steps in [(3, leader), (8, follower)] for step in steps]
    (tmp_path / "spikes.csv").write_text("\n".join(["unit,time", *rows]))
    (tmp_path / "light.csv").write_text(
        "\n".join(["time_s,$light$", *(f"{k / 10},{x}" for k, x in enumerate(light))])
    )

    def neurode_fit(line):
        monkeypatch.setattr(sys, "argv", ["neurode", "fit", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return neurode_fit


def test_it_fits_checks_saves_and_reports(run, tmp_path):
    code, out, _ = run(
        "spikes.csv --time-unit 30kHz --covariates light.csv --out m.neurode --report r.html --json"
    )
    summary = json.loads(out)
    assert code == 0
    assert [(row["source"], row["target"]) for row in summary["connections"]] == [(3, 8)]
    assert summary["verdicts"].keys() == {"3", "8"}
    assert FittedNetwork.load("m.neurode").connections().weight[0] == summary["connections"][0]["weight"]
    assert f"--seed {summary['seed']}" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_strict_fails_only_a_rejected_model(run):
    line = "spikes.csv --time-unit 30kHz --neurons 3 --start 1s --stop 59s --seed 1 --strict"
    assert run(f"{line} --covariates light.csv")[0] == 0
    code, out, _ = run(f"{line} --adaptation none --reset 2ms,5ms")
    assert code == 1
    assert "Seems to lack a slow change of rate: neuron 3" in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("spikes.csv", "--time-unit"),
        ("absent.nwb", "Cannot read absent.nwb"),
        (".", "without spike_times.npy"),
        ("spikes.csv --out spikes.csv", "name one file"),
        ("spikes.csv --report nowhere/r.html", "Create its folder"),
        ("spikes.csv --time-unit 30kHz --bin-size 1", "--bin-size must be a time"),
        ("spikes.csv --time-unit 30000", "--time-unit 30000Hz"),
        ("spikes.csv --time-unit 30kHz --alpha 5", "--alpha must be between"),
        ("spikes.csv --time-unit 30kHz --neurons 4 --neurons 3", "no neuron 4"),
        ("spikes.csv --time-unit 30kHz --min-spikes 100000", "no spikes"),
        ("spikes.csv --time-unit 30kHz --covariates light.csv --bumps 10", "such as --bumps x=10"),
        ("spikes.csv --time-unit 20kHz --covariates light.csv", "--start and --stop"),
    ],
)
def test_bad_input_exits_with_2(run, line, message):
    code, out, err = run(line)
    assert (code, out) == (2, "")
    assert message in err
