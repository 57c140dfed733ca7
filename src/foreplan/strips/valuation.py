"""The plan checker's numbers: exact fractions, changed as PDDL 2.1 defines."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from math import prod

from foreplan.core.errors import InputError
from foreplan.domain.rules import (
    MAX_BITS,
    TOTAL_COST,
    TOTAL_TIME,
    Assignment,
    Comparison,
    Condition,
    Expression,
    Formula,
    Number,
    Operation,
    RuleProblem,
    bits_of,
    decimal,
    written,
    written_expression,
)
from foreplan.domain.terms import Atom, is_variable

_KINDS = {
    "assign": "assign",
    "increase": "add",
    "decrease": "add",
    "scale-up": "scale",
    "scale-down": "scale",
}


class Undefined(Exception):
    """An expression or an effect has no value. The message says why."""


class Valuation:
    """The value of each numeric fluent in one state."""

    def __init__(self, problem: RuleProblem) -> None:
        self._source = problem.source
        self._values: dict[Atom, Number] = {TOTAL_COST: 0, TOTAL_TIME: 0, **problem.values}

    def value(self, expression: Expression) -> Number:
        if not isinstance(expression, tuple | Operation):
            return expression
        if isinstance(expression, tuple):
            if expression not in self._values:
                raise Undefined(f"{written(expression)} has no value")
            return self._values[expression]
        first, *rest = map(self.value, expression.operands)
        match expression.operator:
            case "+":
                return first + sum(rest)
            case "-":
                return first - rest[0] if rest else -first
            case "*":
                return first * prod(rest)
        if rest[0] == 0:
            raise Undefined(f"{written_expression(expression)} divides by zero")
        return Fraction(first) / rest[0]

    def holds(self, comparison: Comparison, wanted: bool) -> bool:
        """Whether it is as `wanted`. With an undefined side it is neither true nor false."""
        try:
            left, right = self.value(comparison.left), self.value(comparison.right)
        except Undefined:
            return False
        order = "<" if left < right else ">" if left > right else "="
        return (order in comparison.relation) == wanted

    def assign(self, assignments: Iterable[Assignment]) -> None:
        """Make one step's assignments. Every amount is taken from the state before the step."""
        after: dict[Atom, Number] = {}
        kinds: dict[Atom, str] = {}
        for operator, fluent, expression in assignments:
            if fluent in kinds and (operator == "assign" or kinds[fluent] != _KINDS[operator]):
                raise Undefined(f"it changes {written(fluent)} in two ways that conflict")
            kinds[fluent], value = _KINDS[operator], self.value(expression)
            if operator != "assign":
                old = after[fluent] if fluent in after else self.value(fluent)
                if operator == "scale-down" and value == 0:
                    raise Undefined(f"it divides {written(fluent)} by zero")
                sign = {"increase": "+", "decrease": "-", "scale-up": "*"}.get(operator, "/")
                value = self.value(Operation(sign, (old, value)))
            if bits_of(value) > MAX_BITS:
                raise InputError(
                    f"{self._source}: {written(fluent)} grows past the limit of {MAX_BITS:,} bits."
                )
            after[fluent] = value
        self._values |= after

    def remarks(self, conditions: Iterable[Condition]) -> list[str]:
        """What the comparisons among these conditions found, such as `(fuel a) is 3`."""
        found = []
        for comparison in _comparisons(conditions):
            try:
                for fluent in comparison.fluents:
                    found.append(f"{written(fluent)} is {decimal(self.value(fluent))}")
                self.value(Operation("-", (comparison.left, comparison.right)))
            except Undefined as why:
                found.append(str(why))
        return list(dict.fromkeys(found))


def _comparisons(conditions: Iterable[Condition]) -> Iterator[Comparison]:
    """Those with no variables."""
    for condition in conditions:
        if isinstance(condition, Formula):
            yield from _comparisons(condition.parts)
        elif isinstance(condition, Comparison) and not any(
            is_variable(term) for fluent in condition.fluents for term in fluent
        ):
            yield condition
