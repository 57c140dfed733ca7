"""Declared rules with numeric fluents or derived facts, as a world model."""

from collections.abc import Callable, Mapping

from foreplan.core.deadline import OutOfBudget
from foreplan.core.world import NoState, Prediction
from foreplan.domain.rules import MAX_BITS, Number, bits_of
from foreplan.domain.terms import Atom
from foreplan.strips.ground import GroundTask
from foreplan.strips.linear import Product
from foreplan.worlds.rules import RulesWorld, literals_in, masks

_Values = dict[int, Number | None]


class ComputedWorld(RulesWorld):
    """Above the bits of its facts, a state has the number of its values in a list of all so far."""

    def __init__(self, task: GroundTask) -> None:
        super().__init__(task)
        self._derived, _ = masks(task.axioms.bodies if task.axioms else ())
        self._values: list[_Values] = [task.numbers.start if task.numbers else {}]
        self._places = {tuple(self._values[0].values()): 0}
        quantities = task.numbers.quantities.all if task.numbers else []
        self.fluents: dict[Atom, int] = {
            fluent: quantity
            for quantity in self._values[0]
            if not isinstance(fluent := quantities[quantity], Product)
        }
        """The numeric fluents that states hold, each with its quantity's number."""

    def actions(self, state: int) -> list[int]:
        actions = super().actions(state)
        if not self.task.numbers or not self.task.numbers.doubtful:
            return actions
        return [action for action in actions if self._after(state, action) is not None]

    def predict(self, state: int, action: int) -> Prediction | NoState:
        if not self._meets(state, *self._pre(action)) or self._after(state, action) is None:
            return NoState.ILLEGAL
        return Prediction(self.step(state, action))

    def step(self, state: int, action: int) -> int:
        values = self._after(state, action)
        assert values is not None
        return self._state(super().step(state, action), values)

    def key(self, state: int) -> bytes:
        return state.to_bytes((state.bit_length() + 7) // 8)

    def values(self, state: int) -> _Values:
        return self._values[state >> len(self.task.facts)]

    def numbers(self, state: int) -> dict[Atom, Number]:
        values = self.values(state)
        return {f: value for f, at in self.fluents.items() if (value := values[at]) is not None}

    def edited(self, state: int, numbers: Mapping[Atom, Number]) -> int:
        """With these values, and with the derived facts that then follow from its others."""
        values = self.values(state) | {self.fluents[fluent]: numbers[fluent] for fluent in numbers}
        return self._state(
            state, self.task.numbers.with_products(values) if self.task.numbers else values
        )

    def _after(self, state: int, action: int) -> _Values | None:
        if not (numbers := self.task.numbers):
            return {}
        holds, effects = self._judge(state), numbers.effects.get(action, {})
        fired = [rule for when, rule in effects.items() if all(map(holds, when))]
        return numbers.after(self.values(state), [action, *fired])

    def _state(self, facts: int, values: _Values) -> int:
        task, facts = self.task, self.bits(facts) & ~self._derived
        if task.axioms:
            compared = task.numbers.holding(values) if task.numbers else []
            facts |= masks(task.axioms.derive([*literals_in(facts), *compared]))[0]
        place = self._places.setdefault(tuple(values.values()), len(self._values))
        if place == len(self._values):
            self._values.append(values)
            if any(value and bits_of(value) > MAX_BITS for value in values.values()):
                raise OutOfBudget(f"a number grew past the limit of {MAX_BITS:,} bits")
        return facts | place << len(task.facts)

    def _comparisons(self, state: int) -> Callable[[int], bool | None]:
        if not self.task.numbers:
            return super()._comparisons(state)
        tests, values = self.task.numbers.comparisons.tests, self.values(state)
        return lambda literal: tests[literal].holds(values) if literal in tests else None
