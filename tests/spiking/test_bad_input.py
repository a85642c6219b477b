"""Mistakes are refused before the run, with the cause, and leave the network usable."""

import numpy as np
import pytest
from scipy.sparse import eye_array

from neurode import NeurodeError
from neurode.connectivity import AllToAll, FixedIndegree, OneToOne, Pairs
from neurode.spiking import (
    LIF,
    AlphaConductance,
    Constant,
    ExponentialCurrent,
    Network,
    NeuronModel,
    Noise,
    Normal,
    PoissonInput,
    PoissonNeurons,
    SpikeTimes,
    Steps,
    Uniform,
    fi_curve,
)
from neurode.units import Hz, kHz, ms, mV, nS, pA, second

CUSTOM = {"threshold": "v > 1", "refractory": 1 * ms}
MISTAKES = {
    r"Write dt=0.1 \* ms": lambda net, cells: Network(dt=0.1),
    "dt must be positive": lambda net, cells: Network(dt=0 * ms),
    "threads must be a whole number": lambda net, cells: Network(threads=0),
    "seed must be a whole number": lambda net, cells: Network(seed=-1),
    "no precision 'half'": lambda net, cells: Network(precision="half"),
    "Did you mean 'tau_m'": lambda net, cells: LIF(tau=10 * ms),
    "Did you mean 'v_threshold'": lambda net, cells: LIF(V_th=-50 * mV),
    "called 'V_m'. Choose from: v,": lambda net, cells: cells.get("V_m"),
    r"Write tau_m=20 \* ms": lambda net, cells: net.population(1, LIF(tau_m=20)),
    "v_rest must be a voltage, but it is a current": lambda net, cells: net.population(1, LIF(v_rest=1 * pA)),
    r"Write refractory=2 \* ms": lambda net, cells: net.population(1, LIF(refractory=2)),
    r"Write tau_s=5 \* ms": lambda net, cells: net.population(1, LIF(synapses={"s": ExponentialCurrent(5)})),
    "replace the neuron's tau_m": lambda net, cells: LIF(synapses={"m": ExponentialCurrent(1 * ms)}),
    r"Write rate=15 \* Hz": lambda net, cells: net.population(1, PoissonNeurons(15)),
    "tau_m > 0 fails": lambda net, cells: net.population(1, LIF(tau_m=0 * ms)),
    "cannot be negative": lambda net, cells: net.population(1, LIF(refractory=-1 * ms)),
    "above its threshold .*v_reset = -50 mV": lambda net, cells: net.population(1, LIF(v_reset=-50 * mV)),
    "above its threshold": lambda net, cells: net.population(
        1, NeuronModel("v : 1", reset="v = 2", **CUSTOM)
    ),
    "at most once a step": lambda net, cells: net.population(1, PoissonNeurons(20 * kHz)),
    r"0 <= rate \* dt": lambda net, cells: net.population(1, PoissonNeurons(Steps([1] * second, [-1] * Hz))),
    "the class LIF itself": lambda net, cells: net.population(1, LIF),
    "whole number of at least 1": lambda net, cells: net.population(0, LIF()),
    "neurons would take .* GB": lambda net, cells: net.population(10**12, LIF()),
    "called 'cells' already": lambda net, cells: net.population(1, LIF(), name="cells"),
    "neurons holds 2, which is out of range": lambda net, cells: net.population(2, SpikeTimes([2], [1] * ms)),
    "a neuron for each time": lambda net, cells: SpikeTimes([0, 1], [1] * ms),
    "Shift the times": lambda net, cells: net.population(1, SpikeTimes([0], [-1] * ms)),
    "Did you mean 'cells'": lambda net, cells: net["cell"],
    "holds 10, which is out of range": lambda net, cells: cells[10],
    "has 11, which is out of range": lambda net, cells: cells[5:11],
    "flat list of whole numbers": lambda net, cells: cells[[1, [2]]],
    r"Write .set\(v=...\)": lambda net, cells: setattr(cells, "v", -60 * mV),
    r"Write .set\(w=...\)": lambda net, cells: setattr(
        net.connect(cells, cells, OneToOne(), weight=mV), "w", 0
    ),
    "checkpoint must be the name of a file": lambda net, cells: net.run(1 * ms, checkpoint=True),
    "is empty": lambda net, cells: cells[5:5],
    "names a neuron twice": lambda net, cells: cells[[1, 1]],
    "mask of 2 values": lambda net, cells: cells[[True, False]],
    "Did you mean 'v_reset'": lambda net, cells: cells.set(v=0 * mV, vreset=0 * mV),
    "one for each of 10 neurons": lambda net, cells: cells.set(i_ext=1 * pA, v=[1, 2] * mV),
    "must be finite": lambda net, cells: cells.set(v=np.nan * mV),
    "low above high": lambda net, cells: cells.set(v=Uniform(1 * mV, 0 * mV)),
    "cannot be set": lambda net, cells: cells.set(i_syn=0 * pA),
    r"Write weight=0.1 \* mV": lambda net, cells: net.connect(cells, cells, AllToAll(), weight=0.1),
    "weight must be a voltage, not None": lambda net, cells: net.connect(cells, cells, AllToAll()),
    "weight is a conductance": lambda net, cells: net.connect(cells, cells, AllToAll(), weight=1 * nS),
    "no variable of 'cells' called 'ge'": lambda net, cells: net.connect(
        cells, cells, AllToAll(), to="ge", weight=mV
    ),
    "shorter than one step": lambda net, cells: net.connect(
        cells, cells, AllToAll(), weight=mV, delay=0.09 * ms
    ),
    "low=0.05": lambda net, cells: net.connect(
        cells, cells, AllToAll(), weight=mV, delay=Normal(1 * ms, 1 * ms)
    ),
    "at most 1,048,576 steps": lambda net, cells: net.connect(
        cells, cells, AllToAll(), weight=mV, delay=200 * second
    ),
    "each of the 10 synapses": lambda net, cells: net.connect(cells, cells, OneToOne(), weight=[1, 2] * mV),
    "holds 5, which is out of range": lambda net, cells: net.connect(
        cells[5:], cells, Pairs([5], [0]), weight=mV
    ),
    "connections would take .* GB": lambda net, cells: net.connect(
        cells, cells, FixedIndegree(10**11, allow_repeats=True), weight=mV
    ),
    "cannot be a sparse matrix": lambda net, cells: net.connect(
        cells, cells, OneToOne(), weight=eye_array(10)
    ),
    "differ in length": lambda net, cells: cells.set(v=[1 * mV, [2, 3] * mV]),
    r"rows of shape \(3,\)": lambda net, cells: net.drive(cells, Constant([1, 2, 3] * pA)),
    "The rule must be": lambda net, cells: net.connect(cells, cells, 0.1, weight=mV),
    "another network": lambda net, cells: Network().record_spikes(cells),
    "only sends spikes": lambda net, cells: net.connect(
        cells, net.population(1, PoissonNeurons(Hz)), AllToAll(), weight=mV
    ),
    "The input must be": lambda net, cells: net.drive(cells, 5 * pA),
    "A signal adds to a parameter": lambda net, cells: net.drive(cells, Constant(1 * mV), to="v"),
    "go backwards": lambda net, cells: net.drive(cells, Steps([2, 1] * ms, [1, 2] * pA)),
    "at each of its times": lambda net, cells: net.drive(cells, Steps([1, 2] * ms, [1] * pA)),
    "std and tau of Noise": lambda net, cells: net.drive(cells, Noise(0 * pA, -1 * pA)),
    "rate of PoissonInput": lambda net, cells: net.drive(cells, PoissonInput(-1 * Hz, 1 * mV)),
    "called 'V'. Did you mean 'v'": lambda net, cells: net.record_state(cells, "V"),
    "every must be at least one step": lambda net, cells: net.record_state(cells, "v", every=0 * ms),
    r"Write duration=1 \* ms": lambda net, cells: net.run(1),
    "duration cannot be negative": lambda net, cells: net.run(-1 * ms),
    "several values": lambda net, cells: fi_curve(LIF(), 1 * pA),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(message):
    net = Network(seed=1)
    cells = net.population(10, LIF(), name="cells")
    with pytest.raises(NeurodeError, match=message):
        MISTAKES[message](net, cells)
    net.run(1 * ms)
    assert cells.get("v").m_as(mV) == pytest.approx([-75] * 10)


@pytest.mark.parametrize("weight", [-5 * nS, [1, -1] * nS, Normal(-5 * nS, 1 * nS)])
def test_nests_negative_conductance_is_refused_since_it_would_excite(weight):
    net = Network()
    cells = net.population(2, LIF(synapses={"inh": AlphaConductance(2 * ms, -80 * mV)}))
    with pytest.raises(NeurodeError, match="never negative"):
        net.connect(cells, cells, OneToOne(), to="inh", weight=weight)


def test_parameters_set_later_are_checked_before_the_run():
    net = Network()
    cells = net.population(10, LIF())
    net.run(1 * ms)
    cells[7].set(v_threshold=-80 * mV)
    with pytest.raises(NeurodeError, match="neuron 7"):
        net.run(1 * ms)
    cells.set(v_reset=-90 * mV)
    net.run(1 * ms)
    assert net.time.m_as(ms) == 2


def test_a_recording_too_large_for_memory_is_refused_at_once():
    net = Network()
    net.record_state(net.population(10_000, LIF()), "v")
    with pytest.raises(NeurodeError, match="Record fewer neurons"):
        net.run(1e4 * second)


def test_parts_that_a_snapshot_lacks_are_refused_after_it_is_restored_but_keep_their_recordings():
    net = Network()
    cells = net.population(2, LIF(i_ext=300 * pA))
    snapshot = net.snapshot()
    late, synapses = net.population(1, LIF()), net.connect(cells, cells, OneToOne(), weight=1 * mV)
    recorder = net.record_spikes(cells[::100])
    net.run(50 * ms)
    spikes = recorder.read()
    net.restore(snapshot)
    assert recorder.read() == spikes
    for attempt in (late.set, synapses.set, lambda: late.get("v"), lambda: synapses.prune([True, True])):
        with pytest.raises(NeurodeError, match="after the snapshot"):
            attempt()
