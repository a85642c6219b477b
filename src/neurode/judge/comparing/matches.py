"""Setting two releases' answers against each other, turn by turn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from neurode.errors import NeurodeError
from neurode.judge.answers import Answers, Question, name_ids, wording
from neurode.judge.protocol import Judge, Opinion, Pair, Problem, Verdict
from neurode.judge.results import MOST_UNJUDGED

_TIE = Opinion(0.5)


class Match(NamedTuple):
    """One pair, with the old answer first. `sample` and `turn` count from 0."""

    id: str
    sample: int
    turn: int
    pair: Pair
    verdict: Verdict = Verdict(_TIE, _TIE)
    score: float | None = 0.5
    """The new answer's: 1 a win, 0.5 a tie, 0 a loss, None unjudged."""

    @property
    def key(self) -> tuple[str, int, int]:
        return self.id, self.sample, self.turn

    @property
    def is_identical(self) -> bool:
        return self.pair.first == self.pair.second

    @property
    def problem(self) -> Problem | None:
        return self.verdict.problem

    @property
    def winner(self) -> str | None:
        return {1: "new", 0.5: "tie", 0: "old", None: None}[self.score]

    def row(self) -> dict[str, object]:
        return {
            "id": self.id,
            "sample": self.sample,
            "turn": self.turn + 1,
            "winner": self.winner,
            "problem": self.problem,
            "question": self.pair.questions[-1],
            "old": self.pair.first[-1],
            "new": self.pair.second[-1],
            "reason_old_first": self.verdict.in_order.reason,
            "reason_new_first": self.verdict.swapped.reason,
        }


def shared_questions(releases: Sequence[Answers]) -> dict[str, Question]:
    """The panel that all of them answered, with whatever text and references any of their files has."""
    first, *others = releases
    panel = dict(first.questions)
    for other in others:
        _require_same_ids(first, other)
        if changed := [key for key, question in other.questions.items() if _differ(question, panel[key])]:
            raise NeurodeError(
                f"{first.name} and {other.name} ask different questions under {name_ids(changed)}. "
                "Have both releases answer the same panel."
            )
        for key, question in other.questions.items():
            known = replace(panel[key], turns=question.turns or panel[key].turns)
            panel[key] = known.with_references(question.references)
    for release in releases:
        replace(release, questions=panel).require_questions()
    return panel


def matches_of(question: Question, old: Answers, new: Answers, solve_first: bool) -> list[Match]:
    """Samples meet in order. If one release has fewer, they are used again in turn."""
    olds, news = old.samples[question.id], new.samples[question.id]
    matches = []
    for sample in range(max(len(olds), len(news))):
        conversations = (question.turns, olds[sample % len(olds)], news[sample % len(news)])
        for turn in range(len(question.turns)):
            asked, first, second = (turns[: turn + 1] for turns in conversations)
            pair = Pair(asked, first, second, question.reference(turn), solve_first)
            matches.append(Match(question.id, sample, turn, pair))
    return matches


def play(matches: Sequence[Match], judge: Judge) -> Iterator[Match]:
    """The matches with this judge's verdicts. Identical answers tie without a call."""
    verdicts = judge.compare([match.pair for match in differing(matches)])
    for match in matches:
        if match.is_identical:
            yield match
            continue
        verdict = next(verdicts)
        old_score = verdict.score(judge.by_probabilities)
        yield match._replace(verdict=verdict, score=None if old_score is None else 1 - old_score)


def differing(matches: Sequence[Match]) -> list[Match]:
    """Those that take a judge. The others say nothing of it, for or against."""
    return [match for match in matches if not match.is_identical]


def too_many_unjudged(matches: Sequence[Match]) -> bool:
    missed = [match.score is None for match in differing(matches)]
    return sum(missed) > MOST_UNJUDGED * len(missed)


def _require_same_ids(one: Answers, other: Answers) -> None:
    lacking = [
        f"only {having.name} has {name_ids(_label(having.questions[key]) for key in extra)}"
        for having, rest in ((one, other), (other, one))
        if (extra := [key for key in having.questions if key not in rest.questions])
    ]
    if lacking:
        raise NeurodeError(
            f"The releases answer different questions: {'; '.join(lacking)}. Have both answer the same panel."
        )


def _label(question: Question) -> str:
    """An id made from the text would mean nothing to the user."""
    return repr(question.turns[0][:40]) if question.given_id is None else question.id


def _differ(one: Question, other: Question) -> bool:
    if one.turns == other.turns or not one.turns or not other.turns:
        return False
    return wording(one.turns) != wording(other.turns)
