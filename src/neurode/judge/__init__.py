"""Judging a chatbot's releases: is the new one better, and does it name people?"""

from typing import TYPE_CHECKING

from neurode.support.lazy import lazy_names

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

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "answers": ["Answers", "read_answers"],
        "asking": ["ask"],
        "comparing": ["Comparison", "compare"],
        "endpoint": ["Endpoint", "EndpointError", "EndpointJudge"],
        "grading": ["Grades", "grade"],
        "local": ["LocalJudge"],
        "names": ["NamesCheck", "check_names"],
        "protocol": ["Judge"],
    },
)
