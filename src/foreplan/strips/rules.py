"""A planning problem as its author wrote it: typed objects and actions with parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

Atom = tuple[str, ...]
"""A name and its arguments: a fact `("on", "a", "b")`, or a step `("stack", "a", "b")`."""

Number = int | Fraction
Type = tuple[str, ...]
"""The alternatives of `(either ...)`; a plain type has one."""

ANY: Type = ("object",)

LEARNED = "learned"
"""The name of a domain that was learned with no names to go by. Any problem may use it."""


class Literal(NamedTuple):
    """An atom, or its absence. The predicate `=` compares its two arguments."""

    atom: Atom
    holds: bool = True

    def __str__(self) -> str:
        return written(self.atom) if self.holds else f"(not {written(self.atom)})"


class Action(NamedTuple):
    """A rule. If it both adds and deletes a fact, the add wins."""

    name: str
    parameters: tuple[tuple[str, Type], ...]
    precondition: tuple[Literal, ...]
    effect: tuple[Literal, ...]
    cost: tuple[Number | Atom, ...]
    """Terms to sum: numbers, and functions whose values the problem gives."""
    description: str = ""
    has_rules: bool = True
    """If not, nobody has said what it needs and does."""

    def binding(self, arguments: tuple[str, ...]) -> dict[str, str]:
        """Each parameter's value in a call."""
        return {name: value for (name, _), value in zip(self.parameters, arguments, strict=True)}


@dataclass(frozen=True)
class Domain:
    """What all problems of one kind share."""

    name: str
    actions: Mapping[str, Action]
    predicates: Mapping[str, tuple[Type, ...]] = field(default_factory=dict)
    functions: Mapping[str, tuple[Type, ...]] = field(default_factory=dict)
    types: Mapping[str, frozenset[str]] = field(default_factory=lambda: {"object": frozenset(ANY)})
    """Each type with all the types that it belongs to, itself included."""
    constants: Mapping[str, frozenset[str]] = field(default_factory=dict)

    mentioned: Mapping[str, tuple[Type, ...]] = field(default_factory=dict)
    """Predicates that a tool task names for a model to choose among. Others may exist."""

    verbatim: bool = False
    """Whether each fact and step is one name, whatever spaces and brackets it holds."""

    @cached_property
    def fluents(self) -> frozenset[str]:
        """The predicates that some action changes."""
        return frozenset(atom[0] for action in self.actions.values() for atom, _ in action.effect)


@dataclass(frozen=True, repr=False)
class RuleProblem:
    """A problem with declared rules, from PDDL or a tool task."""

    name: str
    domain: Domain
    init: tuple[Atom, ...]
    goal: tuple[Literal, ...]
    objects: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Each object and constant with all the types that it belongs to."""
    values: Mapping[Atom, Number] = field(default_factory=dict)
    uses_costs: bool = True
    """If not, every step costs 1, as in a PDDL problem with no `:metric`."""
    source: str = "problem"
    """The file's name, for messages."""
    predicted: bool = False
    """Whether the rules are learned, so that they verify no plan and prove nothing."""

    def members(self, kind: Type) -> list[str]:
        """The objects of a type, in the order of their declaration."""
        return [name for name, types in self.objects.items() if not types.isdisjoint(kind)]

    def __repr__(self) -> str:
        actions, objects = len(self.domain.actions), len(self.objects)
        return f"<RuleProblem {self.name!r}: {actions} actions, {objects} objects>"


def written(atom: Atom) -> str:
    """An atom as PDDL writes it."""
    return f"({' '.join(atom)})"


def bound(atom: Atom, binding: Mapping[str, str]) -> Atom:
    """The atom with its variables replaced."""
    return (atom[0], *[binding.get(term, term) for term in atom[1:]])


def plain_number(number: Number) -> int | float:
    """A cost as JSON can hold it."""
    return int(number) if number == int(number) else float(number)
