"""Time PyNN's own examples on neurode and on NEST, and print the table of docs/pynn.md.

It needs the `pynn` extra, nest-simulator, and PyNN's unpacked source distribution. The scripts run unchanged,
and the times of building and simulating are those that they print.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare_simulators import PEER_THREADS, least, table

EXAMPLES = [("VAbenchmarks.py", "CUBA"), ("VAbenchmarks.py", "COBA"), ("brunel.py",)]
PRINTED = {"simulate": "Simulation time", "build": "Build time", "rate": "Excitatory rate"}
# The scripts fix NEST's threads, and leave it on off-grid spikes, which are slower and another model.
NEST_AT_ITS_BEST = """
import runpy, sys, pyNN.nest
setup, best = pyNN.nest.setup, dict(threads=int(sys.argv[1]), spike_precision="on_grid")
pyNN.nest.setup = lambda **options: setup(**options | best)
del sys.argv[:2]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def run(folder, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment["NEURODE_CACHE_DIR"] = str(Path(folder, "kernels"))
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=folder, env=environment, capture_output=True, text=True
    )
    result = {"whole": time.perf_counter() - started}
    if done.returncode:
        sys.exit(f"{arguments} failed:\n{done.stderr[-3000:]}")
    return result | {name: float(re.search(rf"{x} +: (\S+)", done.stdout)[1]) for name, x in PRINTED.items()}


def compare(folder, script, options, repeats):
    """The two take turns, since the host's other guests come and go."""
    on_neurode = ["-m", "neurode.pynn", script, "neurode", *options]
    first = run(folder, *on_neurode)  # compiles, as the cache is empty
    ours, nests = [], []
    for _ in range(repeats):
        ours.append(run(folder, *on_neurode))
        for threads in PEER_THREADS:
            result = run(folder, "-c", NEST_AT_ITS_BEST, threads, script, "nest", *options)
            nests.append(result | {"threads": threads})
    print(script.name, *options, first, ours, nests, file=sys.stderr)
    cells = [" ".join([f"`{script.name}`", *options])]
    for figure in ("simulate", "build", "whole"):
        nest, own = least(nests, figure), least(ours, figure)
        times = f"{nest[figure]:.3g} ({nest['threads']}) / {own[figure]:.2g}"
        cells.append(f"{times} = {nest[figure] / own[figure]:.1f}x")
    cells.append(f"{first['simulate']:.1f}, {first['whole']:.1f}")
    return [*cells, f"{nests[0]['rate']:.1f} / {ours[0]['rate']:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder that holds PyNN's examples/")
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    examples = arguments.source.absolute() / "examples"
    if not examples.is_dir():
        parser.error(f"{examples} is missing. docs/pynn.md tells how to get PyNN's source.")
    rows = []
    for name, *options in EXAMPLES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(compare(folder, examples / name, options, arguments.repeats))
    times = ["Simulate", "Build", "Whole process", "neurode's very first run: simulate, whole"]
    table(["Seconds: NEST (threads) / neurode", *times, "Rate (Hz)"], rows)


if __name__ == "__main__":
    main()
