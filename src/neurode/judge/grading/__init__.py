"""Single answers, graded on a rubric or against rules."""

from neurode.judge.grading.result import Grades
from neurode.judge.grading.run import grade

__all__ = ["Grades", "grade"]
