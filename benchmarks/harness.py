"""What the benchmarks share: measuring a process, and printing a table for the docs."""

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Measured(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of the process or of its largest child, and never less than this process's own."""

    @property
    def result(self):
        """The JSON on the last line."""
        return json.loads(self.output.splitlines()[-1])


def measure(*command, folder=None, status=0, **environment):
    """Run a command to its end, with bytecode kept as it is for users. Any other exit status is fatal."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, cwd=folder, env=inherited | environment
        )
        _, ending, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(ending)
        output.seek(0)
        errors.seek(0)
        if child.returncode != status:
            sys.exit(f"{child.args} ended with status {child.returncode}:\n{errors.read()[-3000:]}")
        return Measured(output.read(), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def table(header, rows):
    """Markdown, printed a row at a time as they come."""
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for cells in rows:
        print("|", " | ".join(cells), "|", flush=True)
    print(flush=True)
