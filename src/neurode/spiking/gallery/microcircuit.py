"""The cortical microcircuit of Potjans and Diesmann (2014): four layers under a square millimetre.

Each layer has an excitatory and an inhibitory population. A `scale` below 1 leaves fewer neurons, each
with all its inputs; they then share more of those, and fire more synchronously.
"""

import math
from typing import Any

from neurode import NeurodeError
from neurode.connectivity import Blocks, FixedTotal, Rule
from neurode.spiking import LIF, ExponentialCurrent, Network, Normal, PoissonInput, Population
from neurode.units import Hz, Quantity, ms, mV, pA, pF

WARM_UP = 500 * ms
# Size, number of external inputs, and the mean and SD of the starting potential in mV.
POPULATIONS = {
    "23E": (20683, 1600, -68.28, 5.36),
    "23I": (5834, 1500, -63.16, 4.57),
    "4E": (21915, 2100, -63.33, 4.74),
    "4I": (5479, 1900, -63.45, 4.94),
    "5E": (4850, 2000, -63.11, 4.94),
    "5I": (1065, 1900, -61.66, 4.55),
    "6E": (14395, 2900, -66.72, 5.46),
    "6I": (2948, 2100, -61.43, 4.48),
}
# For each target, the probability that a neuron of each population reaches it.
PROBABILITIES = {
    "23E": (0.1009, 0.1689, 0.0437, 0.0818, 0.0323, 0, 0.0076, 0),
    "23I": (0.1346, 0.1371, 0.0316, 0.0515, 0.0755, 0, 0.0042, 0),
    "4E": (0.0077, 0.0059, 0.0497, 0.135, 0.0067, 0.0003, 0.0453, 0),
    "4I": (0.0691, 0.0029, 0.0794, 0.1597, 0.0033, 0, 0.1057, 0),
    "5E": (0.1004, 0.0622, 0.0505, 0.0057, 0.0831, 0.3726, 0.0204, 0),
    "5I": (0.0548, 0.0269, 0.0257, 0.0022, 0.06, 0.3158, 0.0086, 0),
    "6E": (0.0156, 0.0066, 0.0211, 0.0166, 0.0572, 0.0197, 0.0396, 0.2252),
    "6I": (0.0364, 0.001, 0.0034, 0.0005, 0.0277, 0.008, 0.0658, 0.1443),
}
LAYERS = ("23", "4", "5", "6")


def build(net: Network, *, scale: float = 1.0, g: float = 4.0, background: Quantity = 8 * Hz) -> None:
    if scale <= 0:
        raise NeurodeError(f"scale must be positive, such as 0.1, not {scale:g}.")
    model = LIF(
        tau_m=10 * ms,
        c_m=250 * pF,
        v_rest=-65 * mV,
        v_threshold=-50 * mV,
        v_reset=-65 * mV,
        refractory=2 * ms,
        synapses={"i_in": ExponentialCurrent(0.5 * ms)},
    )
    sizes = {kind: [max(1, round(scale * POPULATIONS[layer + kind][0])) for layer in LAYERS] for kind in "EI"}
    cells = {kind: net.population(sum(sizes[kind]), model, name=kind) for kind in "EI"}
    unit, groups = 87.81 * pA, {}
    for name, (_, external, v_mean, v_std) in POPULATIONS.items():
        layer, kind = LAYERS.index(name[:-1]), name[-1]
        groups[name] = group = cells[kind][sum(sizes[kind][:layer]) : sum(sizes[kind][: layer + 1])]
        group.set(v=Normal(v_mean * mV, v_std * mV))
        net.drive(group, PoissonInput(rate=external * background, weight=unit), to="i_in")
        net.record_spikes(group, name=f"spikes of {name}")

    def synapses(source: str, target: str) -> FixedTotal:
        probability = PROBABILITIES[target][list(POPULATIONS).index(source)]
        pairs = POPULATIONS[source][0] * POPULATIONS[target][0]
        return FixedTotal(round(scale * math.log1p(-probability) / math.log1p(-1 / pairs)))

    def connect(
        source: Population, target: Population, rule: Rule, weight: Quantity, delay: Quantity
    ) -> None:
        sign = {"low" if weight > 0 * pA else "high": 0 * pA}
        weights, delays = Normal(weight, abs(weight) / 10, **sign), Normal(delay, delay / 2, low=net.dt / 2)
        net.connect(source, target, rule, to="i_in", weight=weights, delay=delays)

    strong = ("4E", "23E")  # twice the usual weight
    for source, (weight, delay) in {"E": (unit, 1.5 * ms), "I": (-g * unit, 0.75 * ms)}.items():
        for target in "EI":
            paths = [[(a + source, b + target) for b in LAYERS] for a in LAYERS]
            rules = [[None if path == strong else synapses(*path) for path in row] for row in paths]
            connect(cells[source], cells[target], Blocks(sizes[source], sizes[target], rules), weight, delay)
    connect(groups["4E"], groups["23E"], synapses(*strong), 2 * unit, 1.5 * ms)


def measure(net: Network, *, scale: float, **settings: Any) -> dict[str, str]:
    caution = (
        f"At scale {scale:g} the neurons share more inputs than in the published circuit, so they fire "
        "more synchronously and at other rates. Use scale=1 for its results."
    )
    return {"caution": caution} if scale < 1 else {}
