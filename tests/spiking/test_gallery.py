"""The published networks fire at their published rates."""

import numpy as np
import pytest

from neurode.spikes import SpikeTrains
from neurode.spiking import Network
from neurode.spiking.gallery import Experiment
from neurode.spiking.gallery.experiment import burst_share
from neurode.units import nS, second


@pytest.mark.parametrize(
    ("name", "settings", "duration", "low", "high"),
    [
        ("lif", {}, 2, 54.5, 55.5),
        ("cuba", {}, 2, 5.2, 6.1),
        ("coba", {}, 2, 19, 24),
        ("brunel", {"g": "3", "eta": "2"}, 0.3, 250, 500),
        ("brunel", {"g": "6", "eta": "4"}, 1, 57, 61),
        ("brunel", {}, 1, 36.5, 38),
        ("brunel", {"g": "4.5", "eta": "0.9"}, 2, 5, 6.5),
    ],
)
def test_rates(name, settings, duration, low, high):
    experiment = Experiment.build(name, settings, Network(seed=1))
    experiment.run(duration * second)
    assert low < experiment.trains()["spikes"].rates().mean() < high


def test_the_adapting_neuron_slows_down():
    experiment = Experiment.build("adaptation", {}, Network())
    experiment.run(1 * second)
    intervals = experiment.trains()["spikes"].isi()
    assert intervals[-1] > 5 * intervals[0]


def test_stdp_ends_with_bimodal_weights():
    experiment = Experiment.build("stdp", {}, Network(seed=1))
    experiment.run()
    counts = np.histogram(experiment.net["synapses"].get("weight").m_as(nS), bins=10, range=(0, 0.1))[0]
    assert min(counts[0], counts[-1]) > 2.5 * counts[3:7].max()


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_the_full_microcircuit_fires_at_the_reference_rates(precision):
    experiment = Experiment.build("microcircuit", {}, Network(seed=1, precision=precision))
    experiment.run(10 * second)
    summary = experiment.summary(experiment.trains())
    assert (summary["neurons"], round(summary["synapses"], -6)) == (77_169, 299_000_000)
    reference = [0.903, 2.965, 4.414, 5.876, 7.569, 8.633, 1.105, 7.829]
    assert list(summary["rates_hz"].values()) == pytest.approx(reference, rel=0.1)


@pytest.mark.parametrize("background", [0, 30, 3000, 30_000])
def test_bursts_are_told_from_a_steady_background(background):
    rng = np.random.default_rng(1)
    times = np.concatenate([rng.uniform(0, 10, background), np.repeat([1.001, 4.001, 7.001], 1000)])
    spikes = SpikeTrains(times, rng.integers(0, 500, len(times)), intervals=[(0, 10)])
    assert burst_share({"cells": spikes}) == pytest.approx(3000 / len(times), abs=0.01)
