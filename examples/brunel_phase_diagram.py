"""The states of Brunel's (2000) network, over the strength of inhibition and of the external drive.

Where excitation dominates (A), neurons fire fast, together and like clocks. Where inhibition does, they fire
irregularly: in a fast rhythm under strong drive (B), in a slow one near threshold (D), and between those
almost independently (C).
Finished points are kept in brunel.sweep, so the script can be stopped and started again.
"""

import numpy as np
from matplotlib import pyplot
from matplotlib.colors import PowerNorm

from neurode.spiking import Network, sweep
from neurode.spiking.gallery import brunel
from neurode.units import Hz, ms

GRID = {"g": np.linspace(2.5, 8, 12), "eta": np.linspace(0.9, 4.1, 9)}
REGIMES = {"A": (3, 2), "B": (6, 4), "C": (5, 2), "D": (4.5, 0.9)}


def measure(g, eta, seed):
    net = Network(seed=seed)
    brunel.build(net, g=g, eta=eta)
    net.run(100 * ms)
    net["spikes"].clear()
    net.run((100 if g < 4 else 700) * ms)  # fast firing costs more, and needs less time to measure

    spikes = net["spikes"].read()
    activity, _ = np.histogram(spikes.times, np.arange(*spikes.intervals[0] + 5e-5, 5e-4))
    power = np.abs(np.fft.rfft(activity - activity.mean())) ** 2
    return {
        "rate": spikes.rates().mean() * Hz,
        "cv": np.nanmean(spikes.cv()),
        "fluctuation": activity.std() / activity.mean(),
        "frequency": np.fft.rfftfreq(len(activity), 5e-4)[power.argmax()] * Hz,
    }


table = sweep(measure, GRID, seeds=[1], store="brunel.sweep")

panels = {
    "rate (Hz)": ("Firing rate (Hz)", 0.5),
    "cv": ("Irregularity (CV of intervals)", 1),
    "fluctuation": ("Synchrony (SD over mean of population rate)", 1),
    "frequency (Hz)": ("Strongest rhythm (Hz)", 0.5),
}
figure, axes = pyplot.subplots(2, 2, figsize=(10, 7), sharex=True, sharey=True, layout="constrained")
for ax, (column, (title, exponent)) in zip(axes.flat, panels.items(), strict=True):
    plane = table.pivot_table(column, index="eta", columns="g")
    figure.colorbar(ax.pcolormesh(plane.columns, plane.index, plane, norm=PowerNorm(exponent, vmin=0)))
    for letter, place in REGIMES.items():
        ax.text(*place, letter, ha="center", va="center", bbox=dict(boxstyle="circle", facecolor="white"))
    ax.set_title(title)
figure.supxlabel("g: inhibition over excitation")
figure.supylabel("eta: external drive over threshold")
pyplot.show()
