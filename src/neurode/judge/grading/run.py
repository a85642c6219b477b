"""`grade`: from a file of answers to their marks."""

from collections.abc import Sequence

from neurode.judge.answers import Answers, read_answers
from neurode.judge.grading.result import Graded, Grades
from neurode.judge.instructions import read_rules, text_of
from neurode.judge.protocol import Judge, Single
from neurode.judge.results import Work, chosen_judge, require_some_reply, with_progress
from neurode.support.records import Source
from neurode.support.storage import PathLike

DEFAULT_RUBRIC = "The answer is true, does all that was asked, and is clear, with nothing needless in it."


def grade(
    answers: Source | Answers,
    *,
    judge: Judge | None = None,
    rubric: PathLike | None = None,
    rules: PathLike | Sequence[PathLike] = (),
    questions: Source | None = None,
    references: Source | None = None,
    solve_first: bool = False,
) -> Grades:
    """Mark every turn of every answer from 1 to 10 on a `rubric`, and as keeping or breaking each rule.

    Each is a text or a file, which for rules has one on each line. With neither, a rubric of general quality
    is used. Without a `judge`, a small local model judges.
    """
    listed = read_rules(rules)
    if rubric is not None:
        rubric = text_of(rubric, "the rubric")
    elif not listed:
        rubric = DEFAULT_RUBRIC
    criteria = ([] if rubric is None else [(rubric, False)]) + [(rule, True) for rule in listed]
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
    work = meter()
    require_some_reply(opinions, work.usage)
    in_order = iter(opinions)
    graded = [
        Graded(
            answer,
            turn,
            None if rubric is None else next(in_order),
            {rule: next(in_order) for rule in listed},
        )
        for answer, turn in turns
    ]
    return Grades(release.name, rubric, listed, graded, work)
