"""A planning problem as its author wrote it: typed objects and actions with parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from foreplan.domain.terms import Atom, bound

Number = int | Fraction
Type = tuple[str, ...]
"""The alternatives of `(either ...)`; a plain type has one."""

ANY: Type = ("object",)
Variables = tuple[tuple[str, Type], ...]

LEARNED = "learned"
"""The name of a domain that was learned with no names to go by. Any problem may use it."""


class Literal(NamedTuple):
    """An atom, or its absence. The predicate `=` compares its two arguments."""

    atom: Atom
    holds: bool = True

    def __str__(self) -> str:
        return written(self.atom) if self.holds else f"(not {written(self.atom)})"

    def under(self, binding: Mapping[str, str]) -> "Literal":
        """With its variables replaced."""
        return Literal(bound(self.atom, binding), self.holds)

    def literals(self, wanted: bool = True) -> Iterator["Literal"]:
        """Itself, or if not `wanted` its opposite: see `Formula.literals`."""
        yield Literal(self.atom, self.holds == wanted)


class Formula(NamedTuple):
    """`and`, `or`, `not` or `imply` of its parts, or `exists` or `forall` of its one part."""

    connective: str
    parts: tuple["Condition", ...]
    variables: Variables = ()

    def __str__(self) -> str:
        typed = tuple(_typed(*variable) for variable in self.variables)
        declared = [written(typed)] if typed else []
        return written((self.connective, *declared, *map(str, self.parts)))

    @property
    def is_choice(self) -> bool:
        """Whether one signed part, or one object, is enough."""
        return self.connective in ("or", "imply", "exists")

    @property
    def signed(self) -> list[tuple["Condition", bool]]:
        """Each part, and whether it helps the whole by holding or by failing."""
        denied = self.connective in ("not", "imply")
        return [(part, bool(at or not denied)) for at, part in enumerate(self.parts)]

    def under(self, binding: Mapping[str, str]) -> "Formula":
        """With its free variables replaced."""
        free = {name: binding[name] for name in binding.keys() - dict(self.variables).keys()}
        return self._replace(parts=tuple([part.under(free) for part in self.parts]))

    def literals(self, wanted: bool = True) -> Iterator[Literal]:
        """Every literal inside, as it would have to be to help."""
        for part, sign in self.signed:
            yield from part.literals(sign == wanted)


Condition = Literal | Formula


class Effect(NamedTuple):
    """`forall` and `when`: changes for each choice of objects that met the condition before."""

    variables: Variables
    condition: tuple[Condition, ...]
    changes: tuple[Literal, ...]


class Action(NamedTuple):
    """A rule. If it both adds and deletes a fact, the add wins.

    `precondition` and `effect` are the whole rule only if it `is_strips`.
    """

    name: str
    parameters: Variables
    precondition: tuple[Literal, ...]
    effect: tuple[Literal, ...]
    cost: tuple[Number | Atom, ...]
    """Terms to sum: numbers, and functions whose values the problem gives."""
    description: str = ""
    has_rules: bool = True
    """If not, nobody has said what it needs and does."""
    formulas: tuple[Formula, ...] = ()
    """The preconditions that are more than a literal."""
    conditional: tuple[Effect, ...] = ()
    derived: int = 0
    """How many of the last parameters the tool is not given: a precondition or its result is."""
    results: tuple[str, ...] = ()
    """The parameters that stand for what the tool returns. They come last."""
    idempotent: bool = False
    """Whether two calls are as good as one."""
    irreversible: bool | None = None
    """None if nobody has said."""

    @property
    def arity(self) -> int:
        """How many arguments the tool takes."""
        return len(self.parameters) - self.derived

    @property
    def literals(self) -> tuple[Literal, ...]:
        """Its plain preconditions and effects."""
        return self.precondition + self.effect

    @property
    def is_strips(self) -> bool:
        """Whether it has only literals for preconditions, and no conditional effect."""
        return not self.formulas and not self.conditional

    @property
    def tested(self) -> tuple[Literal, ...]:
        """Every literal of every condition. Some may have quantified variables."""
        inner = [*self.formulas, *[part for one in self.conditional for part in one.condition]]
        return (*self.precondition, *[literal for part in inner for literal in part.literals()])

    @property
    def changes(self) -> tuple[Literal, ...]:
        """Every literal that it may bring about. Some may have quantified variables."""
        if not self.conditional:
            return self.effect
        return (*self.effect, *[change for one in self.conditional for change in one.changes])

    def restated(self, precondition: tuple[Literal, ...], effect: tuple[Literal, ...]) -> "Action":
        """The same tool with another rule."""
        return self._replace(precondition=precondition, effect=effect, formulas=(), conditional=())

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
        return frozenset(atom[0] for action in self.actions.values() for atom, _ in action.changes)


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
    goal_formulas: tuple[Formula, ...] = ()
    """The parts of the goal that are more than a literal, and so are not in `goal`."""

    @property
    def is_strips(self) -> bool:
        """Whether neither the goal nor any action uses ADL."""
        return not self.goal_formulas and all(one.is_strips for one in self.domain.actions.values())

    @property
    def wanted(self) -> tuple[Literal, ...]:
        """Every literal of the goal. Some may have quantified variables."""
        return (*self.goal, *[literal for one in self.goal_formulas for literal in one.literals()])

    def members(self, kind: Type) -> list[str]:
        """The objects of a type, in the order of their declaration."""
        return [name for name, types in self.objects.items() if not types.isdisjoint(kind)]

    def __repr__(self) -> str:
        actions, objects = len(self.domain.actions), len(self.objects)
        return f"<RuleProblem {self.name!r}: {actions} actions, {objects} objects>"


def written(atom: Atom) -> str:
    """An atom as PDDL writes it."""
    return f"({' '.join(atom)})"


def _typed(name: str, kind: Type) -> str:
    if kind == ANY:
        return name
    return f"{name} - {written(('either', *kind)) if kind[1:] else kind[0]}"


def plain_number(number: Number) -> int | float:
    """A cost as JSON can hold it."""
    return int(number) if number == int(number) else float(number)
