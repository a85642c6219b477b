"""Time a sweep of CUBA over 100 pairs of weights beside Brian2's, and print the table of docs/sweeps.md.

Both use a process for each core. `compare_simulators.py` makes the environment of the peers.
"""

import argparse
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from compare_simulators import HERE, Bench
from harness import table


def whole_process(bench, simulator, duration):
    """Its wall-clock seconds, and what it reported. Compiled code stays in the simulator's folder."""
    folder = bench.scratch / simulator
    words = ["cuba", "--duration", duration, "--threads", os.cpu_count(), "--workdir", folder]
    script = HERE / "simulators" / f"sweep_{simulator}.py"
    result, seconds, _ = bench.process(
        bench.pythons[simulator], script, *words, NEURODE_CACHE_DIR=str(folder)
    )
    return result | {"whole": seconds}


def compare(bench, duration, repeats):
    """For a new network Brian2 compiles everything, and neurode only the neurons' update."""
    first, again = {}, {"brian2": [], "neurode": []}
    for simulator in again:
        shutil.rmtree(bench.scratch / simulator, ignore_errors=True)
        first[simulator] = whole_process(bench, simulator, duration)
    for kernel in (bench.scratch / "neurode").glob("update*"):
        kernel.unlink()
    new_equations = [first["brian2"], whole_process(bench, "neurode", duration)]
    for _ in range(repeats):
        for simulator, results in again.items():
            results.append(whole_process(bench, simulator, duration))
    cases = {
        "Whole script, very first run": [each["whole"] for each in first.values()],
        "Whole script, new equations": [each["whole"] for each in new_equations],
        "Whole script, compiled before": [min(x["whole"] for x in each) for each in again.values()],
        "The sweep alone": [min(x["run_seconds"][0] for x in each) for each in again.values()],
    }
    rows = [
        [case, f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.1f}x"]
        for case, (theirs, ours) in cases.items()
    ]
    rates = [each["rates_hz"] for each in first.values()]
    summaries = [f"{statistics.mean(each):.2f} ({min(each):.1f} to {max(each):.1f})" for each in rates]
    rows.append(["Rate (Hz)", *summaries, f"r = {statistics.correlation(*rates):.2f}"])
    table([f"Seconds for 100 points of {duration:g} s", "Brian2", "neurode", "Ratio"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("durations", nargs="*", type=float, default=[1, 5], help="simulated seconds a point")
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv-peers")
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    if not arguments.peers.exists():
        parser.error(f"{arguments.peers} is missing. Run compare_simulators.py once, or give --peers.")
    with tempfile.TemporaryDirectory() as scratch:
        for duration in arguments.durations:
            compare(Bench(arguments.peers.absolute(), Path(scratch)), duration, arguments.repeats)


if __name__ == "__main__":
    main()
