"""Published verdicts, replayed by a server through the prompts, the parser and the both-orders rule."""

import json
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from neurode.judge import ask, compare
from neurode.judge.statistics import agreement, length_controlled_rate, win_rate

DATA = Path(__file__).parents[3] / "shared" / "data" / "judging"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="../shared/data/judging is absent")


def load(name):
    text = (DATA / name).read_text(encoding="utf-8")
    return json.loads(text) if name.endswith(".json") else [json.loads(line) for line in text.splitlines()]


def replay(serve, rows, winners, **settings):
    """`rows` are (question, old, new), and `winners` "1" (old), "2" or "Tie", with each shown first."""
    old, new = (
        [{"id": n, "question": f"{n} {row[0]}", "answer": [row[side]]} for n, row in enumerate(rows)]
        for side in (1, 2)
    )

    def script(request):
        number = int(request.block("question").split()[0])
        is_swapped = request.block("answer_A") not in (rows[number][1], json.dumps(rows[number][1]))
        letters = {"1": "AB"[is_swapped], "2": "BA"[is_swapped], "Tie": "C"}
        winner = winners[number][is_swapped]
        return f"[[{letters[winner]}]]" if winner in letters else str(winner)

    return compare(old, new, judge=serve(script).judge(), controls=0, **settings)


def test_gpt_4_on_llmbar(serve):
    pairs = load("llmbar/Natural.json")
    wanted = {"subset": "Natural", "judge": "GPT-4", "prompt": "Vanilla"}.items()
    recorded = {row["i"]: row for row in load("llmbar/verdicts.jsonl") if wanted <= row.items()}
    result = replay(
        serve,
        [(pair["input"], pair["output_1"], pair["output_2"]) for pair in pairs],
        [(recorded[n]["winner"], recorded[n]["winner_swapped"]) for n in range(100)],
        labels=[{"id": n, "winner": ["old", "new"][pair["label"] - 1]} for n, pair in enumerate(pairs)],
    )
    judged = [(match.verdict, pair["label"]) for match, pair in zip(result.matches, pairs, strict=True)]
    assert sum(verdict.in_order.value == 2 - label for verdict, label in judged) == 95
    assert sum(verdict.swapped.value == label - 1 for verdict, label in judged) == 96
    assert result.humans.agreement.share.value == pytest.approx(0.93)
    assert (result.biases.position.consistent.value, result.ties) == (pytest.approx(0.95), 5)


@pytest.mark.slow
def test_gpt_3_5_on_pandalm(serve):
    rows = [
        (row["instruction"], row["response1"], row["response2"]) for row in load("pandalm/testset-v1.json")
    ]
    recorded = [row["gpt_result"] for row in load("pandalm/gpt-3.5-turbo-testset-v1.json")]
    result = replay(serve, rows, [(winner, winner) for winner in recorded])
    names = {"1": "old", "2": "new", "Tie": "tie", "garbage": None}
    expected = [
        "tie" if row[1] == row[2] else names[winner] for row, winner in zip(rows, recorded, strict=True)
    ]
    assert Counter(recorded)["garbage"] == 25
    assert [match.winner for match in result.matches] == expected


def test_mt_bench_files_as_they_are(serve):
    references = DATA / "mt_bench" / "reference_answer_gpt-4.jsonl"
    answers = ask(DATA / "mt_bench" / "question.jsonl", lambda question, history: "splendid")
    assert (len(answers), {len(turns) for _, _, turns in answers}) == (80, {2})
    same_ids = [{"id": row["question_id"], "answer": ["splendid"] * 2} for row in load(str(references))]
    server = serve()
    result = compare(references, same_ids, judge=server.judge(), references=references, controls=0)
    assert (result.wins, result.questions) == (60, 30)
    assert all(request.block("reference") for request in server.requests)


def test_kappa_on_llmbar():
    wanted = {"subset": "Natural", "judge": "GPT-4", "prompt": "Vanilla"}.items()
    rows = [row for row in load("llmbar/verdicts.jsonl") if wanted <= row.items()]
    first, second, labels = (
        [int(row[key]) - 1 for row in rows] for key in ("winner", "winner_swapped", "label")
    )
    assert [round(agreement(first, other).kappa, 3) for other in (second, labels)] == [0.898, 0.898]


def test_kappa_between_the_annotators_of_pandalm():
    rows = load("pandalm/testset-v1.json")
    people = [[{0: 0.5, 1: 0, 2: 1}[row[f"annotator{number}"]] for row in rows] for number in (1, 2, 3)]
    assert [round(agreement(*two).kappa, 2) for two in combinations(people, 2)] == [0.85, 0.88, 0.86]
    assert sum(not isinstance(row[key], str) for row in rows for key in ("response1", "response2")) == 6


def alpaca_eval(style):
    """Scores, and the lengths of the model's answers and of the baseline's."""
    rows = load(f"alpaca_eval/gpt-3.5-turbo-1106{style}.jsonl")
    return np.transpose([(row["preference"] - 1, row["len_2"], row["len_1"]) for row in rows])


def test_win_rates_on_alpaca_eval():
    rates = [win_rate(alpaca_eval(style)[0]) for style in ("", "_concise", "_verbose")]
    assert [100 * rate.value for rate in rates] == pytest.approx(
        [9.17796456, 7.41586498, 12.76316981], abs=1e-8
    )
    assert 100 * rates[0].std_error == pytest.approx(0.89041175, abs=1e-8)


def test_length_control_on_alpaca_eval():
    verbose, concise = alpaca_eval("_verbose"), alpaca_eval("_concise")
    assert verbose[0].mean() / concise[0].mean() == pytest.approx(1.72, abs=0.005)
    assert 1 / 1.40 <= length_controlled_rate(*verbose).value / length_controlled_rate(*concise).value <= 1.40


@pytest.mark.parametrize("style", ["", "_concise", "_verbose"])
def test_length_control_gives_the_rate_of_answers_that_are_about_equally_long(style):
    scores, new, old = alpaca_eval(style)
    assert not length_controlled_rate(scores, new, old).excludes(scores[abs(new - old) <= 100].mean())
