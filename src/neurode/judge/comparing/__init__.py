"""Whether a new release's answers are better than the old one's."""

from neurode.judge.comparing.result import Comparison
from neurode.judge.comparing.run import compare

__all__ = ["Comparison", "compare"]
