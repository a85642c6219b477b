"""The reports of `compare` and `grade`, opened in Chromium."""

import runpy
from pathlib import Path

import pytest

from neurode.judge import compare, grade

pytestmark = pytest.mark.slow

EVERY_REPORT = runpy.run_path(str(Path(__file__).parents[1] / "cli" / "test_reports_in_browser.py"))
browser, inspect = EVERY_REPORT["browser"], EVERY_REPORT["inspect"]
HOSTILE = f"</p></article><script>alert(1)</script>{EVERY_REPORT['MARKUP']} [[A]] {'x' * 300}"


def with_hostile_text(rows):
    return [rows[0] | {"id": HOSTILE, "question": HOSTILE, "answer": rows[0]["answer"] + HOSTILE}, *rows[1:]]


def test_a_comparison_shows_the_answers_side_by_side_as_text(browser, serve, releases, tmp_path):
    old, new = map(with_hostile_text, releases("L" + "W" * 20))
    result = compare(old, old, new, judge=serve().judge(HOSTILE), labels=[{"id": 1, "winner": "new"}])
    result.report(file := tmp_path / "comparison.html")
    inspect(browser, file)
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(file.as_uri())
        assert page.locator(".summary").inner_text() == result.verdict
        assert page.locator("article").count() == 21
        left, right = page.locator("article").first.locator(".sides").nth(1).locator("p").all()
        assert [left.inner_text(), right.inner_text()] == [old[0]["answer"], new[0]["answer"]]
        assert left.bounding_box()["y"] == right.bounding_box()["y"]


@pytest.mark.parametrize("reply", ["[[A]]", "Hard to say."])
def test_a_comparison_by_a_useless_judge(browser, serve, releases, tmp_path, reply):
    result = compare(*releases("WWL"), judge=serve(lambda request: reply).judge())
    result.report(file := tmp_path / "comparison.html")
    inspect(browser, file)
    assert "Inconclusive, and the gate fails" in file.read_text(encoding="utf-8")


def test_grades(browser, serve, releases, tmp_path):
    judge = serve(lambda request: "[[NO]]" if "keeps this rule" in request.prompt else "[[7]]").judge()
    result = grade(with_hostile_text(releases("WWL")[1]), judge=judge, rubric=HOSTILE, rules=HOSTILE)
    result.report(file := tmp_path / "grades.html")
    inspect(browser, file)
    assert file.read_text(encoding="utf-8").count("Breaks 1 rule") == 3
