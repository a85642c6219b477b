"""Cutting time into stretches for which input is worked out in advance."""

from neurode.pynn.simulator import state

_FIRST_STEPS = 256
_MOST_VALUES = 2**21


class Stretches:
    """They do not depend on how a script cuts its runs, so neither do the random numbers.

    They start short and grow, so that little is drawn in vain for a source that keeps being changed.
    """

    def __init__(self) -> None:
        self.end = state.step
        self._steps = _FIRST_STEPS

    @property
    def is_due(self) -> bool:
        return self.end <= state.step

    def advance(self, values_per_step: float) -> int:
        """Start the next stretch now, and return its last step."""
        self._steps = max(1, int(min(4 * self._steps, _MOST_VALUES / max(values_per_step, 0.01))))
        self.end = state.step + self._steps
        return self.end
