"""The numeric side of a ground task: its updates, its costs, and what each update may help."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from foreplan.core.errors import InputError
from foreplan.domain.rules import (
    TOTAL_TIME,
    Action,
    Assignment,
    Comparison,
    Formula,
    Number,
    Operation,
    RuleProblem,
)
from foreplan.domain.terms import Binding
from foreplan.strips.comparisons import Comparisons, SignTest
from foreplan.strips.expand import Call, Expander, Needs
from foreplan.strips.implied import implied_tests
from foreplan.strips.joins import Row
from foreplan.strips.kernels.table import ADD, SCALE, SET
from foreplan.strips.linear import Linear, Product, Quantities, Values, summed


class Update(NamedTuple):
    fluent: int
    kind: int
    """`ADD`, `SET` or `SCALE`."""
    amount: Linear | None
    """None if it is undefined in every state."""


Updates = tuple[Update, ...]
Gains = dict[int, Number | None]
"""For each comparison that may be helped, how much its sum rises. None if that varies."""


class GroundNumbers:
    """Takes each call with `add`, and is ready after `finish`.

    Its lists have an item for each operator, and then one for each conditional effect.
    """

    def __init__(self, problem: RuleProblem, expander: Expander) -> None:
        self._problem, self._expander = problem, expander
        self.quantities = Quantities(problem)
        self.comparisons = expander.comparisons = Comparisons(self.quantities, expander.new_fact)
        self._tick = Update(self.quantities.number(TOTAL_TIME), ADD, Linear(1))
        self._conditional: list[Updates] = []
        self._unsafe: set[int] = set()
        """Fluents whose updates may be undefined or conflict, and so decide what applies."""
        self.doubtful: list[tuple[Action, Row]] = []
        """The calls that have such an update."""
        self.updates: list[Updates] = []
        self.effects: dict[int, dict[Needs, int]] = {}
        """For each operator that has any, where its conditional effects are in the lists."""
        self.kept: list[int] = []
        """The quantities that a state holds. No other can decide what applies."""
        self.start: dict[int, Number | None] = {}
        self.helps: list[Gains] = []
        self.implied: list[int] = []
        """Literals that hold wherever the goal does. They sharpen the heuristics."""
        self.costs: list[Number] = []
        self.metric: Linear | None = None
        """None if `costs` measure a plan. Else this is to be least, with the sum of `prices`."""
        self.prices: list[Linear] = []

    def add(self, action: Action, call: Call) -> bool:
        """False if the call can never apply. Else its effects gain the conditions of updates."""
        groups = {
            when: tuple([self._update(change, case) for some, case in cases for change in some])
            for when, cases in call.assignments.items()
        }
        if any(update.amount is None for update in groups[()]):
            self.doubtful.append((action, call.row))
            return False
        doubted = False
        kinds: dict[int, int] = {}
        for fluent, kind, amount in (update for group in groups.values() for update in group):
            unset = kind != SET and self.quantities.start[fluent] is None
            undefined = unset or not amount or not self.quantities.is_total(amount)
            if _conflict(kinds, fluent, kind) or undefined:
                self._unsafe.add(fluent)
                doubted = True
        if doubted:
            self.doubtful.append((action, call.row))
        for when in groups:
            call.effects.setdefault(when, [])
        for when in filter(None, call.effects):
            self.effects.setdefault(len(self.updates), {})[when] = len(self._conditional)
            self._conditional.append(groups.get(when, ()))
        self.updates.append((*groups[()], self._tick))
        return True

    def finish(self, goal: Sequence[int]) -> Needs:
        """Returns what the goal needs besides: that the metric has a value."""
        quantities, steps = self.quantities, len(self.updates)
        for places in self.effects.values():
            places.update({when: steps + place for when, place in places.items()})
        self.updates += self._conditional
        expression, maximize = self._problem.objective
        if (metric := quantities.linear(expression, {})) is None:
            raise InputError(f"{self._problem.source}: the metric divides by zero.")
        metric, defined = metric.times(-1 if maximize else 1), Needs()
        if not quantities.is_total(metric):
            source = Comparison("=", expression, expression)
            defined = (self.comparisons.number(SignTest(metric.times(0), False), source, {}),)
        self._imply(goal)
        read = {q for test in self.comparisons.tests.values() for q, _ in test.linear.weights}
        read |= self._unsafe
        if (costs := self._constant_costs(metric, steps)) is not None:
            self.costs, kept = costs, self._closed(read)
        else:
            self.costs, kept = [1] * steps, self._price(metric, read)
        self.kept = sorted(kept)
        self.start = {quantity: quantities.start[quantity] for quantity in self.kept}
        self.updates = [tuple([u for u in group if u.fluent in kept]) for group in self.updates]
        self._find_helps()
        return defined

    def holding(self, values: Values) -> list[int]:
        """The literals of the comparisons that hold."""
        return [literal for literal, test in self.comparisons.tests.items() if test.holds(values)]

    def after(
        self, values: dict[int, Number | None], rules: Iterable[int]
    ) -> dict[int, Number | None] | None:
        """The values once these rules have fired in one step. None if they cannot."""
        after, kinds = values.copy(), dict[int, int]()
        for fluent, kind, amount in (update for rule in rules for update in self.updates[rule]):
            value, old = amount.value(values) if amount else None, after[fluent]
            if value is None or _conflict(kinds, fluent, kind):
                return None
            if kind != SET:
                if old is None:
                    return None
                value = old + value if kind == ADD else old * value
            after[fluent] = value
        return self.with_products(after)

    def with_products(self, values: dict[int, Number | None]) -> dict[int, Number | None]:
        """The same mapping, with its products worked out again from its fluents."""
        for quantity in self.kept:
            if isinstance(product := self.quantities.all[quantity], Product):
                values[quantity] = product.value(values)
        return values

    def _update(self, assignment: Assignment, binding: Binding) -> Update:
        operator, fluent, amount = assignment
        if operator == "decrease":
            amount = Operation("-", (amount,))
        elif operator == "scale-down":
            amount = Operation("/", (1, amount))
        kind = SET if operator == "assign" else SCALE if operator.startswith("scale") else ADD
        target = self.quantities.linear(fluent, binding)
        assert target
        return Update(target.weights[0][0], kind, self.quantities.linear(amount, binding))

    def _imply(self, goal: Sequence[int]) -> None:
        comparisons = self.comparisons
        literals = [literal for literal in dict.fromkeys(goal) if literal in comparisons.tests]
        tests = implied_tests([comparisons.tests[literal] for literal in literals])
        source = Formula("and", self._problem.goal_formulas)
        self.implied = [0] if tests is None else [comparisons.number(t, source, {}) for t in tests]

    def _all(self) -> Iterable[Update]:
        return (update for group in self.updates for update in group)

    def _closed(self, read: Iterable[int]) -> set[int]:
        """These quantities, and all that their values may come from."""
        sources: dict[int, set[int]] = {}
        for fluent, _, amount in self._all():
            if amount and amount.weights:
                sources.setdefault(fluent, set()).update(q for q, _ in amount.weights)
        found = set(read)
        waiting = list(found)
        while waiting:
            new = sources.get(quantity := waiting.pop(), set())
            if isinstance(product := self.quantities.all[quantity], Product):
                new = {q for q, _ in product.left.weights + product.right.weights}
            waiting += new - found
            found |= new
        return found

    def _constant_costs(self, metric: Linear, steps: int) -> list[Number] | None:
        """What each operator adds to the metric, if that is fixed and never less than 0."""
        weights = dict(metric.weights)
        if any(isinstance(self.quantities.all[quantity], Product) for quantity in weights):
            return None
        costs: list[Number] = []
        for rule, group in enumerate(self.updates):
            cost: Number = 0
            for fluent, kind, amount in group:
                if weights.get(fluent):
                    if kind != ADD or not amount or amount.weights or rule >= steps:
                        return None
                    cost += weights[fluent] * amount.constant
            if cost < 0:
                return None
            costs.append(cost)
        return costs[:steps]

    def _price(self, metric: Linear, read: set[int]) -> set[int]:
        """Set `metric` and `prices`, and return the quantities to keep.

        A fluent that is only added to, and that only the metric reads, stays out of the state.
        """
        weights = dict(metric.weights)
        read |= {q for q in weights if isinstance(self.quantities.all[q], Product)}
        for fluent, kind, amount in self._all():
            if fluent in weights and kind != ADD:
                read.add(fluent)
            elif fluent in weights and amount:
                read.update(quantity for quantity, _ in amount.weights)
        kept = self._closed(read)
        self.metric = Linear(0, tuple([(q, weight) for q, weight in metric.weights if q in kept]))
        self.prices = [
            summed(
                amount.times(weights[fluent])
                for fluent, _, amount in group
                if amount and fluent in weights and fluent not in kept
            )
            for group in self.updates
        ]
        return kept

    def _find_helps(self) -> None:
        tests, readers = self.comparisons.tests, dict[int, list[int]]()
        for literal, test in tests.items():
            for fluent in self.quantities.read_by(test.linear):
                readers.setdefault(fluent, []).append(literal)

        @cache
        def gains(updates: Updates) -> Gains:
            touched = sorted({c for update in updates for c in readers.get(update.fluent, ())})
            self._expander.spend(len(touched))
            found = {literal: self._gain(tests[literal], updates) for literal in touched}
            return {literal: gain for literal, gain in found.items() if gain is None or gain > 0}

        self.helps = list(map(gains, self.updates))
        self._expander.spend(sum(map(len, self.helps)) >> 2)

    def _gain(self, test: SignTest, updates: Sequence[Update]) -> Number | None:
        """How much the updates raise the test's sum. 0 or less only if they cannot help it.

        Where several rules fire in one step and the sum rises, it does so by at least one of them.
        """
        weights = dict(test.linear.weights)
        if any(isinstance(self.quantities.all[quantity], Product) for quantity in weights):
            return None
        gain: Number = 0
        for fluent, kind, amount in updates:
            if fluent not in weights:
                continue
            if amount and not amount.weights and kind == ADD:
                gain += weights[fluent] * amount.constant
            elif amount and not amount.weights and kind == SET and len(weights) == 1:
                return None if test.holds({fluent: amount.constant}) else 0
            else:
                return None
        return gain


def _conflict(kinds: dict[int, int], fluent: int, kind: int) -> bool:
    """Note an update in `kinds`. In one step, only additions or only scalings go together."""
    if fluent not in kinds:
        kinds[fluent] = kind
        return False
    return kind == SET or kinds[fluent] != kind
