"""The reports of `compare` and `grade`, opened in Chromium."""

import pytest

from neurode.judge import compare, grade

pytestmark = pytest.mark.slow

HOSTILE = f"</p></article><script>alert(1)</script><img src=x onerror=alert(1)>$a$ [[A]] {'x' * 300}"


def with_hostile_text(rows):
    return [rows[0] | {"id": HOSTILE, "question": HOSTILE, "answer": rows[0]["answer"] + HOSTILE}, *rows[1:]]


def test_a_comparison_shows_the_answers_side_by_side_as_text(inspected, serve, releases, tmp_path):
    old, new = map(with_hostile_text, releases("L" + "W" * 20))
    result = compare(old, old, new, judge=serve().judge(HOSTILE), labels=[{"id": 1, "winner": "new"}])
    result.save_report(file := tmp_path / "comparison.html")
    page = inspected(file)
    assert page.locator(".summary").inner_text() == result.verdict
    assert page.locator("article").count() == 21
    left, right = page.locator("article").first.locator(".sides").nth(1).locator("p").all()
    assert [left.inner_text(), right.inner_text()] == [old[0]["answer"], new[0]["answer"]]
    assert left.bounding_box()["y"] == right.bounding_box()["y"]


@pytest.mark.parametrize("reply", ["[[A]]", "Hard to say."])
def test_a_comparison_by_a_useless_judge(inspected, serve, releases, tmp_path, reply):
    result = compare(*releases("WWL"), judge=serve(lambda request: reply).judge())
    result.save_report(file := tmp_path / "comparison.html")
    inspected(file)
    assert "Inconclusive, and the gate fails" in file.read_text(encoding="utf-8")


def test_grades(inspected, serve, releases, tmp_path):
    judge = serve(lambda request: "[[NO]]" if "keeps this rule" in request.prompt else "[[7]]").judge()
    result = grade(with_hostile_text(releases("WWL")[1]), judge=judge, rubric=HOSTILE, rules=HOSTILE)
    result.save_report(file := tmp_path / "grades.html")
    inspected(file)
    assert file.read_text(encoding="utf-8").count("Breaks 1 rule") == 3
