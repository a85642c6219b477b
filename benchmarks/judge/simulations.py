"""Print the simulated figures of docs/judging-statistics.md.

python benchmarks/judge/simulations.py alarms       equal releases called different, with early stopping
python benchmarks/judge/simulations.py savings      the calls that early stopping leaves
python benchmarks/judge/simulations.py corrected    coverage of the win rate corrected by labels
python benchmarks/judge/simulations.py coverage     coverage of the other intervals
"""

import argparse
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from neurode.judge import compare, statistics
from neurode.judge.protocol import Opinion, Usage, Verdict

ANSWERS = {"A poor answer.": 0.0, "A fair answer.": 0.5, "A good answer.": 1.0}
WORDING = {score: text for text, score in ANSWERS.items()}


class Panel(NamedTuple):
    """A question's samples all go one way with the chance `shared`, and else each goes its own."""

    questions: int
    rate: float = 0.5
    ties: float = 0.0
    samples: int = 1
    shared: float = 0.0

    def draw(self, rng):
        """Scores, with a row for each question."""
        chances = [1 - self.rate - self.ties / 2, self.ties, self.rate - self.ties / 2]
        scores = rng.choice([0, 0.5, 1], (self.questions, self.samples), p=chances)
        return np.where(rng.random((self.questions, 1)) < self.shared, scores[:, :1], scores)

    @property
    def ids(self):
        return np.repeat(np.arange(self.questions), self.samples)

    def __str__(self):
        ties = f", {self.ties:.0%} ties" * bool(self.ties)
        return f"{self.questions} questions x {self.samples}, rate {self.rate:.0%}{ties}"


class SimulatedJudge:
    """It prefers the better of `ANSWERS`, and any of them to a control's passage. It counts its calls."""

    name = "simulated"
    by_probabilities = False
    notes = ()

    def __init__(self, concurrency):
        self.batch_size = (concurrency + 1) // 2  # as an endpoint's judge has it
        self.usage = Usage()

    def compare(self, pairs):
        self.usage.calls += 2 * len(pairs)
        for pair in pairs:
            first, second = (ANSWERS.get(turns[-1].lstrip(), -1) for turns in (pair.first, pair.second))
            value = 0.5 if first == second else float(first > second)
            yield Verdict(Opinion(value), Opinion(1 - value))

    def grade(self, singles):
        raise NotImplementedError("It only compares.")


def releases(panel, rng):
    """The old answers and the new. A space keeps those of a tie from being identical, which costs no call."""
    rows = [
        ({"id": number, "sample": sample, "question": f"Question {number}"}, score)
        for (number, sample), score in np.ndenumerate(panel.draw(rng))
    ]
    old = [row | {"answer": " " + WORDING[0.5]} for row, _ in rows]
    new = [row | {"answer": WORDING[score]} for row, score in rows]
    return old, new


def compared(panel, rng, *, early_stop=True, concurrency=8):
    """`compare` itself, with its default controls."""
    return compare(*releases(panel, rng), judge=SimulatedJudge(concurrency), early_stop=early_stop)


def false_alarms(panel, runs, rng):
    return np.mean([compared(panel, rng).decision != "inconclusive" for _ in range(runs)])


def shares_of_calls(panel, runs, rng, concurrency=8):
    """Each run's calls over those of a run to the end, and how many runs found the new release better."""
    whole = compared(panel, rng, early_stop=False).calls
    results = (compared(panel, rng, concurrency=concurrency) for _ in range(runs))
    calls, better = np.transpose([(result.calls, result.decision == "better") for result in results])
    return calls / whole, better.mean()


def corrected_coverage(panel, labels, accuracy, runs, rng):
    """The panel holds people's verdicts. The judge repeats one with the chance `accuracy`, or says "new".

    It gives the coverage of the judge's own interval and of the corrected one, and the latter's width over
    that of the labels alone.
    """
    rows = []
    for _ in range(runs):
        people = panel.draw(rng).ravel()
        judge = np.where(rng.random(len(people)) < accuracy, people, 1)
        given = np.where(rng.permutation(len(people)) < labels, people, np.nan)
        own, alone = (statistics.win_rate(scores, panel.ids) for scores in (judge, given))
        corrected = statistics.corrected_win_rate(judge, given, panel.ids)
        width = (corrected.high - corrected.low) / (alone.high - alone.low)
        rows.append([not own.excludes(panel.rate), not corrected.excludes(panel.rate), width])
    return np.mean(rows, axis=0)


def rate_coverage(panel, runs, rng):
    rates = (statistics.win_rate(panel.draw(rng).ravel(), panel.ids) for _ in range(runs))
    return np.mean([not rate.excludes(panel.rate) for rate in rates])


def length_coverage(questions, runs, rng):
    """The releases are equally good, but the new one is wordier and the judge likes that."""
    covered = []
    for _ in range(runs):
        extra = rng.normal(200, 300, questions)
        scores = rng.random(questions) < expit(1.5 * np.tanh(extra / 300))
        if rate := statistics.length_controlled_rate(scores, 2000 + extra, np.full(questions, 2000)):
            covered.append(not rate.excludes(0.5))
    return np.mean(covered)


def ranking_coverage(questions, runs, rng):
    """Each answer has one merit for all its matches, which ties a question's matches together."""
    strengths = np.array([-0.6, -0.1, 0.1, 0.6])
    first, second = np.transpose(list(combinations(range(4), 2)))
    sides = [np.tile(side, questions).astype(str).tolist() for side in (first, second)]
    ids = np.repeat(np.arange(questions), len(first))
    covered = []
    for _ in range(runs):
        merits = strengths + rng.gumbel(size=(questions, 4))
        ranking = statistics.bradley_terry(*sides, (merits[:, first] > merits[:, second]).ravel(), ids)
        covered += [not ranking.strength(str(index)).excludes(true) for index, true in enumerate(strengths)]
    return np.mean(covered)


def alarms(rng, runs=1000):
    for panel in Panel(800), Panel(200, ties=0.4), Panel(80, ties=0.2, samples=3, shared=0.7), Panel(30):
        print(
            f"{panel}: called different in {false_alarms(panel, runs, rng):.1%} of {runs:,} runs", flush=True
        )


def savings(rng, runs=200):
    panels = [Panel(800, 0.65), Panel(800, 0.65, ties=0.3), Panel(800, 0.6), Panel(800, 0.55)]
    for panel, concurrency in [(panels[0], 32), *((panel, 8) for panel in panels)]:
        shares, better = shares_of_calls(panel, runs, rng, concurrency)
        print(
            f"{panel}, {concurrency} in flight: {shares.mean():.1%} of the calls on average, under half in "
            f"{np.mean(shares < 0.5):.1%} of {len(shares)} runs; found better in {better:.1%}",
            flush=True,
        )


def corrected(rng, runs=2000):
    clustered = Panel(200, ties=0.2, samples=4, shared=0.7)
    for panel, labels, accuracy in [
        *((Panel(800), labels, 0.8) for labels in (10, 30, 100, 400)),
        *((Panel(800), 100, accuracy) for accuracy in (0.97, 0.1)),
        (Panel(800, 0.9), 50, 0.8),
        (Panel(800, 0.55, ties=0.4), 100, 0.8),
        (clustered, 100, 0.8),
        (clustered, 400, 0.8),
    ]:
        own, fixed, width = corrected_coverage(panel, labels, accuracy, runs, rng)
        print(
            f"{panel}, {labels} labels, accuracy {accuracy:.0%}: the judge's own covers {own:.1%}, "
            f"the corrected {fixed:.1%}, at {width:.2f} of the width of the labels alone"
        )


def coverage(rng, runs=2000):
    for count in 10, 50, 400:
        for panel in Panel(count), Panel(count, 0.9, ties=0.1), Panel(count, 0.6, 0.3, samples=4, shared=0.7):
            print(f"win rate, {panel}: {rate_coverage(panel, runs, rng):.1%}")
        print(f"at equal length, {count} questions: {length_coverage(count, runs, rng):.1%}")
        print(f"strengths, {count} questions: {ranking_coverage(count, runs, rng):.1%}")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (alarms, savings, corrected, coverage)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--runs", type=int, help="in place of the measure's own number")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    runs = {"runs": options.runs} if options.runs else {}
    measures[options.measure](np.random.default_rng(options.seed), **runs)
