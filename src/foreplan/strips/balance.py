"""A proof that there is no plan because too little is there to start with: the state equation.

A fluent that steps change only by fixed amounts ends at its first value, plus each amount times the
number of uses of its step. If no such numbers meet the goal and keep every fluent within its
bounds, no order of steps can. That holds however many states there are.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from math import gcd, lcm
from typing import NamedTuple

from foreplan.core.words import listed
from foreplan.domain.rules import Number, decimal, written
from foreplan.strips.ground import GroundTask
from foreplan.strips.kernels.table import ADD
from foreplan.strips.linear import Product
from foreplan.strips.numeric import GroundNumbers

_MOST_LITERALS = 100_000
_MOST_WORK = 200_000
"""In coefficients that the simplex method rewrites."""

_CONSTANT = -1

Inequality = dict[int, int]
"""Coefficients of variables that are 0 or more, and a `_CONSTANT`. The sum is to be 0 or more."""


class _Bound(NamedTuple):
    """What a value is at least; if `strict`, above. The lesser of two is the weaker."""

    value: Number
    strict: bool


def shortage(task: GroundTask) -> str | None:
    """Why the goal is out of reach, if the state equation shows that it is."""
    numbers = task.numbers
    if not numbers or len(task.pre.items) + len(task.effect.items) > _MOST_LITERALS:
        return None
    changes = _fixed_changes(numbers)
    goals, bounds = dict(_goals(task, changes)), dict(_bounds(task, changes))
    if not goals or (rows := conflict([*goals.values(), *bounds.values()])) is None:
        return None
    unmet, tests = (
        [goal for row, goal in enumerate(goals) if row in rows],
        numbers.comparisons.tests,
    )
    wanted = [str(task.named(goal)) for goal in unmet]
    limited = [weight for goal in unmet if goal in tests for weight in tests[goal].linear.weights]
    limited += [bound for row, bound in enumerate(bounds, len(goals)) if row in rows]
    scarce = {
        f"{written(fluent)} is {decimal(value)}": None
        for quantity, sign in limited
        if not isinstance(fluent := numbers.quantities.all[quantity], Product)
        if (value := numbers.start[quantity] or 0) or sign < 0
    }
    subject = f"the goal{'s' if wanted[1:] else ''} {listed(wanted, 8)} cannot be reached"
    start = f"at the start {listed(list(scarce), 5)}, and " if scarce else ""
    return f"{subject}: {start}however often each step is taken, the amounts do not add up"


def conflict(inequalities: Sequence[Inequality]) -> set[int] | None:
    """The places of some that cannot hold together. None if all can, or the work runs out.

    The dual simplex method with Bland's rule, in whole numbers.
    """
    first_slack = 1 + max([variable for row in inequalities for variable in row], default=0)
    # Each row sums to 0, and is filed under its basic variable, whose coefficient is negative.
    rows = {slack: row | {slack: -1} for slack, row in enumerate(inequalities, first_slack)}
    work = 0
    while work < _MOST_WORK:
        negative = [basic for basic, row in rows.items() if row.get(_CONSTANT, 0) < 0]
        if not negative:
            return None
        pivot = rows.pop(min(negative))
        raising = [variable for variable, coefficient in pivot.items() if coefficient > 0]
        if not raising:
            return {variable - first_slack for variable in pivot if variable >= first_slack}
        entering = min(raising)
        for basic, row in rows.items():
            if entering in row:
                rows[basic] = _combined(row, pivot[entering], pivot, -row[entering])
                work += len(row) + len(pivot)
                if work > _MOST_WORK:
                    return None
        rows[entering] = {variable: -coefficient for variable, coefficient in pivot.items()}
        work += len(rows) + len(pivot)
    return None


def _combined(left: Inequality, times: int, right: Inequality, other_times: int) -> Inequality:
    total = {variable: coefficient * times for variable, coefficient in left.items()}
    for variable, coefficient in right.items():
        total[variable] = total.get(variable, 0) + coefficient * other_times
    divisor = gcd(*total.values())
    return {variable: value // divisor for variable, value in total.items() if value}


def _fixed_changes(numbers: GroundNumbers) -> dict[int, dict[int, Number]]:
    """For each fluent that has a value and changes only by fixed amounts, those of each rule."""
    quantities = numbers.quantities
    changes: dict[int, dict[int, Number]] = {
        quantity: {}
        for quantity, value in numbers.start.items()
        if value is not None and quantity in quantities.fluents[quantity]
    }
    for rule, updates in enumerate(numbers.updates):
        for fluent, kind, amount in updates:
            if kind != ADD or not amount or amount.weights:
                changes.pop(fluent, None)
            elif fluent in changes:
                changes[fluent][rule] = changes[fluent].get(rule, 0) + amount.constant
    return changes


def _goals(
    task: GroundTask, changes: dict[int, dict[int, Number]]
) -> Iterator[tuple[int, Inequality]]:
    """A comparison has to hold at the end, and a fact that is lacking has to be added once."""
    assert task.numbers
    tests, start = task.numbers.comparisons.tests, task.numbers.start
    lacking = set(task.goal).difference(task.init)
    adders: dict[int, Inequality] = {
        goal: {_CONSTANT: -1}
        for goal in task.goal
        if goal in lacking and goal < 2 * len(task.facts) and not goal & 1
    }
    for rule in range(len(task.pre.start) - 1) if adders else ():
        for goal in adders.keys() & task.effect.of(rule):
            adders[goal][rule] = 1
    yield from adders.items()
    for goal in task.goal:
        if goal in tests and all(fluent in changes for fluent, _ in tests[goal].linear.weights):
            linear, strict, _ = tests[goal]
            gains: dict[int, Number] = {}
            for fluent, weight in linear.weights:
                for rule, change in changes[fluent].items():
                    gains[rule] = gains.get(rule, 0) + weight * change
            yield goal, _whole(gains, linear.value(start) or 0, strict)


def _bounds(
    task: GroundTask, changes: dict[int, dict[int, Number]]
) -> Iterator[tuple[tuple[int, int], Inequality]]:
    """A fluent times a sign is bounded below if each step that lowers it first asks for enough."""
    assert task.numbers
    tests = task.numbers.comparisons.tests

    @cache
    def asked(operator: int) -> dict[tuple[int, int], _Bound]:
        """The strongest bound that it needs on each fluent times a sign."""
        bounds: dict[tuple[int, int], _Bound] = {}
        for literal in filter(tests.__contains__, task.pre.of(operator)):
            (constant, ((fluent, weight), *others)), strict, _ = tests[literal]
            if weight and not others:
                sign = 1 if weight > 0 else -1
                key, bound = (fluent, sign), _Bound(Fraction(-constant) / (weight * sign), strict)
                bounds[key] = max(bounds.get(key, bound), bound)
        return bounds

    for fluent, amounts in changes.items():
        if max(amounts, default=0) >= len(task):
            continue  # A conditional effect may take more than its step has asked for.
        for sign in (1, -1):
            gains = {operator: sign * amount for operator, amount in amounts.items()}
            start = sign * (task.numbers.start[fluent] or 0)
            lowest = _Bound(start, False)
            for operator, gain in gains.items():
                if gain < 0:
                    if (before := asked(operator).get((fluent, sign))) is None:
                        break
                    lowest = min(lowest, _Bound(before.value + gain, before.strict))
            else:
                yield (fluent, sign), _whole(gains, start - lowest.value, lowest.strict)


def _whole(gains: dict[int, Number], constant: Number, strict: bool) -> Inequality:
    """In whole numbers. Steps are taken a whole number of times, so the constant rounds down."""
    scale = lcm(constant.denominator, *[gain.denominator for gain in gains.values()])
    row = {rule: int(gain * scale) for rule, gain in gains.items() if gain}
    divisor = gcd(*row.values()) or 1
    row[_CONSTANT] = int(constant * scale) - strict
    return {variable: value // divisor for variable, value in row.items()}
