"""The errors that a user can cause. Each message names the cause and the fix."""

import difflib
from collections.abc import Iterable


class NeurodeError(Exception):
    """Base of every error that bad input can cause."""


class UnitError(NeurodeError):
    """A value lacks its unit or has the wrong one."""


class EquationError(NeurodeError):
    """A model's equations cannot be read or integrated."""


class SimulationError(NeurodeError):
    """A run cannot go on."""


class FileError(NeurodeError):
    """A file cannot be read or written."""


class UntestableError(NeurodeError):
    """The data cannot support a valid test."""


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the known name for a shortened or mistyped one, or else lists them."""
    typed, by_lower_case = str(name).lower(), {candidate.lower(): candidate for candidate in known}
    # Another first letter makes another word: V_m is no slip for c_m, nor petal for sepal.
    alike = [candidate for candidate in by_lower_case if candidate[:1] == typed[:1]]
    longer = [candidate for candidate in alike if len(typed) > 2 and candidate.startswith(typed)]
    if close := longer if len(longer) == 1 else difflib.get_close_matches(typed, alike, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values())}." if by_lower_case else "There are none."
