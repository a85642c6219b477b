"""Build neural models, run them fast, and find out whether they are right."""

from typing import TYPE_CHECKING, Any

from neurode.errors import NeurodeError

if TYPE_CHECKING:
    from neurode.support.sweeps import LocalProcesses, sweep

__all__ = ["LocalProcesses", "NeurodeError", "sweep"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    """Sweeps load NumPy and Pint, so they wait until they are asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'neurode' has no attribute {name!r}")
    from neurode.support import sweeps

    return getattr(sweeps, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
