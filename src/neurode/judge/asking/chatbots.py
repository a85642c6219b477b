"""An endpoint or a Python function, as something to put questions to."""

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from neurode.errors import NeurodeError
from neurode.judge.endpoint import Endpoint
from neurode.judge.endpoint.chat import Reply
from neurode.judge.workers import map_in_daemons
from neurode.support.arguments import number

Item = TypeVar("Item")
Result = TypeVar("Result")
History = list[dict[str, str]]


class Identity(NamedTuple):
    """What can be known of a chatbot before it is asked."""

    address: Sequence[object]
    """Another address is another chatbot."""
    makeup: object = None
    """If this changes, it may be another release."""


class EndpointChatbot:
    def __init__(self, endpoint: Endpoint, system: str | None, temperature: float | None) -> None:
        self._endpoint = endpoint
        self._opening = [{"role": "system", "content": system}] if system else []
        self._parameters = {}
        if temperature is not None:
            self._parameters["temperature"] = number(temperature, "temperature", "0 or more, such as 0.7", 0)
        self.name = endpoint.model
        self.identity = Identity([endpoint.url, endpoint.model, self._opening, self._parameters])
        self._cut_short: list[str] = []

    @property
    def notes(self) -> list[str]:
        cut = f"Replies that {self.name} cut short at its own limit of length: {len(self._cut_short):,}."
        return self._endpoint.notes() + [cut] * bool(self._cut_short)

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return self._endpoint.map(work, items)

    def reply(self, question: str, history: History) -> Reply:
        messages = [*self._opening, *history, {"role": "user", "content": question}]
        reply = self._endpoint.complete(messages, self._parameters)
        if reply.is_cut_short:
            self._cut_short.append(question)
        return reply


class FunctionChatbot:
    def __init__(self, function: Callable[..., str], concurrency: int, needs_history: bool) -> None:
        self._function = function
        self._concurrency = concurrency
        self._takes_history = "history" in _parameters(function)
        named = function.func if isinstance(function, partial) else function
        self.name = getattr(named, "__name__", type(named).__name__)
        self.identity = Identity([getattr(named, "__module__", ""), self.name], _makeup(function))
        self.notes: list[str] = []
        if needs_history and not self._takes_history:
            raise NeurodeError(
                f"Some questions have several turns, so {self.name} must take the earlier messages: "
                f"def {self.name}(question, history)."
            )

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return map_in_daemons(work, items, self._concurrency, threading.Event())

    def reply(self, question: str, history: History) -> Reply:
        try:
            answer = self._function(question, **({"history": list(history)} if self._takes_history else {}))
        except Exception as error:
            raise NeurodeError(f"{self.name} raised {error!r} on the question {question[:60]!r}.") from error
        if not isinstance(answer, str):
            raise NeurodeError(f"{self.name} must return its answer as a str, not {type(answer).__name__}.")
        return Reply(answer.encode(errors="replace").decode())


def _parameters(function: Callable[..., str]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # a built-in
        return []


def _makeup(function: Any) -> list[object]:
    """Its source, and the plain settings that it holds. A sweep's fingerprint would copy a whole model."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return [_makeup(function.func), _plain([function.args, function.keywords])]
    if inspect.ismethod(function):
        return [_makeup(function.__func__), _plain(getattr(function.__self__, "__dict__", None))]
    if not inspect.isfunction(function):
        return _makeup(function.__call__) if inspect.ismethod(function.__call__) else []
    makeup: list[object] = [_plain([function.__defaults__, function.__kwdefaults__])]
    with suppress(ValueError):  # it encloses a variable that is not assigned yet
        outside = inspect.getclosurevars(function)
        makeup.append(_plain([outside.nonlocals, outside.globals]))
    for code in (function, inspect.getmodule(function) or function):
        with suppress(OSError, TypeError):  # typed at a prompt
            makeup.append(inspect.getsource(code))
    return [*makeup, _plain(function.__code__.co_consts)]


def _plain(value: object, depth: int = 3) -> object:
    """Texts and numbers, as they are now, with None for everything else."""
    if isinstance(value, dict) and depth:
        return {name: _plain(item, depth - 1) for name, item in value.items() if isinstance(name, str)}
    if isinstance(value, list | tuple) and depth:
        return [_plain(item, depth - 1) for item in value]
    return value if isinstance(value, str | int | float) else None
