"""The command line, timer and report that the script of every simulator shares."""

import argparse
import json
import math
import time
from itertools import accumulate
from pathlib import Path

SEED = 1
# The sweep of CUBA: ten weights of each kind, in mV, around the usual 1.62 and -9.
EXCITATION = [1.17 + 0.1 * k for k in range(10)]
INHIBITION = [-6.75 - 0.5 * k for k in range(10)]


def parse(networks: dict[str, list[str]]) -> argparse.Namespace:
    """Read the command line. `networks` maps each name to its variants, the default first."""
    parser = argparse.ArgumentParser(description="Time one network and print the result as JSON.")
    parser.add_argument("network", nargs="?", choices=list(networks))
    parser.add_argument("--list", action="store_true", help="print the networks and their variants")
    parser.add_argument("--threads", type=int, default=1, help="0 leaves it to neurode")
    parser.add_argument("--duration", type=float, default=1.0, help="simulated seconds in each repeat")
    parser.add_argument("--workdir", type=Path, help="where compiled code is kept")
    parser.add_argument("--repeats", type=int, default=1, help="each continues the same simulation")
    parser.add_argument("--variant")
    parser.add_argument("--scale", type=float, default=1.0, help="fraction of the microcircuit's neurons")
    job = parser.parse_args()
    if job.list:
        print(json.dumps(networks))
        parser.exit()
    if job.network is None or job.workdir is None:
        parser.error("give a network and --workdir, or --list")
    if job.threads < 0 or min(job.duration, job.repeats, job.scale) <= 0:
        parser.error("--duration, --repeats and --scale must be positive, and --threads not negative")
    variants = networks[job.network]
    job.variant = job.variant or variants[0]
    if job.variant not in variants:
        parser.error(f"the variants of {job.network} are {', '.join(variants)}")
    job.workdir = job.workdir.resolve()
    job.workdir.mkdir(parents=True, exist_ok=True)
    return job


class Timer:
    """Each `with timer:` block adds its wall-clock seconds to `timer.laps`."""

    def __init__(self) -> None:
        self.laps: list[float] = []

    def __enter__(self) -> "Timer":
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.laps.append(time.perf_counter() - self._start)

    @property
    def seconds(self) -> float:
        return sum(self.laps)


def poisson_cdf(mean: float) -> list[float]:
    """The distribution function, up to a tail of 1e-12. A uniform draw exceeds a Poisson number of these."""
    terms = (math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(int(10 * mean) + 20))
    return [p for p in accumulate(terms) if p < 1 - 1e-12]


def report(*, build_seconds: float, run_seconds: list[float], rate_hz: float, version: str, **extra) -> None:
    """Print the result as one line of JSON, which must be the last on standard output."""
    result = {"build_seconds": build_seconds, "run_seconds": run_seconds, "rate_hz": rate_hz}
    print(json.dumps({**result, "version": version, **extra}), flush=True)
