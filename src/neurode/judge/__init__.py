"""Judging a chatbot's releases: is the new one better, and does it name people?"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neurode.judge.answers import Answers, read_answers
    from neurode.judge.asking import ask
    from neurode.judge.comparing import Comparison, compare
    from neurode.judge.endpoint import Endpoint, EndpointError, EndpointJudge
    from neurode.judge.grading import Grades, grade
    from neurode.judge.local import LocalJudge
    from neurode.judge.names import NamesCheck, check_names
    from neurode.judge.protocol import Judge

__all__ = [
    "Answers",
    "Comparison",
    "Endpoint",
    "EndpointError",
    "EndpointJudge",
    "Grades",
    "Judge",
    "LocalJudge",
    "NamesCheck",
    "ask",
    "check_names",
    "compare",
    "grade",
    "read_answers",
]

_MODULES = {
    "Answers": "answers",
    "Comparison": "comparing",
    "Endpoint": "endpoint",
    "EndpointError": "endpoint",
    "EndpointJudge": "endpoint",
    "Grades": "grading",
    "Judge": "protocol",
    "LocalJudge": "local",
    "NamesCheck": "names",
    "ask": "asking",
    "check_names": "names",
    "compare": "comparing",
    "grade": "grading",
    "read_answers": "answers",
}


def __getattr__(name: str) -> object:
    """Each name is imported when first used, so that no job waits for another's libraries."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
