"""A problem with numeric fluents or derived facts, put into words."""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property

from foreplan.domain.expressions import read_number
from foreplan.domain.rules import Number, decimal
from foreplan.domain.terms import Atom
from foreplan.tasks.planning.facts import FALSE, NOTHING, TRUE, FactWording
from foreplan.tasks.planning.wording import plain
from foreplan.worlds.computed import ComputedWorld


class QuantityWording(FactWording):
    """A value reads as a fact, `fuel van = 3`, which a step makes false when it changes it."""

    world: ComputedWorld

    def __init__(self, world: ComputedWorld) -> None:
        super().__init__(world)
        problem = self.task.problem
        for name, parameters, body in problem.domain.axioms:
            self.rules += (
                f"\n{self.fact((name, *dict(parameters)))} holds if {self.condition(body)}."
            )
        assigned = problem.domain.assigned
        if fixed := {f: value for f, value in problem.values.items() if f[0] not in assigned}:
            self.rules += f"\nThese never change: {self._listed(0, fixed)}."

    def state(self, state: int) -> str:
        return self._listed(state, self.world.numbers(state))

    def change(self, before: int, after: int) -> str:
        return f"{FALSE} {self._only_in(before, after)}. {TRUE} {self._only_in(after, before)}."

    def read_outcome(self, state: int, reply: str) -> int | None:
        """The model gives facts and values. Derived facts follow from those, whatever it says."""
        parts = re.split(TRUE, reply, flags=re.IGNORECASE)
        if len(parts) != 2:
            return None
        gone, made = self._read(parts[0]), self._read(parts[1])
        if gone is None or made is None:
            return None
        return self.world.edited(state & ~gone[0] | made[0], made[1])

    def _read(self, text: str) -> tuple[int, dict[Atom, Number]] | None:
        phrases, numbers = [NOTHING], dict[Atom, Number]()
        for phrase in text.strip().removesuffix(".").split(";"):
            name, _, digits = phrase.rpartition("=")
            if (fluent := self._fluents.get(plain(name))) is None:
                phrases.append(phrase)
                continue
            above, _, below = digits.strip().partition("/")
            numerator, denominator = read_number(above), read_number(below or "1")
            if numerator is None or not denominator:
                return None
            if fluent in self.world.fluents:
                numbers[fluent] = Fraction(numerator) / denominator
        facts = self.read_facts(";".join(phrases))
        return None if facts is None else (facts, numbers)

    @cached_property
    def _fluents(self) -> dict[str, Atom]:
        return {plain(self.call(f)): f for f in (*self.task.problem.values, *self.world.fluents)}

    def _only_in(self, state: int, other: int) -> str:
        mine, theirs = self.world.numbers(state), self.world.numbers(other)
        return self._listed(state & ~other, {f: v for f, v in mine.items() if theirs.get(f) != v})

    def _listed(self, facts: int, numbers: Mapping[Atom, Number]) -> str:
        phrases = [f"{self.call(fluent)} = {decimal(value)}" for fluent, value in numbers.items()]
        if (said := super().state(self.world.bits(facts))) != NOTHING:
            phrases.insert(0, said)
        return "; ".join(phrases) or NOTHING
