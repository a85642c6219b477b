"""A release's marks."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from neurode.judge import figures
from neurode.judge.answers import Answer
from neurode.judge.protocol import HIGHEST_GRADE, LOWEST_GRADE, Opinion
from neurode.judge.results import MOST_UNJUDGED, Result, Work, describe_problems, first_failure
from neurode.judge.statistics import Estimate, mean_score, win_rate
from neurode.support import plotting
from neurode.support.facts import counted
from neurode.support.records import write_records
from neurode.support.storage import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Graded(NamedTuple):
    """One turn of one answer. `turn` counts from 0."""

    answer: Answer
    turn: int
    on_rubric: Opinion | None
    by_rule: dict[str, Opinion]

    @property
    def score(self) -> float | None:
        return self.on_rubric.value if self.on_rubric else None

    @property
    def opinions(self) -> list[Opinion]:
        return [*filter(None, [self.on_rubric]), *self.by_rule.values()]

    @property
    def broken(self) -> list[str]:
        return [rule for rule in self.by_rule if self.keeps(rule) is False]

    def keeps(self, rule: str) -> bool | None:
        value = self.by_rule[rule].value
        return None if value is None else value > 0.5

    def row(self) -> dict[str, object]:
        question, sample, turns = self.answer
        row: dict[str, object] = {"id": question.id, "sample": sample, "turn": self.turn + 1}
        row |= {"question": question.turns[self.turn], "answer": turns[self.turn]}
        if self.on_rubric:
            row |= {"score": self.score, "reason": self.on_rubric.reason}
        for number, (rule, opinion) in enumerate(self.by_rule.items(), 1):
            row |= {f"keeps_rule_{number}": self.keeps(rule), f"reason_rule_{number}": opinion.reason}
        return row


@dataclass(frozen=True, repr=False, eq=False)
class Grades(Result):
    """What `grade` returns: the marks of one release's answers."""

    name: str
    rubric: str | None
    rules: list[str]
    answers: list[Graded]
    judge: Work

    @cached_property
    def mean(self) -> Estimate | None:
        """On the rubric, with an interval at 95% that is clustered by question."""
        scores = [graded.score for graded in self.answers]
        return mean_score(scores, self._ids, lowest=LOWEST_GRADE, highest=HIGHEST_GRADE)

    @cached_property
    def kept(self) -> dict[str, Estimate | None]:
        """For each rule, the share of the answers that keep it."""
        return {
            rule: win_rate([graded.keeps(rule) for graded in self.answers], self._ids) for rule in self.rules
        }

    @property
    def unjudged(self) -> int:
        """Marks that are missing. Each answer is due one for the rubric and one for each rule."""
        return self._problems.total()

    @property
    def is_complete(self) -> bool:
        """Whether the rubric and each rule lack so few marks that the rest can be trusted."""
        criteria = zip(*(graded.opinions for graded in self.answers), strict=True)
        missing = max(sum(opinion.value is None for opinion in opinions) for opinions in criteria)
        return missing <= MOST_UNJUDGED * len(self.answers)

    @property
    def verdict(self) -> str:
        if not self.is_complete:
            missing = f"{self.unjudged:,} of {counted(len(self._opinions), 'mark')}"
            return f"Inconclusive: {missing} could not be given ({describe_problems(self._problems)})."
        sentences = [f"The mean score is {self.mean} out of {HIGHEST_GRADE}."] if self.mean else []
        if self.rules:
            breaking = sum(bool(graded.broken) for graded in self.answers)
            sentences.append(f"Answers that break a rule: {breaking:,} of {len(self.answers):,}.")
        return " ".join(sentences)

    def facts(self) -> dict[str, str]:
        facts = {"Answers": f"{len(self.answers):,}, to {counted(len(set(self._ids)), 'question')}"}
        if self.rubric:
            facts |= {"Mean score": str(self.mean or "none"), "Rubric": self.rubric}
        for number, (rule, share) in enumerate(self.kept.items(), 1):
            facts[f"Rule {number}"] = f"{f'kept by {share}' if share else 'never judged'}: {rule}"
        return facts | {"Judge": str(self.judge)}

    @property
    def notes(self) -> list[str]:
        missing = [f"Missing marks are left out: {describe_problems(self._problems)}."] * bool(self.unjudged)
        return self.judge.notes + missing + first_failure(self._opinions)

    def summary(self) -> dict[str, Any]:
        """The result as plain numbers and text, ready for JSON."""
        return {
            "verdict": self.verdict,
            "answers": len(self.answers),
            "mean_score": self.mean and self.mean.value,
            "interval": self.mean and self.mean.interval,
            "rules": [
                {"rule": rule, "kept": share and share.summary(), "broken_by": self._breaking(rule)}
                for rule, share in self.kept.items()
            ],
            "unjudged": self.unjudged,
            "problems": dict(self._problems),
            "judge": self.judge.name,
            "calls": self.judge.usage.calls,
            "cached": self.judge.usage.cached,
            "tokens": self.judge.usage.tokens,
            "notes": self.notes,
        }

    def save(self, path: PathLike) -> None:
        """Every answer with its marks and the judge's reasons, as JSON Lines or CSV."""
        write_records(path, [graded.row() for graded in self.answers])

    def save_report(self, path: PathLike, *, command: str = "") -> None:
        """A self-contained HTML page. It shows `command` as the way to repeat the run."""
        from neurode.judge.grading.report import page

        page(self, command).save(path)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The spread of the scores, or without a rubric `plot_rules`."""
        if self.rubric is None:
            return self.plot_rules(ax)
        ax = plotting.axes(ax)
        tally = Counter(round(graded.score) for graded in self.answers if graded.score is not None)
        scale = range(LOWEST_GRADE, HIGHEST_GRADE + 1)
        ax.bar(scale, [tally[score] for score in scale], color=plotting.BLUE)
        ax.set(xlabel="Score", ylabel="Answers", xticks=scale)
        ax.locator_params(axis="y", integer=True)
        return ax

    def plot_rules(self, ax: Axes | None = None) -> Axes:
        shares = {rule: share for rule, share in self.kept.items() if share}
        return figures.rates(
            plotting.axes(ax, figures.height(len(shares))), shares, "Share that keeps the rule"
        )

    @cached_property
    def _ids(self) -> list[str]:
        return [graded.answer.question.id for graded in self.answers]

    @cached_property
    def _opinions(self) -> list[Opinion]:
        return [opinion for graded in self.answers for opinion in graded.opinions]

    @cached_property
    def _problems(self) -> Counter[str]:
        return Counter(opinion.problem for opinion in self._opinions if opinion.problem)

    def _breaking(self, rule: str) -> list[str]:
        ids = (graded.answer.question.id for graded in self.answers if graded.keeps(rule) is False)
        return list(dict.fromkeys(ids))
