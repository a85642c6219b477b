"""An endpoint or a Python function, as something to put questions to."""

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from neurode.errors import NeurodeError
from neurode.judge.endpoint import Endpoint
from neurode.judge.workers import map_in_threads

Item = TypeVar("Item")
Result = TypeVar("Result")
History = list[dict[str, str]]


class EndpointChatbot:
    def __init__(self, endpoint: Endpoint, system: str | None, temperature: float | None) -> None:
        if temperature is not None and not 0 <= temperature < 100:
            raise NeurodeError(f"temperature must be a number from 0 up, such as 0.7, not {temperature!r}.")
        self._endpoint = endpoint
        self._opening = [{"role": "system", "content": system}] if system else []
        self._parameters = {} if temperature is None else {"temperature": temperature}
        self.name = endpoint.model
        self.identity: Sequence[object] = [endpoint.url, endpoint.model, system, temperature]

    @property
    def notes(self) -> list[str]:
        return self._endpoint.notes

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return self._endpoint.map(work, items)

    def reply(self, question: str, history: History) -> str:
        messages = [*self._opening, *history, {"role": "user", "content": question}]
        return self._endpoint.complete(messages, self._parameters).text


class FunctionChatbot:
    def __init__(self, function: Callable[..., str], concurrency: int, needs_history: bool) -> None:
        self._function = function
        self._concurrency = concurrency
        self._takes_history = "history" in _parameters(function)
        self.name = getattr(function, "__name__", type(function).__name__)
        self.identity: Sequence[object] = [getattr(function, "__module__", ""), self.name, _source(function)]
        self.notes: list[str] = []
        if needs_history and not self._takes_history:
            raise NeurodeError(
                f"Some questions have several turns, so {self.name} must take the earlier messages: "
                f"def {self.name}(question, history)."
            )

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return map_in_threads(work, items, self._concurrency, threading.Event())

    def reply(self, question: str, history: History) -> str:
        try:
            answer = self._function(question, **({"history": list(history)} if self._takes_history else {}))
        except Exception as error:
            raise NeurodeError(f"{self.name} raised {error!r} on the question {question[:60]!r}.") from error
        if not isinstance(answer, str):
            raise NeurodeError(f"{self.name} must return its answer as a str, not {type(answer).__name__}.")
        return answer


def _parameters(function: Callable[..., str]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # a built-in
        return []


def _source(function: Callable[..., str]) -> str:
    """An edited function is another release."""
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""
