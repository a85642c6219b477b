"""`python -m neurode.pynn script.py [arguments]` runs a PyNN script with `pyNN.neurode` registered."""

import argparse
import runpy
import sys
import traceback
from pathlib import Path

import pyNN

from neurode import pynn
from neurode.errors import NeurodeError
from neurode.support.ranks import fail


def main() -> None:
    parser = argparse.ArgumentParser("python -m neurode.pynn", description="Run a PyNN script on neurode.")
    parser.add_argument(
        "--as", dest="alias", metavar="NAME", help="also stand in for pyNN.NAME, such as nest"
    )
    parser.add_argument("script", type=Path)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own")
    options = parser.parse_args()
    if not options.script.is_file():
        parser.error(f"there is no script called {options.script}")
    for name in filter(None, ["neurode", options.alias]):
        sys.modules[f"pyNN.{name}"] = pynn
        setattr(pyNN, name, pynn)

    sys.argv = [str(options.script), *options.arguments]
    sys.path[0] = str(options.script.resolve().parent)
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except NeurodeError as error:
        message = f"{_place(error, str(options.script))}: {error}"
        fail(lambda: print(message, file=sys.stderr), status=2)


def _place(error: Exception, script: str) -> str:
    """The script's last line on the way to an error."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == script]
    return f"{script}, line {lines[-1]}"


if __name__ == "__main__":
    main()
