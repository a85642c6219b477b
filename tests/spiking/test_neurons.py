"""The built-in neurons against closed forms, SciPy's solver and published behaviour."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import exprel

from neurode.connectivity import AllToAll
from neurode.spiking import (
    LIF,
    AdaptiveLIF,
    AdEx,
    AlphaConductance,
    AlphaCurrent,
    BetaConductance,
    ExponentialConductance,
    ExponentialCurrent,
    HodgkinHuxley,
    Izhikevich,
    Network,
    NeuronModel,
    PerfectIF,
    SpikeTimes,
    TraubMiles,
    fi_curve,
)
from neurode.units import ms, mV, nA, nS, pA, pF, second


def spike_times(model, duration=1 * second, dt=0.1 * ms):
    """In milliseconds."""
    net = Network(dt)
    spikes = net.record_spikes(net.population(1, model))
    net.run(duration)
    return 1000 * spikes.read().times


def response(model, to, weight):
    """Milliseconds since one spike arrived, and the potential in mV."""
    net = Network()
    cell = net.population(1, model)
    net.connect(net.population(1, SpikeTimes([0], [0] * ms)), cell, AllToAll(), to=to, weight=weight)
    trace = net.record_state(cell, "v")
    net.run(40 * ms)
    return 1000 * trace.read().times - 0.1, trace.read().values.m_as(mV)[:, 0]


@pytest.mark.parametrize("current", [210, 250, 300, 1000])
def test_lif_intervals_are_the_closed_form_rounded_up_to_a_step(current):
    rise = np.ceil(100 * np.log(current / (current - 200))) / 10
    times = spike_times(LIF(i_ext=current * pA))
    assert times == pytest.approx(rise + (rise + 2) * np.arange(len(times)))
    assert times[-1] + rise + 2 > 1000


def test_fi_curve_gives_the_published_rates_and_is_silent_at_rheobase():
    curve = fi_curve(LIF(), [0, 200, 210, 250, 300] * pA)
    assert curve.rates == pytest.approx([0, 0, 30.8, 55.3, 77.0], rel=0.005)
    assert "250 pA" in repr(curve)
    assert curve.plot().get_xlabel() == "Input (pA)"


def test_perfect_integrator():
    assert np.diff(spike_times(PerfectIF(i_ext=150 * pA))) == pytest.approx(13.4 + 2)


def test_voltage_jump():
    t, v = response(LIF(v_rest=0 * mV, v_threshold=20 * mV), "v", 2 * mV)
    np.testing.assert_allclose(v, 2 * np.exp(-t / 10), rtol=1e-12)


@pytest.mark.parametrize("tau", [2, 30, 10, 10 + 1e-12, 10 - 1e-6])
def test_exponential_current_also_where_the_time_constants_meet(tau):
    model = LIF(v_rest=0 * mV, v_threshold=20 * mV, synapses={"i_exc": ExponentialCurrent(tau * ms)})
    t, v = response(model, "i_exc", 240 * pA)
    np.testing.assert_allclose(v, 2.4 * t * np.exp(-t / 10) * exprel(t * (1 / 10 - 1 / tau)), atol=1e-12)


def test_alpha_current():
    model = LIF(v_rest=0 * mV, v_threshold=20 * mV, synapses={"i_exc": AlphaCurrent(2 * ms)})
    t, v = response(model, "i_exc", 100 * pA)
    k = 1 / 2 - 1 / 10
    np.testing.assert_allclose(
        v, np.e / 2 * np.exp(-t / 10) * (1 - np.exp(-k * t) * (1 + k * t)) / k**2, atol=1e-12
    )


@pytest.mark.parametrize(
    ("receptor", "shape"),
    [
        (ExponentialConductance, lambda t: np.exp(-t / 5)),
        (AlphaConductance, lambda t: t / 5 * np.exp(1 - t / 5)),
    ],
)
@pytest.mark.parametrize("peak", [20, 20_000])
def test_conductances_also_when_stiff(receptor, shape, peak):
    t, v = response(LIF(synapses={"g": receptor(5 * ms, -60 * mV)}), "g", peak * nS)
    truth = solve_ivp(
        lambda t, v: (-75 - v) / 10 + peak * shape(t) * (-60 - v) / 100,
        (0, 40),
        [-75],
        "LSODA",
        t.clip(0),
        rtol=1e-10,
    )
    np.testing.assert_allclose(v, truth.y[0], atol=0.005 if peak < 1000 else 0.05)


@pytest.mark.parametrize(
    ("tau_rise", "shape"),
    [(1, lambda t: np.exp(-t / 5) - np.exp(-t)), (5, lambda t: t * np.exp(-t / 5))],
)
def test_beta_conductance_peaks_at_the_weight(tau_rise, shape):
    net = Network()
    cell = net.population(1, LIF(synapses={"g": BetaConductance(5 * ms, 0 * mV, tau_rise * ms)}))
    net.connect(net.population(1, SpikeTimes([0], [0] * ms)), cell, AllToAll(), to="g", weight=2 * nS)
    recorder = net.record_state(cell, "g")
    net.run(20 * ms)
    expected = 2 * shape(np.arange(200) / 10) / shape(np.linspace(0, 20, 20_001)).max()
    np.testing.assert_allclose(recorder.read().values.m_as(nS)[:, 0], expected, atol=0.005)


def solved_spike_times(slopes, start, peak, reset=None, duration=300):
    def crossing(t, state):
        return state[0] - peak

    crossing.direction, crossing.terminal, times = 1, reset is not None, [0]
    while True:
        solution = solve_ivp(
            slopes, (times[-1], duration), start, "LSODA", events=crossing, rtol=1e-9, atol=1e-9
        )
        times += list(solution.t_events[0])
        if solution.status != 1:
            return np.array(times[1:])
        start = reset(solution.y[:, -1])


def assert_same_intervals(times, truth, within):
    """`within` is in ms. A reset waits for the end of its step, so it comes up to 0.1 ms late."""
    count = min(len(times), len(truth))
    assert count > 4
    assert abs(len(times) - len(truth)) <= 1
    np.testing.assert_allclose(
        np.diff(times[:count], prepend=0), np.diff(truth[:count], prepend=0), atol=within
    )


def test_adaptive_lif():
    def slopes(t, state):
        v, w = state
        return (-75 - v) / 10 + (400 - w) / 100, (2 * (v + 75) - w) / 200

    truth = solved_spike_times(slopes, [-75, 0], -55, lambda state: [-75, state[1] + 20])
    times = spike_times(AdaptiveLIF(i_ext=400 * pA, a=2 * nS, refractory=0 * ms), 300 * ms)
    assert_same_intervals(times, truth, 0.3)


def test_izhikevich():
    def slopes(t, state):
        v, u = state
        return 0.04 * v**2 + 5 * v + 140 - u + 10, 0.02 * (0.2 * v - u)

    truth = solved_spike_times(slopes, [-65, -13], 30, lambda state: [-65, state[1] + 8])
    assert_same_intervals(spike_times(Izhikevich(i_ext=10 * pA), 300 * ms), truth, 0.25)


def test_adex():
    def slopes(t, state):
        v, w = state
        return (-12 * (v + 70) + 24 * np.exp(min(v + 50, 30) / 2) + 500 - w) / 200, (2 * (v + 70) - w) / 300

    truth = solved_spike_times(slopes, [-70, 0], -25, lambda state: [-58, state[1] + 60])
    assert_same_intervals(spike_times(AdEx(i_ext=500 * pA), 300 * ms), truth, 0.25)


def squid_rates(v):
    opening = [0.1 * (v + 40) / (1 - np.exp(-(v + 40) / 10)), 0.07 * np.exp(-(v + 65) / 20)]
    opening.append(0.01 * (v + 55) / (1 - np.exp(-(v + 55) / 10)))
    closing = [4 * np.exp(-(v + 65) / 18), 1 / (1 + np.exp(-(v + 35) / 10)), 0.125 * np.exp(-(v + 65) / 80)]
    return np.array(opening), np.array(closing)


def cortical_rates(v):
    x = v + 63
    opening = [0.32 * (13 - x) / np.expm1((13 - x) / 4), 0.128 * np.exp((17 - x) / 18)]
    opening.append(0.032 * (15 - x) / np.expm1((15 - x) / 5))
    closing = [
        0.28 * (x - 40) / np.expm1((x - 40) / 5),
        4 / (1 + np.exp((40 - x) / 5)),
        0.5 * np.exp((10 - x) / 40),
    ]
    return np.array(opening), np.array(closing)


@pytest.mark.parametrize(
    ("model", "rates", "conductances", "reversals", "current", "threshold"),
    [
        (HodgkinHuxley(i_ext=1 * nA), squid_rates, [120, 36, 0.3], [50, -77, -54.4], 10, 0),
        (TraubMiles(i_ext=0.4 * nA), cortical_rates, [100, 30, 0.05], [50, -90, -60], 2, -20),
    ],
    ids=["squid", "cortical"],
)
def test_hodgkin_huxley_is_accurate_at_the_default_step(
    model, rates, conductances, reversals, current, threshold
):
    def slopes(t, state):
        v, (m, h, n), (opening, closing) = state[0], state[1:], rates(state[0])
        membrane = np.dot(np.multiply(conductances, [m**3 * h, n**4, 1]), np.subtract(reversals, v))
        return membrane + current, *(opening * (1 - state[1:]) - closing * state[1:])

    opening, closing = rates(-65.0)
    truth = solved_spike_times(slopes, [-65, *(opening / (opening + closing))], threshold, duration=150)
    np.testing.assert_allclose(spike_times(model, 150 * ms), truth, atol=0.2)


def naud_intervals(c_m, g_leak, v_rest, a, tau_w, b, v_reset, current, duration=1 * second):
    model = AdEx(
        c_m=c_m * pF, g_leak=g_leak * nS, v_rest=v_rest * mV, a=a * nS, tau_w=tau_w * ms, b=b * pA,
        v_reset=v_reset * mV, i_ext=current * pA,
    )  # fmt: skip
    return np.diff(spike_times(model, duration), prepend=0)


def test_the_firing_patterns_of_naud_and_others():
    tonic = naud_intervals(200, 10, -70, 2, 30, 0, -58, 500)[1:]
    assert tonic.max() < 1.15 * tonic.min()

    adapting = naud_intervals(200, 12, -70, 2, 300, 60, -58, 500)[1:]
    assert (np.diff(adapting) > -0.15).all()
    assert adapting[-1] > 5 * adapting[0]

    initial_burst = naud_intervals(130, 18, -58, 4, 150, 120, -50, 400)[1:]
    assert initial_burst[0] < 5
    assert initial_burst[4:] == pytest.approx(initial_burst[-1], rel=0.02)
    assert initial_burst[-1] > 50

    bursting = naud_intervals(200, 10, -58, 2, 120, 100, -46, 210)[3:]
    assert (bursting[::2] > 100).all()
    assert (bursting[1::2] < 10).all()

    accelerating = naud_intervals(200, 12, -70, -10, 300, 0, -58, 300)
    assert (np.diff(accelerating) < 0.15).all()
    assert accelerating[0] > 3 * accelerating[-1]

    irregular = naud_intervals(100, 12, -60, -11, 130, 30, -48, 160, 3 * second)[20:]
    assert irregular.std() > 0.3 * irregular.mean()
    assert all(np.abs(irregular[lag:] - irregular[:-lag]).max() > 3 for lag in range(1, 9))


def test_adex_without_a_slope_fires_at_its_threshold():
    times = spike_times(AdEx(delta_t=0 * mV, a=0 * nS, b=0 * pA, i_ext=1000 * pA))
    assert times[0] == pytest.approx(np.ceil(10 * 200 / 12 * np.log(1000 / (1000 - 240))) / 10)


@pytest.mark.parametrize("slope", [2, 0.01])
@pytest.mark.parametrize("current", [5, 1000])
def test_adex_stays_finite_under_strong_input(slope, current):
    net = Network()
    cell = net.population(1, AdEx(delta_t=slope * mV, i_ext=current * nA))
    spikes, adaptation = net.record_spikes(cell), net.record_state(cell, "w")
    net.run(100 * ms)
    assert 0 < adaptation.read().values.max() < len(spikes.read()) * 60 * pA + 200 * pA


def test_a_neuron_always_above_threshold_keeps_its_interval_for_minutes():
    times = spike_times(LIF(i_ext=1000 * nA, refractory=1 * ms), 300 * second)
    assert set(np.round(np.diff(times) / 0.1)) == {11}


@pytest.mark.parametrize(
    ("refractory", "held"), [(0, 0), (0.1, 1), (0.25, 3), (0.3, 3), (0.7, 7), (4000, 40_000)]
)
def test_a_neuron_is_held_for_whole_steps(refractory, held):
    times = spike_times(LIF(i_ext=1000 * nA, refractory=refractory * ms), 3 * (held + 1) * 0.1 * ms)
    assert np.diff(times) == pytest.approx([0.1 * (held + 1)] * 2)


def test_without_a_reset_a_spike_is_an_upward_crossing():
    model = NeuronModel("dx/dt = y / ms : 1\ndy/dt = -x / ms : 1", threshold="x > 0.5", initial={"x": 1})
    crossings = 2 * np.pi * np.arange(1, 4) - np.pi / 3
    assert spike_times(model, 20 * ms) == pytest.approx(np.ceil(10 * crossings) / 10)


def test_refractory_while_a_condition_holds():
    model = NeuronModel("dx/dt = -1/ms : 1", threshold="True", reset="x = 1", refractory="x > 0.25")
    assert np.diff(spike_times(model, 5 * ms)) == pytest.approx(0.9)
