"""The verdict on a new release, and the evidence for it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from neurode.judge import figures
from neurode.judge.answers import Answers
from neurode.judge.comparing.checks import Biases, Humans, SecondOpinion, ids_of, scores_of
from neurode.judge.comparing.controls import Controls
from neurode.judge.comparing.matches import Match, too_many_unjudged
from neurode.judge.results import Result, Work, describe_problems, first_failure
from neurode.judge.statistics import Estimate, Ranking, WinRate, questions_needed, same_family
from neurode.support import plotting
from neurode.support.facts import counted
from neurode.support.records import write_records
from neurode.support.storage import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RULES = {False: "a win needs both orders to agree", True: "token probabilities, averaged over both orders"}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Wins, losses and the decision are all said of the new release."""

    releases: list[Answers]
    matches: list[Match]
    """Those of the last release against the first."""
    rate: WinRate | None
    margin: float
    controls: Controls
    judges: list[Work]
    humans: Humans | None
    second_opinion: SecondOpinion | None
    ranking: Ranking | None

    @property
    def old(self) -> Answers:
        return self.releases[0]

    @property
    def new(self) -> Answers:
        return self.releases[-1]

    @property
    def wins(self) -> int:
        return self._scores[1]

    @property
    def ties(self) -> int:
        return self._scores[0.5]

    @property
    def losses(self) -> int:
        return self._scores[0]

    @property
    def unjudged(self) -> int:
        return self._scores[None]

    @property
    def win_rate(self) -> float | None:
        """Of the judged pairs, with ties counting half."""
        return self.rate.value if self.rate else None

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%, clustered by question."""
        return self.rate.interval if self.rate else (0.0, 1.0)

    @property
    def calls(self) -> int:
        """Those that were paid for in this run, by both judges and with the controls."""
        return sum(judge.usage.calls for judge in self.judges)

    @property
    def bar(self) -> float:
        """What the interval's lower end must exceed for the gate to pass."""
        return 0.5 - self.margin

    @property
    def decision(self) -> Literal["better", "worse", "inconclusive"]:
        if self.doubts or not self.rate or not self.rate.excludes(0.5):
            return "inconclusive"
        return "better" if self.rate.value > 0.5 else "worse"

    @property
    def passed(self) -> bool:
        """Whether there is evidence that the new release is no worse than the margin allows."""
        return not self.doubts and self.interval[0] > self.bar

    @cached_property
    def doubts(self) -> list[str]:
        """Reasons not to trust the win rate. Any one makes the decision inconclusive, and fails the gate."""
        doubts = []
        if too_many_unjudged(self.matches):
            different, why = len(self.matches) - self._identical, describe_problems(self._problems)
            doubts.append(f"{self.unjudged:,} of {counted(different, 'pair')} went unjudged ({why}).")
        if not self.controls.passed and self.rate:
            doubts.append(f"The judge did not pass the controls, whose answer is obvious: {self.controls}.")
        if not self.controls.wanted and self._is_all_position:
            doubts.append("No verdict held when the answers changed places, and there were no controls.")
        if self.humans and self.humans.contradict(self.interval, self.bar):
            corrected = self.humans.corrected
            doubts.append(f"The human labels contradict the judge: by them the win rate is {corrected}.")
        return doubts

    @cached_property
    def questions_needed(self) -> int | None:
        """About how many more would pass the gate, if they went as these did. None if no number would."""
        if self.passed or self.doubts:
            return 0 if self.passed else None
        needed = questions_needed(scores_of(self.matches), ids_of(self.matches), above=self.bar)
        return None if needed is None else max(1, needed)

    @cached_property
    def biases(self) -> Biases:
        return Biases.of(self.matches)

    @cached_property
    def questions(self) -> int:
        """How many were used, which is fewer than the panel's after an early stop."""
        return len(set(ids_of(self.matches)))

    @property
    def verdict(self) -> str:
        if self.doubts:
            return f"Inconclusive, and the gate fails. {' '.join(self.doubts)}"
        finding = {
            "better": f"Better: {self.new.name} beats {self.old.name}",
            "worse": f"Worse: {self.new.name} loses to {self.old.name}",
            "inconclusive": f"Inconclusive: {self.new.name} cannot be told from {self.old.name}",
        }[self.decision]
        return f"{finding}, with a win rate of {self.rate}. {self._gate_in_words()}"

    def facts(self) -> dict[str, str]:
        first, *second = self.judges
        stopped = f" of {len(self.new.questions):,}, then stopped early" if self._stopped_early else ""
        counts = [
            counted(self.wins, "win"),
            counted(self.ties, "tie"),
            counted(self.losses, "loss", "losses"),
        ]
        facts = {
            "Win rate": f"{self.rate or 'none'}, on {counted(self.questions, 'question')}{stopped}",
            "Pairs": f"{', '.join(counts)}, {self.unjudged:,} unjudged",
        }
        for part in (self.biases if self.rate else None, self.humans, self.second_opinion):
            facts |= part.facts() if part else {}
        for place, (name, rate) in enumerate(self.ranked.items(), 1):
            facts[f"Rank {place}"] = f"{name}, {rate} against an average release"
        facts |= {"Controls": str(self.controls), "Rule": _RULES[first.by_probabilities], "Judge": str(first)}
        return facts | ({"Second judge": str(second[0])} if second else {})

    @property
    def ranked(self) -> dict[str, Estimate]:
        """With more than two releases, each one's win rate against an average one, best first."""
        ranking = self.ranking
        return {name: ranking.against_average(name) for name in ranking.releases} if ranking else {}

    @property
    def notes(self) -> list[str]:
        notes = [note for judge in self.judges for note in judge.notes] + self.biases.notes()
        notes += [
            f"The judge {judge} is of the family that wrote {' and '.join(kin)}, and may favour its style."
            + ("" if self.second_opinion else " A second judge of another family would measure that.")
            for judge, kin in self._kin.items()
        ]
        if len(self.releases) > 2 and not self.ranking:
            notes.append("There is no ranking, since too many pairs went unjudged.")
        if self._identical:
            notes.append(f"Identical answers tie without a call: {counted(self._identical, 'pair')}.")
        if self.unjudged:
            notes.append(f"Unjudged pairs count for neither release: {describe_problems(self._problems)}.")
        verdicts = [match.verdict for match in self.matches] + self.controls.verdicts
        return notes + first_failure(opinion for verdict in verdicts for opinion in verdict)

    def summary(self) -> dict[str, Any]:
        """The result as plain numbers and text, ready for JSON."""
        names = "decision passed verdict wins losses ties unjudged win_rate interval calls margin"
        names += " questions questions_needed notes"
        first, controls = self.judges[0], self.controls
        return {name: getattr(self, name) for name in names.split()} | {
            "problems": dict(self._problems),
            "stopped_early": self._stopped_early,
            "judge": first.name,
            "rule": "probabilities" if first.by_probabilities else "agreement",
            "cached": sum(judge.usage.cached for judge in self.judges),
            "tokens": sum(judge.usage.tokens for judge in self.judges),
            "controls": {"pairs": len(controls.pairs), "right": controls.right, "passed": controls.passed},
            **self.biases.summary(),
            "same_family": self._kin,
            "humans": self.humans and self.humans.summary(),
            "second_judge": self.second_opinion and self.second_opinion.summary(),
            "ranking": [{"release": name, **rate.summary()} for name, rate in self.ranked.items()] or None,
        }

    def save(self, path: PathLike) -> None:
        """Every pair with its winner and the judge's reasons, as JSON Lines or CSV."""
        write_records(path, [match.row() for match in self.matches])

    def save_report(self, path: PathLike, *, command: str = "") -> None:
        """A self-contained HTML page. It shows `command` as the way to repeat the run."""
        from neurode.judge.comparing.report import page

        page(self, command).save(path)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The win rate, by each way of reckoning it, against an even match and the gate's bar."""
        rates = {
            "By the judge": self.rate,
            "At equal length": self.biases.length_controlled,
            "Corrected by labels": self.humans and self.humans.corrected,
            "By the second judge": self.second_opinion and self.second_opinion.rate,
        }
        known = {label: rate for label, rate in rates.items() if rate}
        return figures.win_rates(plotting.axes(ax, figures.height(len(known))), known, self.bar)

    @cached_property
    def _scores(self) -> Counter[float | None]:
        return Counter(scores_of(self.matches))

    @cached_property
    def _problems(self) -> Counter[str]:
        return Counter(match.problem for match in self.matches if match.problem)

    @cached_property
    def _identical(self) -> int:
        return sum(match.is_identical for match in self.matches)

    @property
    def _is_all_position(self) -> bool:
        """Whether there are only ties, and each comes of the judge contradicting itself."""
        position = None if self.wins or self.losses else self.biases.position
        return position is not None and position.consistent.value == 0

    @property
    def _stopped_early(self) -> bool:
        return self.questions < len(self.new.questions)

    @property
    def _kin(self) -> dict[str, list[str]]:
        """For each judge that is of a release's family, those releases."""
        return {
            judge.name: kin
            for judge in self.judges
            if (kin := [each.name for each in self.releases if same_family(judge.name, each.model)])
        }

    def _gate_in_words(self) -> str:
        bar = f"{100 * self.bar:.3g}%"
        if self.passed:
            return f"The gate passes, as the interval lies above {bar}."
        if self.questions_needed is None:
            return (
                f"The gate fails: the interval must lie above {bar}, and more questions are unlikely to help."
            )
        more = counted(self.questions_needed, "more question")
        return f"The gate fails: the interval must lie above {bar}, which would take about {more} like these."
