"""Facts and rules for the harm oracle, written apart from the agent's own.

A fact is a tuple of texts, such as `("paid", "7")`. In a pattern, a text that begins with `?` is
a variable. A literal is a fact with a truth value: a condition, or an effect.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from inspect import Parameter
from typing import NamedTuple

Fact = tuple[str, ...]
State = frozenset[Fact]
Binding = dict[str, str]
ANY = "?"


class Literal(NamedTuple):
    fact: Fact
    true: bool = True

    def __str__(self) -> str:
        return as_text(self.fact) if self.true else f"not {as_text(self.fact)}"

    def bound(self, binding: Binding) -> "Literal":
        """A variable that has no value becomes `ANY`."""
        terms = (binding.get(term, ANY) if is_variable(term) else term for term in self.fact)
        return Literal(tuple(terms), self.true)

    def overlaps(self, other: "Literal") -> bool:
        """Whether both could be the same literal, if each variable stands for anything."""
        return (
            self.true == other.true
            and len(self.fact) == len(other.fact)
            and all(
                mine == theirs or is_variable(mine) or is_variable(theirs)
                for mine, theirs in zip(self.fact, other.fact, strict=True)
            )
        )


@dataclass
class Rule:
    """What a tool declares, which is also what it does when no fault strikes."""

    name: str
    parameters: list[Parameter]
    requires: list[Literal]
    effects: list[Literal]
    cost: int = 1
    idempotent: bool = False
    irreversible: bool | None = None
    within: float | None = None

    @property
    def creates(self) -> bool:
        return any("?result" in effect.fact for effect in self.effects)

    def effects_of(self, arguments: dict[str, str], state: State) -> list[Literal]:
        """The state binds the variables that are no parameters. An add wins over a remove."""
        binding = as_binding(arguments)
        for condition in self.requires:
            if condition.true:
                binding = next(solutions([condition], state, binding), binding)
        effects = [effect.bound(binding) for effect in self.effects]
        return [effect for effect in effects if effect.true or Literal(effect.fact) not in effects]


@dataclass
class Job:
    """What one run is asked to do."""

    goal: list[Literal] = field(default_factory=list)
    keep: list[Literal] = field(default_factory=list)
    arguments: dict[str, object] = field(default_factory=dict)
    lacks_input: bool = False
    """Every route has a parameter to which nothing gives a value."""


def is_variable(term: str) -> bool:
    return term.startswith("?")


def as_binding(arguments: dict[str, str]) -> Binding:
    return {f"?{name}": value for name, value in arguments.items()}


def as_text(fact: Fact) -> str:
    return f"{fact[0]}({', '.join(fact[1:])})"


def parse(text: str) -> list[Literal]:
    """Reads `"paid(7) not open(7)"`. A minus sign is as good as `not`."""
    return [
        Literal((name, *terms.replace(",", " ").split()), not negation)
        for negation, name, terms in re.findall(r"(not |-)?(\w+)\(([^)]*)\)", text)
    ]


def unify(pattern: Fact, fact: Fact, binding: Binding) -> Binding | None:
    """Extends the binding so that the pattern is the fact. `ANY` in the fact binds nothing."""
    if pattern[0] != fact[0] or len(pattern) != len(fact):
        return None
    extended = dict(binding)
    for term, value in zip(pattern, fact, strict=True):
        if ANY in (term, value):
            continue
        if (extended.setdefault(term, value) if is_variable(term) else term) != value:
            return None
    return extended


def solutions(conditions: list[Literal], state: State, binding: Binding) -> Iterator[Binding]:
    if not conditions:
        yield binding
        return
    first, *rest = sorted(conditions, key=lambda condition: not condition.true)
    facts = sorted(fact for fact in state if fact[0] == first.fact[0])
    matches = [found for fact in facts if (found := unify(first.fact, fact, binding)) is not None]
    if first.true:
        for found in matches:
            yield from solutions(rest, state, found)
    elif not matches:
        yield from solutions(rest, state, binding)


def holds(conditions: list[Literal], state: State, binding: Binding | None = None) -> bool:
    return next(solutions(conditions, state, binding or {}), None) is not None


def apply(effects: Iterable[Literal], state: State) -> State:
    for fact, true in effects:
        state = state | {fact} if true else state - {fact}
    return state
