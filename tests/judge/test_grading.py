import json

import pytest

from neurode import NeurodeError
from neurode.judge import grade

ROWS = [{"id": n, "question": f"What is {n}?", "answer": f"{n}"} for n in (2, 4, 9)]


def marker(request):
    answer = int(request.block("answer"))
    return f"[[{'NO' if answer % 2 else 'YES'}]]" if "Is even." in request.prompt else f"[[{answer}]]"


def test_a_rubric_and_rules_together(serve, tmp_path):
    server = serve(marker)
    result = grade(ROWS, judge=server.judge(), rubric="Is large.", rules=["Is even."])
    assert (result.mean.value, result.kept["Is even."].value) == pytest.approx((5, 2 / 3))
    assert result.summary()["rules"][0]["broken_by"] == ["9"]
    assert sum("Is large." in request.prompt for request in server.requests) == 3
    result.save(tmp_path / "grades.json")
    assert [row["score"] for row in json.loads((tmp_path / "grades.json").read_text())] == [2, 4, 9]


def test_rules_alone_get_no_score(serve):
    result = grade(ROWS, judge=serve(marker).judge(), rules="Is even.")
    assert (result.mean, result.judge.usage.calls) == (None, 3)
    assert "break a rule: 1 of 3" in str(result)


def test_a_mark_off_the_scale_is_missing(serve):
    result = grade([*ROWS, {"question": "More?", "answer": "11"}], judge=serve(marker).judge())
    assert (result.mean.value, result.unjudged, result.is_complete) == (pytest.approx(5), 1, False)


def test_references_come_from_another_file(serve):
    server = serve(marker)
    grade(ROWS, judge=server.judge(concurrency=1), references=[{"id": 4, "answer": "Four."}])
    assert [request.block("reference") for request in server.requests] == [None, "Four.", None]


def test_a_judge_must_see_the_question(serve):
    with pytest.raises(NeurodeError, match="does not say what was asked for id 1"):
        grade([{"id": 1, "answer": "3"}], judge=serve(marker).judge())


def test_a_rule_that_was_never_judged_is_not_hidden_by_the_others(serve):
    server = serve(lambda request: "Unsure." if "Rule 0." in request.prompt else "[[YES]]")
    result = grade(ROWS[:1], judge=server.judge(), rules=[f"Rule {n}." for n in range(12)])
    assert (result.unjudged, result.is_complete) == (1, False)


def test_the_name_of_a_file_is_never_taken_for_a_rubric_or_a_rule(serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rubric.yaml").write_text("Is large.\n")
    (tmp_path / "rules").write_text("Is even.\n\nIs even.\n")
    judge = serve(marker).judge()
    result = grade(ROWS, judge=judge, rubric="rubric.yaml", rules=tmp_path / "rules")
    assert (result.rubric, result.rules) == ("Is large.", ["Is even."])
    assert grade(ROWS, judge=judge, rubric="Cites example.com").rubric == "Cites example.com"
    with pytest.raises(NeurodeError, match=r"my rules\.txt"):
        grade(ROWS, judge=judge, rules="my rules.txt")
