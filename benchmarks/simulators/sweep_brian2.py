"""A sweep of CUBA's weights as Brian2's manual advises: compile once, and run the program with `run_args`."""

import multiprocessing
from itertools import product

from job import EXCITATION, INHIBITION, SEED, Timer, parse, report
from with_brian2 import b2, cuba_cells, mV, synapses, use_standalone

job = parse({"cuba": ["default"]})
use_standalone(threads=1)
with Timer() as building:
    b2.seed(SEED)
    cells = cuba_cells()
    excitatory = synapses(cells[:3200], cells, "ge += w", model="w : volt (shared, constant)")
    inhibitory = synapses(cells[3200:], cells, "gi += w", model="w : volt (shared, constant)")
    for group in (excitatory, inhibitory):
        group.connect(p=0.02)
    spikes = b2.SpikeMonitor(cells)
    network = b2.Network(cells, excitatory, inhibitory, spikes, name="network")
    network.run(job.duration * b2.second, namespace={})
    b2.device.build(directory=str(job.workdir), run=False, with_output=False)


def rate(w_exc, w_inh):
    folder = f"results-{multiprocessing.current_process().name}"
    weights = {excitatory.w: w_exc * mV, inhibitory.w: w_inh * mV}
    b2.device.run(run_args=weights, results_directory=folder, with_output=False)
    return int(spikes.num_spikes) / len(cells) / job.duration


# Forked workers start at once, with Brian2 imported and the network described.
with Timer() as running, multiprocessing.get_context("fork").Pool(job.threads) as pool:
    rates = pool.starmap(rate, product(EXCITATION, INHIBITION), chunksize=1)
report(
    build_seconds=building.seconds,
    run_seconds=running.laps,
    rate_hz=sum(rates) / len(rates),
    version=b2.__version__,
    rates_hz=rates,
)
