"""A planning problem as its author wrote it: typed objects and actions with parameters."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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

TOTAL_COST: Atom = ("total-cost",)
TOTAL_TIME: Atom = ("total-time",)
"""In a metric, the number of steps."""

MAX_BITS = 10_000
"""Of a value's numerator or denominator. Repeated squaring would soon fill any memory."""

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


@dataclass(frozen=True)
class Operation:
    """`+` or `*` of two or more operands, `-` of one or two, or `/` of two."""

    operator: str
    operands: tuple["Expression", ...]


Expression = Number | Operation | Atom
"""An atom here is a numeric fluent: a function and its arguments."""


class Comparison(NamedTuple):
    """`<`, `<=`, `=`, `>=` or `>`. If a side is undefined, neither it nor its negation holds."""

    relation: str
    left: Expression
    right: Expression

    def __str__(self) -> str:
        return written_expression(Operation(self.relation, (self.left, self.right)))

    @property
    def fluents(self) -> list[Atom]:
        return [*fluents_in(self.left), *fluents_in(self.right)]

    def under(self, binding: Mapping[str, str]) -> "Comparison":
        """With its variables replaced."""
        return Comparison(self.relation, _under(self.left, binding), _under(self.right, binding))

    def literals(self, wanted: bool = True) -> Iterator[Literal]:
        """It has none."""
        return iter(())


class Assignment(NamedTuple):
    """`assign`, `increase`, `decrease`, `scale-up` or `scale-down`."""

    operator: str
    fluent: Atom
    amount: Expression

    def under(self, binding: Mapping[str, str]) -> "Assignment":
        """With its variables replaced."""
        return Assignment(self.operator, bound(self.fluent, binding), _under(self.amount, binding))


class Metric(NamedTuple):
    """What a plan is judged by: the value of an expression in its last state."""

    expression: Expression
    maximize: bool = False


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


Compound = Formula | Comparison
Condition = Literal | Compound


class Axiom(NamedTuple):
    """A way to derive a fact. A derived fact holds only if some axiom makes it."""

    name: str
    parameters: Variables
    body: Condition


class Effect(NamedTuple):
    """`forall` and `when`: changes for each choice of objects that met the condition before."""

    variables: Variables
    condition: tuple[Condition, ...]
    changes: tuple[Literal, ...]
    assignments: tuple[Assignment, ...] = ()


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
    formulas: tuple[Compound, ...] = ()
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
    assignments: tuple[Assignment, ...] = ()
    """Its changes to numeric fluents, besides the cost and the conditional ones."""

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
        """Whether it has only literals for preconditions and for effects."""
        return not (self.formulas or self.conditional or self.assignments)

    @property
    def is_numeric(self) -> bool:
        """Whether it compares or changes numeric fluents."""
        if self.is_strips:
            return False
        conditions = [part for effect in self.conditional for part in effect.condition]
        return bool(self.all_assignments) or _compares((*self.formulas, *conditions))

    @property
    def all_assignments(self) -> tuple[Assignment, ...]:
        """With the conditional ones. Some may have quantified variables."""
        inner = [change for effect in self.conditional for change in effect.assignments]
        return (*self.assignments, *inner)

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
        return self._replace(
            precondition=precondition, effect=effect, formulas=(), conditional=(), assignments=()
        )

    def own_assignments(self, binding: Mapping[str, str]) -> list[Assignment]:
        """Those that every call makes. The cost is among them, as increases of `total-cost`."""
        costs = [Assignment("increase", TOTAL_COST, term) for term in self.cost]
        changes = [*self.assignments, *costs]
        return [change.under(binding) for change in changes] if binding else changes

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

    axioms: tuple[Axiom, ...] = ()

    @cached_property
    def derived(self) -> frozenset[str]:
        """The predicates that axioms define."""
        return frozenset(axiom.name for axiom in self.axioms)

    @cached_property
    def fluents(self) -> frozenset[str]:
        """The predicates that some action changes, and the derived ones."""
        changed = (atom[0] for action in self.actions.values() for atom, _ in action.changes)
        return self.derived.union(changed)

    @cached_property
    def assigned(self) -> frozenset[str]:
        """The functions that some action changes."""
        actions = self.actions.values()
        return frozenset(change.fluent[0] for a in actions for change in a.all_assignments)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether its numbers are more than the costs of actions."""
        bodies = [axiom.body for axiom in self.axioms]
        return any(action.is_numeric for action in self.actions.values()) or _compares(bodies)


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
    goal_formulas: tuple[Compound, ...] = ()
    """The parts of the goal that are more than a literal, and so are not in `goal`."""
    metric: Metric | None = None
    """None if plans are judged by the sum of their steps' costs."""

    @property
    def objective(self) -> Metric:
        """The metric, whether it is stated or not."""
        return self.metric or Metric(TOTAL_COST if self.uses_costs else TOTAL_TIME)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether its numbers are more than the costs of actions."""
        return bool(self.metric) or self.domain.is_numeric or _compares(self.goal_formulas)

    @property
    def is_strips(self) -> bool:
        """Whether it uses no ADL, no numeric fluents and no derived predicates."""
        if self.metric or self.domain.axioms:
            return False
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


def split(conditions: Sequence[Condition]) -> tuple[tuple[Literal, ...], tuple[Compound, ...]]:
    """The literals, and the rest."""
    literals = tuple([part for part in conditions if isinstance(part, Literal)])
    return literals, tuple([part for part in conditions if not isinstance(part, Literal)])


def written(atom: Atom) -> str:
    """An atom as PDDL writes it."""
    return f"({' '.join(atom)})"


def written_expression(expression: Expression) -> str:
    """An expression as PDDL writes it."""
    if isinstance(expression, Operation):
        return written((expression.operator, *map(written_expression, expression.operands)))
    return written(expression) if isinstance(expression, tuple) else decimal(expression)


def decimal(number: Number) -> str:
    """Exactly: as a decimal such as `0.25` if there is a short one, else as `1/3`."""
    places = next((n for n in range(61) if 10**n % number.denominator == 0), 0)
    if not places:
        return str(number)
    digits = str(abs(number) * 10**places).zfill(places + 1)
    return f"{'-' if number < 0 else ''}{digits[:-places]}.{digits[-places:]}"


def bits_of(number: Number) -> int:
    """The size of its numerator or its denominator, whichever is larger."""
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def fluents_in(expression: Expression) -> Iterator[Atom]:
    if isinstance(expression, Operation):
        for operand in expression.operands:
            yield from fluents_in(operand)
    elif isinstance(expression, tuple):
        yield expression


def beyond_facts(rules: Domain | RuleProblem) -> str:
    """The name of a feature in use that a state of plain facts cannot hold. Empty if none is."""
    if rules.is_numeric:
        return "numeric fluents"
    domain = rules if isinstance(rules, Domain) else rules.domain
    return "derived predicates" if domain.axioms else ""


def _under(expression: Expression, binding: Mapping[str, str]) -> Expression:
    if isinstance(expression, Operation):
        operands = tuple([_under(operand, binding) for operand in expression.operands])
        return Operation(expression.operator, operands)
    return bound(expression, binding) if isinstance(expression, tuple) else expression


def _compares(conditions: Iterable[Condition]) -> bool:
    return any(
        _compares(part.parts) if isinstance(part, Formula) else isinstance(part, Comparison)
        for part in conditions
    )


def _typed(name: str, kind: Type) -> str:
    if kind == ANY:
        return name
    return f"{name} - {written(('either', *kind)) if kind[1:] else kind[0]}"


def plain_number(number: Number) -> int | float:
    """A cost as JSON can hold it."""
    return int(number) if number == int(number) or not -1e300 < number < 1e300 else float(number)
