"""A maths word problem."""

from collections.abc import Sequence
from fractions import Fraction

from foreplan.tasks.maths.numbers import final_number, shown
from foreplan.tasks.questions.question import Question, Worked, stored_examples


class MathQuestion(Question):
    @property
    def examples(self) -> Sequence[Worked]:
        return stored_examples(__package__)

    def read(self, reply: str) -> str | None:
        number = final_number(reply)
        return None if number is None else shown(number)

    def read_step(self, reply: str) -> str | None:
        return self.read(reply)

    def matches(self, answer: str, expected: str) -> bool:
        """A whole number must be met exactly. Any other may be rounded to three digits or more."""
        found, wanted = Fraction(answer), Fraction(expected)
        slack = 0 if wanted.denominator == 1 else min(Fraction(1), abs(wanted)) / 900
        return abs(found - wanted) <= slack
