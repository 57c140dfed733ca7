"""Which way a numeric fluent has to move to help, and which way an assignment may move it."""

from collections.abc import Iterator
from functools import reduce

from foreplan.domain.rules import (
    TOTAL_COST,
    TOTAL_TIME,
    Assignment,
    Expression,
    Number,
    Operation,
    RuleProblem,
)
from foreplan.domain.terms import Atom

Signs = frozenset[int]
"""Some of 1 and -1: up and down, or positive and negative."""

UP, DOWN = frozenset([1]), frozenset([-1])
BOTH = UP | DOWN


class SignAnalysis:
    """A function that never changes has the signs of its values. Any other may have both."""

    def __init__(self, problem: RuleProblem) -> None:
        self._signs: dict[str, Signs] = {}
        for fluent, value in problem.values.items():
            self._signs[fluent[0]] = self._signs.get(fluent[0], Signs()) | _sign(value)
        self._signs |= dict.fromkeys([*problem.domain.assigned, TOTAL_COST[0], TOTAL_TIME[0]], BOTH)

    def moves(self, assignment: Assignment) -> Signs:
        """The ways in which it may move its fluent."""
        operator, _, amount = assignment
        if operator in ("increase", "decrease"):
            return _times(self._signs_of(amount), UP if operator == "increase" else DOWN)
        return BOTH

    def helpers(self, expression: Expression, wanted: Signs) -> Iterator[tuple[Atom, Signs]]:
        """Each fluent in it, with the ways for it to move that may move the whole as `wanted`."""
        if isinstance(expression, tuple):
            yield expression, wanted
        elif isinstance(expression, Operation):
            signs = list(map(self._signs_of, expression.operands))
            for at, operand in enumerate(expression.operands):
                if expression.operator == "/" and at:
                    slope = BOTH
                elif expression.operator in "*/":
                    # Times 0, a fluent still decides whether there is a value.
                    slope = reduce(_times, signs[:at] + signs[at + 1 :]) or BOTH
                else:
                    slope = DOWN if expression.operator == "-" and at == len(signs) - 1 else UP
                yield from self.helpers(operand, _times(wanted, slope))

    def _signs_of(self, expression: Expression) -> Signs:
        """Those that its value may have. Both if it has none, so that a reason can say so."""
        if isinstance(expression, tuple):
            return self._signs.get(expression[0], BOTH)
        if not isinstance(expression, Operation):
            return _sign(expression)
        signs = list(map(self._signs_of, expression.operands))
        if expression.operator == "/" and not signs[1]:
            return BOTH
        if expression.operator in "*/":
            return reduce(_times, signs)
        if expression.operator == "-":
            signs[-1] = _times(signs[-1], DOWN)
        return Signs().union(*signs)


def _sign(number: Number) -> Signs:
    return UP if number > 0 else DOWN if number else Signs()


def _times(left: Signs, right: Signs) -> Signs:
    return frozenset([a * b for a in left for b in right])
