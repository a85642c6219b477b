"""What one of 2,048 cores does in a network of 1e7 neurons. Poisson neurons stand in for the other cores'."""

import json
import time

from job import SEED

from neurode.connectivity import FixedIndegree
from neurode.spiking import LIF, Network, PoissonNeurons, Uniform
from neurode.units import Hz, ms, mV

NEURONS, CORES, INDEGREE = 10**7, 2048, 10_000

net = Network(seed=SEED, threads=1, precision="float32")
everyone, own = net.population(NEURONS, PoissonNeurons(5 * Hz)), net.population(NEURONS // CORES, LIF())
net.connect(everyone, own, FixedIndegree(INDEGREE), weight=Uniform(0 * mV, 0.02 * mV), delay=1.5 * ms)
net.run(10 * ms)
started = time.perf_counter()
net.run(500 * ms, progress=False)
print(json.dumps({"seconds": 2 * (time.perf_counter() - started)}))
