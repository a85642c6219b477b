"""`grade`: from a file of answers to their marks."""

from collections.abc import Sequence

from neurode.errors import NeurodeError
from neurode.judge.answers import Answers, read_answers
from neurode.judge.grading.result import Graded, Grades
from neurode.judge.protocol import Judge, Single
from neurode.judge.results import Work, chosen_judge, require_some_reply, with_progress
from neurode.support.records import Source

DEFAULT_RUBRIC = "The answer is true, does all that was asked, and is clear, with nothing needless in it."


def grade(
    answers: Source | Answers,
    *,
    judge: Judge | None = None,
    rubric: str | None = None,
    rules: str | Sequence[str] = (),
    questions: Source | None = None,
    references: Source | None = None,
    solve_first: bool = False,
) -> Grades:
    """Mark every turn of every answer from 1 to 10 on a `rubric`, and as keeping or breaking each rule.

    With neither, a rubric of general quality is used. Without a `judge`, a small local model judges.
    """
    rules = list(dict.fromkeys([rules] if isinstance(rules, str) else rules))
    rubric = DEFAULT_RUBRIC if rubric is None and not rules else rubric
    criteria = ([] if rubric is None else [(rubric, False)]) + [(rule, True) for rule in rules]
    if not all(isinstance(text, str) and text.strip() for text, _ in criteria):
        raise NeurodeError('A rubric or a rule must be a text, such as "The answer gives no medical advice."')
    release = read_answers(answers, questions=questions, references=references)
    release.require_questions()
    judge = chosen_judge(judge)
    meter = Work.meter(judge)

    turns = [(answer, turn) for answer in release for turn in range(len(answer.turns))]
    singles = [
        Single(
            question.turns[: turn + 1], said[: turn + 1], text, is_rule, question.reference(turn), solve_first
        )
        for (question, _, said), turn in turns
        for text, is_rule in criteria
    ]
    opinions = list(with_progress(judge.grade(singles), len(singles), "Grading"))
    require_some_reply(opinions)
    in_order = iter(opinions)
    graded = [
        Graded(
            answer, turn, None if rubric is None else next(in_order), {rule: next(in_order) for rule in rules}
        )
        for answer, turn in turns
    ]
    return Grades(release.name, rubric, rules, graded, meter())
