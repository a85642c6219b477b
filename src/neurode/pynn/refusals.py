"""Errors that are neurode's, and also of the class that a PyNN script would catch."""

import numpy as np
from numpy.typing import ArrayLike
from pyNN import errors

from neurode.errors import NeurodeError


class UnsupportedError(NeurodeError, NotImplementedError):
    """A part of PyNN that this back end lacks."""

    def __init__(self, feature: str, fix: str = "") -> None:
        super().__init__(f"neurode does not support {feature}. {fix}".strip())


class ParameterError(NeurodeError, errors.InvalidParameterValueError):
    """A value that a model cannot take."""


class WiringError(NeurodeError, errors.ConnectionError):
    """A connection that cannot be made."""


def require(condition: ArrayLike, message: str) -> None:
    """Refuse parameters unless `condition` holds, for all if it is an array."""
    if not np.all(condition):
        raise ParameterError(message)
