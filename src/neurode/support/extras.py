"""Importing the libraries that only an extra installs."""

import re
from importlib import import_module
from typing import Any

from neurode.errors import NeurodeError


def import_extra(module: str, extra: str, fix: str = "Provide it.") -> Any:
    """Import `module`, or give the command that installs its extra. `fix` is for one that cannot start."""
    try:
        return import_module(module)
    except ImportError as error:
        raise NeurodeError(
            f"This needs {module}, which could not be imported ({error}). "
            f'Run pip install {_requirements(extra)}, or in a clone of neurode pip install ".[{extra}]"'
        ) from error
    except (OSError, RuntimeError) as error:  # pynwb with no home folder, or mpi4py with no MPI
        cause = " ".join(str(error).split())
        raise NeurodeError(f"{module} lacks something on this machine ({cause}). {fix}") from error


def _requirements(extra: str) -> str:
    """Whoever installed a wheel or a git URL has no clone, and neurode[extra] is on no index."""
    from importlib.metadata import requires

    needs = re.findall(rf"^(.+); extra == .{extra}.$", "\n".join(requires("neurode") or ()), re.MULTILINE)
    return " ".join(f'"{need}"' for need in needs)
