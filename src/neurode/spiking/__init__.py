"""Simulating networks of spiking neurons."""

from neurode.spiking.distributions import Choice, LogNormal, Normal, Uniform
from neurode.spiking.fi_curve import FICurve, fi_curve
from neurode.spiking.inputs import Constant, Noise, PoissonInput, Sampled, Steps
from neurode.spiking.model import NeuronModel
from neurode.spiking.network import Network
from neurode.spiking.neurons import (
    LIF,
    AdaptiveLIF,
    AdEx,
    HodgkinHuxley,
    Izhikevich,
    PerfectIF,
    PoissonNeurons,
    TraubMiles,
)
from neurode.spiking.plasticity import (
    STDP,
    InhibitorySTDP,
    Plasticity,
    RewardSTDP,
    TripletSTDP,
    TsodyksMarkram,
)
from neurode.spiking.population import Population
from neurode.spiking.projection import Projection
from neurode.spiking.receptors import (
    AlphaConductance,
    AlphaCurrent,
    BetaConductance,
    ExponentialConductance,
    ExponentialCurrent,
)
from neurode.spiking.recorders import SpikeRecorder, StateRecorder
from neurode.spiking.snapshot import Snapshot
from neurode.spiking.spike_times import SpikeTimes
from neurode.spiking.stimulus import Stimulus
from neurode.spiking.traces import Traces, read_traces
from neurode.support.sweeps import sweep

__all__ = [
    "LIF",
    "STDP",
    "AdEx",
    "AdaptiveLIF",
    "AlphaConductance",
    "AlphaCurrent",
    "BetaConductance",
    "Choice",
    "Constant",
    "ExponentialConductance",
    "ExponentialCurrent",
    "FICurve",
    "HodgkinHuxley",
    "InhibitorySTDP",
    "Izhikevich",
    "LogNormal",
    "Network",
    "NeuronModel",
    "Noise",
    "Normal",
    "PerfectIF",
    "Plasticity",
    "PoissonInput",
    "PoissonNeurons",
    "Population",
    "Projection",
    "RewardSTDP",
    "Sampled",
    "Snapshot",
    "SpikeRecorder",
    "SpikeTimes",
    "StateRecorder",
    "Steps",
    "Stimulus",
    "Traces",
    "TraubMiles",
    "TripletSTDP",
    "TsodyksMarkram",
    "Uniform",
    "fi_curve",
    "read_traces",
    "sweep",
]
