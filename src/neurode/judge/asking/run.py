"""`ask`: from a panel of questions to a file of answers."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from neurode.errors import NeurodeError
from neurode.judge.answers import Answer, Answers, Question, name_ids, read_questions
from neurode.judge.asking.chatbots import EndpointChatbot, FunctionChatbot, History
from neurode.judge.asking.output import Output, Said
from neurode.judge.endpoint import Endpoint
from neurode.judge.endpoint.faults import CallError
from neurode.judge.instructions import text_of
from neurode.judge.results import with_progress
from neurode.support.arguments import whole_number
from neurode.support.facts import counted
from neurode.support.records import Source, is_table
from neurode.support.storage import PathLike

_Chatbot: TypeAlias = EndpointChatbot | FunctionChatbot
_Task: TypeAlias = tuple[Question, int]  # and the sample


def ask(
    questions: Source,
    chatbot: Endpoint | Callable[..., str],
    *,
    out: PathLike | None = None,
    samples: int = 1,
    system: PathLike | None = None,
    temperature: float | None = None,
    concurrency: int = 1,
    resume: bool | None = None,
) -> Answers:
    """Put each question to a chatbot `samples` times. Nothing is cached, but an interrupted `out` is resumed.

    A function is called with the question, and with the earlier messages too if it has a parameter `history`.
    `concurrency` is for functions, and `system` (a text or a file) and `temperature` are for endpoints.

    A run resumes by itself within an hour, if the chatbot seems the same. Otherwise `resume` must say
    whether this is still the release that gave the earlier answers.
    """
    panel = read_questions(questions)
    samples = whole_number(samples, "samples", at_least=1, at_most=10_000)
    has_turns = any(len(question.turns) > 1 for question in panel.values())
    system = text_of(system, "the system prompt") if system else None
    asked = _chatbot(chatbot, system, temperature, concurrency, has_turns)
    if out is not None and has_turns and is_table(out):
        raise NeurodeError(
            "A table cannot hold questions of several turns. Give --out a name ending in .jsonl."
        )
    output = None if out is None else Output(out, asked.identity, resume)

    wanted = [(question, sample) for question in panel.values() for sample in range(samples)]
    collected = _collect(wanted, asked, output)
    by_id = {key: collected[place * samples : (place + 1) * samples] for place, key in enumerate(panel)}
    answers = Answers(asked.name, panel, by_id, asked.name)
    empty = [answer.question.id for answer in answers if not all(map(str.strip, answer.turns))]
    for note in asked.notes + [f"Some answers are empty: {name_ids(empty)}."] * bool(empty):
        print(note, file=sys.stderr)
    if output is None:
        return answers
    output.finish([_row(answer, asked.name, samples) for answer in answers])
    return replace(answers, name=os.fspath(output.path))


def _chatbot(
    chatbot: object, system: str | None, temperature: float | None, concurrency: int, has_turns: bool
) -> _Chatbot:
    if isinstance(chatbot, Endpoint):
        if concurrency != 1:
            raise NeurodeError(
                "An endpoint has a concurrency of its own: Endpoint(url, model, concurrency=8)."
            )
        return EndpointChatbot(chatbot, system, temperature)
    if not callable(chatbot):
        raise NeurodeError(
            f"The chatbot must be a function or an Endpoint(url, model), not {type(chatbot).__name__}."
        )
    if system is not None or temperature is not None:
        raise NeurodeError("A system prompt and a temperature are for endpoints. A function sets its own.")
    return FunctionChatbot(
        chatbot, whole_number(concurrency, "concurrency", at_least=1, at_most=1000), has_turns
    )


def _collect(wanted: Sequence[_Task], chatbot: _Chatbot, output: Output | None) -> list[tuple[str, ...]]:
    kept = {task: said for task in wanted if (said := output and output.kept(*task))}
    if len(kept) == len(wanted):
        kept.popitem()  # only a fresh reply can show that the server's model is still the same
    if kept:
        earlier = counted(len(kept), "answer")
        print(f"Resuming after {earlier}. If the release has changed, give --no-resume.", file=sys.stderr)
    fresh = _ask_each([task for task in wanted if task not in kept], chatbot, output)
    versions = {said.version for said in fresh.values()}
    if outdated := [task for task, said in kept.items() if said.version not in versions]:
        print(f"The server's model has changed, so {len(outdated):,} are asked again.", file=sys.stderr)
        fresh |= _ask_each(outdated, chatbot, output)
    return [(fresh.get(task) or kept[task]).turns for task in wanted]


def _ask_each(tasks: Sequence[_Task], chatbot: _Chatbot, output: Output | None) -> dict[_Task, Said]:
    answers: dict[_Task, Said] = {}
    failures: dict[str, CallError] = {}
    again = " Run this again to ask only what is missing." if output else ""

    def answer(task: _Task) -> None:
        try:
            answers[task] = _converse(task[0], chatbot)
        except CallError as error:
            failures[task[0].id] = error
            return
        if output:
            output.add(*task, answers[task])

    try:
        list(with_progress(chatbot.map(answer, tasks), len(tasks), "Asking"))
    finally:
        output = None  # a reply that outlasts an interruption must not land in a later run's file
    if failures:
        raise NeurodeError(
            f"No answer came for {name_ids(sorted(failures))}: {failures[min(failures)]}{again}"
        )
    return answers


def _converse(question: Question, chatbot: _Chatbot) -> Said:
    history: History = []
    for turn in question.turns:
        reply = chatbot.reply(turn, history)
        history += [{"role": "user", "content": turn}, {"role": "assistant", "content": reply.text}]
    return Said(tuple(message["content"] for message in history[1::2]), reply.version)


def _row(answer: Answer, model: str, samples: int) -> dict[str, object]:
    question = answer.question
    row: dict[str, object] = {"id": question.id if question.given_id is None else question.given_id}
    row |= {"sample": answer.sample} if samples > 1 else {}
    texts = {"question": question.turns, "answer": answer.turns, "reference": question.references}
    row |= {name: turns[0] if len(question.turns) == 1 else turns for name, turns in texts.items() if turns}
    return row | {"model": model}
