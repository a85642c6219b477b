"""Every command, from a wheel in a new environment that has no extras and is never written to."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[1]
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
JUDGE = "--judge-url {url} --judge-model referee"
COMMANDS = [
    "simulate lif --duration 100ms --out lif.npz --report lif.html",
    "fit spikes.csv --out model.neurode",
    "train table.csv --hidden 2 --epochs 2 --out net.neurode",
    "predict net.neurode table.csv",
    "imtest table.csv --formula y~x --draws 99",
    "cost 1e9",
    "judge ask old.jsonl --url {url} --model bot --out new.jsonl",
    f"judge compare old.jsonl new.jsonl {JUDGE} --controls 0",
    f"judge grade new.jsonl {JUDGE}",
]
NEEDING_EXTRAS = {
    "fit spikes.nwb": "pynwb",
    "imtest old.jsonl --model folder --null weights": "torch",
    "judge compare old.jsonl old.jsonl": "torch",
    "judge names old.jsonl": "torch",
}


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def write_inputs(folder):
    rng = np.random.default_rng(1)
    spikes = np.column_stack([rng.uniform(0, 20, 400), rng.integers(2, size=400)])
    np.savetxt(folder / "spikes.csv", spikes, header="time_s neuron")
    np.savetxt(folder / "table.csv", rng.normal(size=(60, 2)), header="x y")
    rows = [{"id": n, "question": f"What is {n}?", "answer": f"It is {n}."} for n in range(12)]
    (folder / "old.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "spikes.nwb").touch()


def chatbot_and_judge(request):
    if request.body["model"] == "bot":
        return "It is splendid."
    if not (first := request.block("answer_A")):
        return "[[7]]"
    return "[[A]]" if "splendid" in first else "[[B]]"


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Root can write anywhere, so it is compared afterwards rather than made read-only."""
    wheels, environment = tmp_path_factory.mktemp("wheels"), tmp_path_factory.mktemp("environment")
    uv("build", "--python", sys.executable, "--out-dir", wheels, PROJECT)  # by way of the source archive
    uv("venv", "--python", sys.executable, environment)
    uv("pip", "install", "--python", environment, *wheels.glob("*.whl"))
    before = files_in(environment)
    yield environment
    assert files_in(environment) == before


@pytest.fixture(scope="module")
def run(environment, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    write_inputs(home)
    usual = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    usual |= dict(NEURODE_CACHE_DIR=str(home / "cache"), PYTHONPYCACHEPREFIX=str(home / "bytecode"))

    def run(line, **variables):
        command = [environment / SCRIPTS / "neurode", *shlex.split(line)]
        return subprocess.run(command, cwd=home, env=usual | variables, capture_output=True, text=True)

    run.home = home
    return run


@pytest.fixture
def url():
    with runpy.run_path(PROJECT / "tests/judge/conftest.py")["Server"](chatbot_and_judge) as server:
        yield server.url
        server.shutdown()


def test_two_first_runs_at_once_leave_a_cache_that_works(run):
    line = "simulate lif --duration 100ms --seed 1 --json"
    with ThreadPoolExecutor(2) as pool:
        runs = [*pool.map(run, [line, line])]
    compiled = files_in(run.home / "cache")
    runs.append(run(line))
    assert [each.returncode for each in runs] == [0, 0, 0], runs
    assert len({json.loads(each.stdout)["rate_hz"] for each in runs}) == 1
    assert files_in(run.home / "cache") == compiled != {}


def test_every_command_runs(run, url):
    for line in COMMANDS:
        done = run(f"{line.format(url=url)} --json")
        assert done.returncode == 0, done
        assert json.loads(done.stdout)
    assert "<style>" in (run.home / "lif.html").read_text("utf-8")
    listed = re.findall(r"^\W (\w+)  ", run("--help").stdout + run("judge --help").stdout, re.MULTILINE)
    assert {"simulate", "names"} < set(listed) <= set(" ".join([*COMMANDS, *NEEDING_EXTRAS]).split())


@pytest.mark.parametrize(("line", "package"), NEEDING_EXTRAS.items())
def test_a_missing_extra_gives_a_command_that_needs_no_clone(run, line, package):
    done = run(line)
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(f'Error: .*pip install "{package}>=.*\n', done.stderr)


def test_a_run_needs_no_cache_folder(run):
    done = run("simulate lif --duration 10ms", NEURODE_CACHE_DIR=str(run.home / "table.csv" / "cache"))
    assert done.returncode == 0, done
