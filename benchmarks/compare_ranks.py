"""Time Brunel's network on MPI ranks beside NEST on two threads, and print the tables of docs/cluster.md.

It needs the `mpi` extra and an `mpiexec` beside this Python. `compare_simulators.py` installs NEST.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from compare_simulators import HERE, REPEATS, Bench, script, table

MPIEXEC = Path(sys.executable).with_name("mpiexec")


def on_ranks(bench, ranks, *arguments):
    return bench.process(MPIEXEC, "-n", ranks, sys.executable, *arguments)[0]


def speed(bench):
    def ours(ranks):
        options = "--threads", 1, "--repeats", REPEATS, "--workdir", bench.scratch
        return min(on_ranks(bench, ranks, script("neurode"), "brunel", *options)["run_seconds"])

    one, two = map(min, zip(*((ours(1), ours(2)) for _ in range(3)), strict=True))
    nest = min(
        bench.run("nest", "brunel", 2, each, 0.5)["seconds"] for each in bench.variants("nest")["brunel"]
    )
    times = {"neurode, one rank": one, "NEST, two threads": nest, "neurode, two ranks": two}
    rows = [[who, f"{seconds:.3g}", f"{seconds / two:.2f}"] for who, seconds in times.items()]
    table(["Brunel", "Seconds per simulated second", "Over two ranks' time"], rows)


def costs(bench):
    results = {ranks: on_ranks(bench, ranks, HERE / "simulators" / "exchanges.py") for ranks in (1, 2, 4)}
    table(
        ["Ranks", "Held by each (MB)"], [[f"{n}", f"{x['held_bytes'] / 1e6:.1f}"] for n, x in results.items()]
    )
    two = results[2]
    rows = [
        ["Spikes", f"{two['spikes'] / two['exchanges']:.0f}"],
        ["Bytes from both ranks", f"{2 * two['bytes']:.0f}"],
        ["Microseconds, with waiting", f"{1e6 * two['seconds']:.1f}"],
    ]
    table(["One exchange of two ranks", "Mean"], rows)
    share = on_ranks(bench, 1, HERE / "simulators" / "one_core_of_many.py")
    print(f"One core's share of 1e7 neurons takes {share['seconds']:.2g} s for a simulated second.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv-peers")
    peers = parser.parse_args().peers.absolute()
    if not peers.exists():
        parser.error(f"{peers} is missing. Run compare_simulators.py once, or give --peers.")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(peers, Path(scratch))
        speed(bench)
        costs(bench)


if __name__ == "__main__":
    main()
