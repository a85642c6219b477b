import os
import shlex
import signal

import matplotlib
import pytest
from hypothesis import settings

from neurode.cli import main

matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    """Keep compiled code with pytest's cache, away from the user's own."""
    os.environ["NEURODE_CACHE_DIR"] = str(config.cache.mkdir("kernels"))
    # A background job inherits a Ctrl-C that is ignored, and tests of interrupts would wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def dask_executor(tmp_path):
    """Two worker processes on the loopback address, which give a task up when it has killed one."""
    import dask
    from distributed import Client, LocalCluster

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0, "temporary-directory": str(tmp_path)}),
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor()


@pytest.fixture
def neurode(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr("sys.argv", ["neurode", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
