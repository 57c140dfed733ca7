"""Ground expressions as weighted sums of quantities, with all that never changes put in.

A quantity is a numeric fluent, or else the product or quotient of two such sums.
"""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from foreplan.domain.rules import (
    TOTAL_COST,
    TOTAL_TIME,
    Expression,
    Number,
    Operation,
    RuleProblem,
)
from foreplan.domain.terms import Atom, Binding, bound

Values = Sequence[Number | None] | Mapping[int, Number | None]
"""By the number of the quantity. None is undefined."""


class Linear(NamedTuple):
    constant: Number
    weights: tuple[tuple[int, Number], ...] = ()
    """Quantities in rising order. A weight of 0 stays, since its quantity may be undefined."""

    def times(self, factor: Number) -> "Linear":
        weights = tuple([(quantity, weight * factor) for quantity, weight in self.weights])
        return Linear(self.constant * factor, weights)

    def value(self, values: Values) -> Number | None:
        total = self.constant
        for quantity, weight in self.weights:
            if (value := values[quantity]) is None:
                return None
            total += weight * value
        return total


def summed(parts: Iterable[Linear]) -> Linear:
    constant: Number = 0
    weights: dict[int, Number] = {}
    for part in parts:
        constant += part.constant
        for quantity, weight in part.weights:
            weights[quantity] = weights.get(quantity, 0) + weight
    return Linear(constant, tuple(sorted(weights.items())))


class Product(NamedTuple):
    left: Linear
    right: Linear
    divides: bool
    """Whether it is `left / right`."""

    def value(self, values: Values) -> Number | None:
        left, right = self.left.value(values), self.right.value(values)
        if left is None or right is None or (self.divides and not right):
            return None
        return Fraction(left) / right if self.divides else left * right


class Quantities:
    """Numbers each quantity when it is first met, so a product comes after its parts."""

    def __init__(self, problem: RuleProblem) -> None:
        self._changing = {*problem.domain.assigned, TOTAL_COST[0], TOTAL_TIME[0]}
        self._given: dict[Atom, Number] = {TOTAL_COST: 0, TOTAL_TIME: 0, **problem.values}
        self._numbers: dict[Atom | Product, int] = {}
        self.all: list[Atom | Product] = []
        self.start: list[Number | None] = []
        self.fluents: list[frozenset[int]] = []
        """For each quantity, the fluents that its value depends on."""
        self._is_total: list[bool] = []

    def number(self, quantity: Atom | Product) -> int:
        if quantity not in self._numbers:
            self._numbers[quantity] = number = len(self.all)
            self.all.append(quantity)
            if isinstance(quantity, Product):
                left, right, divides = quantity
                self.start.append(quantity.value(self.start))
                self.fluents.append(frozenset(self.read_by(left) | self.read_by(right)))
                self._is_total.append(not divides and self.is_total(left) and self.is_total(right))
            else:
                self.start.append(self._given.get(quantity))
                self.fluents.append(frozenset([number]))
                self._is_total.append(quantity in self._given)
        return self._numbers[quantity]

    def read_by(self, linear: Linear) -> set[int]:
        """The fluents that its value depends on."""
        return {fluent for quantity, _ in linear.weights for fluent in self.fluents[quantity]}

    def is_total(self, linear: Linear) -> bool:
        """Whether it surely has a value in every state. No step takes a fluent's value away."""
        return all(self._is_total[quantity] for quantity, _ in linear.weights)

    def linear(self, expression: Expression, binding: Binding) -> Linear | None:
        """None if it is undefined in every state."""
        if not isinstance(expression, tuple | Operation):
            return Linear(expression)
        if isinstance(expression, tuple):
            fluent = bound(expression, binding)
            if fluent[0] in self._changing:
                return Linear(0, ((self.number(fluent), 1),))
            return Linear(self._given[fluent]) if fluent in self._given else None
        parts = []
        for operand in expression.operands:
            if (part := self.linear(operand, binding)) is None:
                return None
            parts.append(part)
        match expression.operator:
            case "+":
                return summed(parts)
            case "-":
                return summed([*parts[:-1], parts[-1].times(-1)])
            case "*":
                return reduce(self._product, parts)
        left, right = parts
        if right.weights:
            return self._nonlinear(left, right, divides=True)
        return left.times(1 / Fraction(right.constant)) if right.constant else None

    def _product(self, left: Linear, right: Linear) -> Linear:
        if left.weights and right.weights:
            return self._nonlinear(left, right, divides=False)
        return left.times(right.constant) if left.weights else right.times(left.constant)

    def _nonlinear(self, left: Linear, right: Linear, *, divides: bool) -> Linear:
        """A constant factor is taken out, so that calls that differ only in it share a quantity."""
        factor = (left.weights[0][1] if left.weights else left.constant) or 1
        product = Product(left.times(1 / Fraction(factor)), right, divides)
        return Linear(0, ((self.number(product), factor),))
