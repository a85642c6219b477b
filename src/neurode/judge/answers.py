"""Panels of questions, and a release's answers to them, in our format, MT-Bench's or AlpacaEval's."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from neurode.errors import FileError, NeurodeError
from neurode.judge.digest import digest
from neurode.support.facts import first_few
from neurode.support.records import Record, Source, read_records
from neurode.support.storage import PathLike, reading

_ID = ("id", "question_id")
_QUESTION = ("question", "turns", "instruction", "prompt")
_ANSWER = ("answer", "output", "response")
_REFERENCE = ("reference", "reference_answer")
_MODEL = ("model", "model_id", "generator")
_IDS_NAMED = 8


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    """As the file gives it, or else made from the question's text."""
    turns: tuple[str, ...]
    """What the user says in each turn. Empty where a file holds only ids and answers."""
    references: tuple[str, ...] = ()
    given_id: object = field(default=None, compare=False)
    """The id as it was written, which may be a number. None if there was none."""

    def reference(self, turn: int) -> str:
        return self.references[turn] if turn < len(self.references) else ""

    def with_references(self, references: tuple[str, ...]) -> Self:
        """Blanks replace nothing. Several for a question of one turn are all right answers to it."""
        given = [reference for reference in references if reference.strip()]
        if not given:
            return self
        return replace(self, references=("\nor: ".join(given),) if len(self.turns) == 1 else references)


class Answer(NamedTuple):
    question: Question
    sample: int
    """Its place among the answers to this question, from 0."""
    turns: tuple[str, ...]


@dataclass(frozen=True)
class Answers:
    """What one release said. Iterating gives every `Answer`."""

    name: str
    questions: dict[str, Question]
    samples: dict[str, list[tuple[str, ...]]] = field(repr=False)
    """For each id, the turns of each answer."""
    model: str | None = None
    """The model that wrote them, if the file says."""

    def __iter__(self) -> Iterator[Answer]:
        for key, question in self.questions.items():
            for sample, turns in enumerate(self.samples[key]):
                yield Answer(question, sample, turns)

    def __len__(self) -> int:
        return sum(map(len, self.samples.values()))

    def __repr__(self) -> str:
        return f"<{len(self):,} answers of {self.name} to {len(self.questions):,} questions>"

    def require_questions(self) -> None:
        """A judge must see what was asked."""
        if bare := [key for key, question in self.questions.items() if not question.turns]:
            raise NeurodeError(
                f"{self.name} does not say what was asked for {name_ids(bare)}. "
                'Give each row a "question", or name the file of questions with --questions.'
            )
        if uneven := [question.id for question, _, turns in self if len(turns) != len(question.turns)]:
            raise NeurodeError(f"{self.name} does not have one answer for each turn of {name_ids(uneven)}.")


def read_questions(source: Source) -> dict[str, Question]:
    """The questions of a file, of rows or of a list of strings, by id."""
    if isinstance(source, list | tuple):
        source = [{"question": row} if isinstance(row, str) else row for row in source]
    questions: dict[str, Question] = {}
    for record in read_records(source, _QUESTION):
        question = question_of(record)
        if not question.turns:
            raise FileError(f'{record.where} has no "question". Add it, or delete the row.')
        earlier = questions.setdefault(question.id, question)
        is_same = wording(earlier.turns) == wording(question.turns)
        is_repeat = is_same and ("sample" in record.fields or _field(record, _ID) is None)
        if earlier is not question and not is_repeat:
            raise FileError(f"{record.where}: the id {question.id} is used twice. Give each its own.")
    if not questions:
        raise FileError(f"{_describe(source)} holds no questions.")
    return questions


def read_answers(
    source: Source | Answers,
    *,
    questions: Source | None = None,
    references: Source | None = None,
    name: str = "answers",
) -> Answers:
    """Read a file or rows. `name` serves where there is no file to name the release after.

    `questions` and `references` supply by id what the rows lack, as MT-Bench's files do.
    """
    answers = source if isinstance(source, Answers) else _read_rows(source, name)
    known = dict(answers.questions)
    if questions is None and not any(question.turns for question in known.values()):
        questions = _mt_bench_questions(source)
    if questions is not None:
        for key, question in read_questions(questions).items():
            if key in known:
                own = known[key]
                question = replace(question, turns=own.turns or question.turns)
                known[key] = question.with_references(own.references)
    if references is not None:
        given_references = _read_rows(references, "references", (*_REFERENCE, *_ANSWER)).samples
        if not (shared := given_references.keys() & known.keys()):
            raise FileError(f"{_describe(references)} has no id in common with {answers.name}.")
        known |= {key: known[key].with_references(given_references[key][0]) for key in shared}
    return replace(answers, questions=known)


def unfinished_file(path: PathLike) -> Path:
    """Where `ask` keeps answers until it has them all."""
    return Path(f"{os.fspath(path)}.unfinished")


def question_of(record: Record) -> Question:
    turns = _turns(record, _QUESTION)
    if "instruction" in record.fields and len(turns) == 1:  # Alpaca keeps the material in a field of its own
        turns = ("\n\n".join(filter(None, (*turns, *_turns(record, ("input",))))),)
    turns = turns if any(turn.strip() for turn in turns) else ()
    given = _field(record, _ID)
    key = "" if given is None else _identifier(record, given)
    if not key and not turns:
        raise FileError(f'{record.where} has neither an "id" nor a "question". Add them, or delete the row.')
    if key:
        question = Question(key, turns, given_id=given if type(given) is int else key)
    else:
        question = Question(f"q-{digest(wording(turns)).hex()[:12]}", turns)
    return question.with_references(_turns(record, _REFERENCE))


def wording(turns: tuple[str, ...]) -> list[list[str]]:
    """What stays the same when another program saves a question: its words, however accents are encoded."""
    return [unicodedata.normalize("NFC", turn).split() for turn in turns]


def name_ids(ids: Iterable[str]) -> str:
    """Some ids for a message: "ids 3, 4 and 20 more"."""
    ids = list(dict.fromkeys(ids))
    return f"{'id' if len(ids) == 1 else 'ids'} {first_few(ids, _IDS_NAMED)}"


def _read_rows(source: Source, name: str, fields: tuple[str, ...] = _ANSWER) -> Answers:
    if isinstance(source, str | os.PathLike):
        _require_finished(source)
    questions: dict[str, Question] = {}
    samples: dict[str, dict[str, tuple[str, ...]]] = {}
    repeated = []
    model = None
    for record in read_records(source, (*_ID, *_QUESTION, *fields)):
        question = question_of(record)
        model = model or _field(record, _MODEL)
        first = questions.setdefault(question.id, question)
        if first is not question and wording(first.turns) != wording(question.turns):
            repeated.append(question.id)
        earlier = samples.setdefault(question.id, {})
        for sample, turns in _samples(record, fields, len(earlier)):
            if sample in earlier:
                repeated.append(question.id)
            earlier[sample] = turns
    if repeated:
        raise FileError(
            f"{_describe(source)} has {name_ids(repeated)} twice. Give each question its own id, "
            'and number several answers to one question in a field "sample".'
        )
    if not questions:
        raise FileError(f"{_describe(source)} holds no answers.")
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else name
    # By number, so that sorting a file's rows changes neither the pairs nor what a label refers to.
    in_order = {
        key: [found[label] for label in sorted(found, key=lambda label: (len(label), label))]
        for key, found in samples.items()
    }
    return Answers(name, questions, in_order, str(model) if model else None)


def _require_finished(path: PathLike) -> None:
    with reading(path):
        if unfinished_file(path).exists():
            raise FileError(
                f"The last `ask` for {path} did not finish, so any answers in it are of an earlier run. "
                f"Finish that `ask`, or delete {unfinished_file(path)}."
            )


def _samples(record: Record, fields: tuple[str, ...], n_earlier: int) -> list[tuple[str, tuple[str, ...]]]:
    """The answers in a row, each with a label that no other answer to its question may have."""
    if isinstance(choices := record.fields.get("choices"), list):
        rows = [Record(record.where, choice if isinstance(choice, dict) else {}) for choice in choices]
        found = [(str(index), _turns(row, ("turns",))) for index, row in enumerate(rows)]
    else:
        # Without ids, a question that comes again is one more sample of its answer.
        label = record.fields.get("sample", "" if _field(record, _ID) is not None else n_earlier)
        found = [(str(label).strip(), _turns(record, fields))]
    if not found or not all(turns for _, turns in found):
        raise FileError(f'{record.where} has no "{fields[0]}". Add it, or delete the row.')
    return found


def _field(record: Record, names: tuple[str, ...]) -> Any:
    for name in names:
        if (value := record.fields.get(name)) is not None:
            return value
    return None


def _turns(record: Record, names: tuple[str, ...]) -> tuple[str, ...]:
    """A text or a list of texts. A bare number or truth value is the text that it was written as."""
    value = _field(record, names)
    values = [] if value is None else value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | int | float) and item == item for item in values):
        raise FileError(f'{record.where}: "{names[0]}" must be text, or a list with a text for each turn.')
    return tuple(_mended(item) if isinstance(item, str) else json.dumps(item) for item in values)


def _identifier(record: Record, value: Any) -> str:
    if isinstance(value, list | dict):
        raise FileError(f'{record.where}: "id" must be a text or a number.')
    text = _mended(str(value).strip())
    return re.sub(r"^(\d+)\.0$", r"\1", text)  # as pandas writes whole numbers beside a gap


def _mended(text: str) -> str:
    """Half of an emoji, left where a text was cut, can be neither sent nor shown."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _mt_bench_questions(source: Source | Answers) -> Path | None:
    """MT-Bench keeps question.jsonl in the folder above its answers."""
    folders = Path(source).absolute().parents[:2] if isinstance(source, str | os.PathLike) else ()
    return next((path for folder in folders if (path := folder / "question.jsonl").is_file()), None)


def _describe(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "The list"
