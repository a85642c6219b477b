"""Finding out whether a model is right: White's information matrix test, and checks of fitted spikes."""

from importlib import import_module
from typing import TYPE_CHECKING

from neurode.errors import UntestableError
from neurode.verify.cost import Cost, estimate_cost
from neurode.verify.imtest import information_matrix_test
from neurode.verify.model import Model, Unit
from neurode.verify.result import InformationMatrixTest, Part

if TYPE_CHECKING:
    from neurode.verify.recordings import NetworkCheck, check_network

__all__ = [
    "Cost",
    "InformationMatrixTest",
    "Model",
    "NetworkCheck",
    "Part",
    "Unit",
    "UntestableError",
    "check_network",
    "estimate_cost",
    "information_matrix_test",
]


def __getattr__(name: str) -> object:
    """The checks of spikes take a second to import, which a regression need not wait for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("neurode.verify.recordings"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
