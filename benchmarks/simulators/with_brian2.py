"""The benchmark networks in Brian2's C++ standalone mode."""

import sys

from job import SEED, Timer, parse, poisson_cdf, report

sys.modules["pylab"] = None  # Brian2 would otherwise spend its start-up importing Matplotlib

import brian2 as b2  # noqa: E402
import numpy as np  # noqa: E402
from brian2 import ms, mV  # noqa: E402

DT = 0.1 * ms
FLAGS = [
    *["-w", "-std=c++17", "-O3", "-march=native", "-mprefer-vector-width=512", "-funroll-loops"],
    # GCC vectorises the neurons' update, exp included, only with both of these.
    *["-ffast-math", "--param=vect-max-version-for-alias-checks=200"],
]
CONDUCTANCES = """
    dge/dt = -ge / (5*ms) : siemens
    dgi/dt = -gi / (10*ms) : siemens
"""
SYNAPTIC_CURRENT = "- ge*v - gi*(v + 80*mV)"


def hold(milliseconds):
    """Refractory for this long after the spike's step, which is one step more than Brian2's own count."""
    return f"t - lastspike < {milliseconds + 0.05}*ms"


def synapses(source, target, on_pre, delay=DT, **options):
    """Input lands before the threshold test. Last step's spikes are read there, hence one step less delay."""
    group = b2.Synapses(source, target, on_pre=on_pre, delay=delay - DT, **options)
    group.pre.when = "before_thresholds"
    return group


def sparse_network(cells, on_excitatory="ge += 6*nS", on_inhibitory="gi += 67*nS"):
    groups = [synapses(cells[:3200], cells, on_excitatory), synapses(cells[3200:], cells, on_inhibitory)]
    for group in groups:
        group.connect(p=0.02)
    return [cells, *groups]


def cuba_cells():
    cells = b2.NeuronGroup(
        4000,
        """
        dv/dt = (-49*mV - v + ge + gi) / (20*ms) : volt (unless refractory)
        dge/dt = -ge / (5*ms) : volt
        dgi/dt = -gi / (10*ms) : volt
        """,
        threshold="v >= -50*mV",
        reset="v = -60*mV",
        refractory=hold(5),
        method="exact",
    )
    cells.v = "(-60 + 10*rand()) * mV"
    return cells


def cuba():
    return sparse_network(cuba_cells(), "ge += 1.62*mV", "gi -= 9*mV")


def coba():
    cells = b2.NeuronGroup(
        4000,
        f"dv/dt = (10*nS*(-60*mV - v) + 200*pA {SYNAPTIC_CURRENT}) / (200*pF) : volt (unless refractory)"
        + CONDUCTANCES,
        threshold="v >= -50*mV",
        reset="v = -60*mV",
        refractory=hold(5),
        method="euler",
    )
    cells.v = "(-55 + 5*randn()) * mV"
    return sparse_network(cells)


def adex():
    # Computed apart, exp escapes the refractory branch, which would stop it being vectorised.
    cells = b2.NeuronGroup(
        4000,
        f"""
        dv/dt = (12*nS*(-70*mV - v + upswing) - w + 500*pA {SYNAPTIC_CURRENT})
                / (200*pF) : volt (unless refractory)
        upswing = 2*mV * exp((v + 50*mV) / (2*mV)) : volt (constant over dt)
        dw/dt = (2*nS*(v + 70*mV) - w) / (300*ms) : amp
        {CONDUCTANCES}
        """,
        threshold="v >= 0*mV",
        reset="v = -58*mV; w += 60*pA",
        refractory=hold(2),
        method="euler",
    )
    cells.v = "(-70 + 20*rand()) * mV"
    return sparse_network(cells)


def hh():
    u = "(v/mV + 63)"
    cells = b2.NeuronGroup(
        4000,
        f"""
        dv/dt = (10*nS*(-60*mV - v) + 20000*nS*m*m*m*h*(50*mV - v) + 6000*nS*n*n*n*n*(-90*mV - v)
                 {SYNAPTIC_CURRENT}) / (200*pF) : volt
        dm/dt = (am*(1 - m) - bm*m) / ms : 1
        dh/dt = (ah*(1 - h) - bh*h) / ms : 1
        dn/dt = (an*(1 - n) - bn*n) / ms : 1
        am = 0.32 * (13 - {u}) / (exp((13 - {u}) / 4) - 1) : 1
        bm = 0.28 * ({u} - 40) / (exp(({u} - 40) / 5) - 1) : 1
        ah = 0.128 * exp((17 - {u}) / 18) : 1
        bh = 4 / (1 + exp((40 - {u}) / 5)) : 1
        an = 0.032 * (15 - {u}) / (exp((15 - {u}) / 5) - 1) : 1
        bn = 0.5 * exp((10 - {u}) / 40) : 1
        {CONDUCTANCES}
        """,
        threshold="v > -20*mV",
        refractory=f"{hold(3)} or v > -20*mV",
        method="exponential_euler",
    )
    cells.v = "(-65 + 5*randn()) * mV"
    cells.ge = "(40 + 15*randn()) * nS"
    cells.gi = "(200 + 120*randn()) * nS"
    return sparse_network(cells)


def fixed_indegree(group, indegree, rng):
    """Brian2's own `sample` stores synapses by target. Stored by source, a spike reads them in one run."""
    sources, targets = len(group.source), len(group.target)
    pairs = np.empty((targets, indegree), np.int32)
    for target, row in enumerate(pairs):
        row[:] = rng.choice(sources, indegree, replace=False, shuffle=False) * targets + target
    pairs = pairs.ravel()
    pairs.sort()
    group.connect(i=pairs // targets, j=pairs % targets)
    return group


def brunel(plastic=False):
    traces = "dx/dt = -x / (20*ms) : volt\n dy/dt = -y / (20*ms) : volt"
    cells = b2.NeuronGroup(
        12_500,
        "dv/dt = -v / (20*ms) : volt (unless refractory)\n" + traces * plastic,
        threshold="v >= 20*mV",
        reset="v = 10*mV" + "; y += 0.00105*mV" * plastic,
        refractory=hold(2),
        method="exact",
    )
    cells.v = "20*mV * rand()"
    excitatory, inhibitory, delay = cells[:10_000], cells[10_000:], 1.5 * ms
    rng = np.random.default_rng(SEED)
    # Counting through a table has no branch to mispredict, unlike PoissonInput.
    count = " + ".join(f"int(u > {p!r})" for p in poisson_cdf(2))
    cells.run_regularly(f"u = rand()\nv += 0.1*mV * ({count})", when="before_thresholds")
    static = inhibitory if plastic else cells
    parts = [
        cells,
        fixed_indegree(synapses(inhibitory, cells, "v -= 0.5*mV", delay), 250, rng),
        fixed_indegree(synapses(excitatory, static, "v += 0.1*mV", delay), 1000, rng),
    ]
    if plastic:
        # With one delay for all, traces can be kept per neuron: x of its arrivals, y of its spikes.
        arrivals = synapses(excitatory, excitatory, "x_post += 0.001*mV", delay)
        arrivals.connect(j="i")
        learning = synapses(
            excitatory,
            excitatory,
            "v_post += w; w = clip(w - y_post, 0*mV, 0.2*mV)",
            delay,
            model="w : volt",
            on_post="w = clip(w + x_pre, 0*mV, 0.2*mV)",
        )
        fixed_indegree(learning, 1000, rng).w = 0.1 * mV
        parts += [arrivals, learning]
    return parts


def stdp():
    cell = b2.NeuronGroup(
        1,
        """
        dv/dt = (-74*mV - v - ge*v) / (10*ms) : volt
        dge/dt = -ge / (5*ms) : 1
        """,
        threshold="v >= -54*mV",
        reset="v = -60*mV",
        method="euler",
    )
    cell.v = -60 * mV
    # One random number per spike, where PoissonGroup draws one per neuron and step.
    interval = "-log(1 - rand()) / (15*Hz)"
    inputs = b2.NeuronGroup(1000, "due : second", threshold="t >= due", reset=f"due += {interval}")
    inputs.due = interval
    learning = synapses(
        inputs,
        cell,
        "ge += w; x += 1e-4; w = clip(w - y, 0, 0.01)",
        on_post="y += 1.05e-4; w = clip(w + x, 0, 0.01)",
        model="""
        w : 1
        dx/dt = -x / (20*ms) : 1 (event-driven)
        dy/dt = -y / (20*ms) : 1 (event-driven)
        """,
    )
    learning.connect()
    learning.w = "0.01 * rand()"
    return [cell, inputs, learning]


NETWORKS = {
    "cuba": cuba,
    "coba": coba,
    "brunel": brunel,
    "adex": adex,
    "hh": hh,
    "stdp": stdp,
    "plastic_brunel": lambda: brunel(plastic=True),
}


def use_standalone(threads):
    b2.set_device("cpp_standalone", build_on_run=False)
    b2.prefs.codegen.cpp.extra_compile_args_gcc = FLAGS
    b2.prefs.devices.cpp_standalone.openmp_threads = threads if threads > 1 else 0  # 0: no OpenMP
    b2.defaultclock.dt = DT


def main():
    job = parse({name: ["default"] for name in NETWORKS})
    use_standalone(job.threads)
    with Timer() as whole:
        b2.seed(SEED)
        cells, *others = NETWORKS[job.network]()
        spikes = b2.SpikeMonitor(cells)
        network = b2.Network(cells, spikes, *others, name="network")
        network.run(job.duration * b2.second, namespace={})
        # Repeats are written in C++, since each `run` in Python would compile the whole network again.
        lap = 'laps << Network::_last_run_time << "\\n";'
        again = f"network.run({job.duration}, NULL, 10.0); {lap}"
        code = f'std::ofstream laps("laps.txt"); {lap}' + again * (job.repeats - 1)
        b2.device.insert_code("main", code)
        b2.device.build(directory=str(job.workdir), with_output=False)
    laps = [float(lap) for lap in (job.workdir / "laps.txt").read_text().split()]
    report(
        build_seconds=whole.seconds - b2.device.timers["compile"]["make"] - sum(laps),
        run_seconds=laps,
        rate_hz=int(spikes.num_spikes) / len(cells) / (job.duration * job.repeats),
        version=b2.__version__,
    )


if __name__ == "__main__":
    main()
