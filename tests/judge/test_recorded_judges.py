"""Published verdicts, replayed by a server through the prompts, the parser and the both-orders rule."""

import json
from collections import Counter
from pathlib import Path

import pytest

from neurode.judge import ask, compare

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
