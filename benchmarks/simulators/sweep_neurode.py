"""A sweep of CUBA's weights with neurode's defaults."""

from job import EXCITATION, INHIBITION, SEED, Timer, parse, report

from neurode import __version__
from neurode.spiking import Network, sweep
from neurode.spiking.gallery import cuba
from neurode.units import mV, second

job = parse({"cuba": ["default"]})


def rate(w_exc, w_inh):
    net = Network(seed=SEED)
    cuba.build(net, w_exc=w_exc, w_inh=w_inh)
    net.run(job.duration * second)
    return net["spikes"].read().rates().mean()


with Timer() as running:
    rates = sweep(rate, {"w_exc": EXCITATION * mV, "w_inh": INHIBITION * mV})["result"]
report(
    build_seconds=0, run_seconds=running.laps, rate_hz=rates.mean(), version=__version__, rates_hz=list(rates)
)
