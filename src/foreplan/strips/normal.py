"""Formulas made ready for grounding, and plain rules that cover whatever they can reach."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from foreplan.domain.rules import (
    ANY,
    Action,
    Axiom,
    Comparison,
    Condition,
    Formula,
    Literal,
    Type,
    Variables,
)
from foreplan.domain.terms import Atom, is_variable, variables_of


@dataclass(frozen=True, eq=False)
class Junction:
    some: bool
    """Whether one part is enough, or all must hold."""
    parts: tuple["Node", ...]

    @cached_property
    def free(self) -> tuple[str, ...]:
        return _variables(self.parts)


@dataclass(frozen=True, eq=False)
class Quantified:
    some: bool
    variable: str
    kind: Type
    body: "Node"

    @cached_property
    def free(self) -> tuple[str, ...]:
        return tuple(name for name in _variables([self.body]) if name != self.variable)


@dataclass(frozen=True, eq=False)
class Inequality:
    comparison: Comparison
    """Its relation is not `=`."""

    @cached_property
    def free(self) -> tuple[str, ...]:
        return tuple(variables_of(self.comparison.fluents))


Node = Literal | Inequality | Junction | Quantified

_OPPOSITE = {"<": ">=", "<=": ">", ">=": "<", ">": "<="}


def normal(condition: Condition, wanted: bool = True) -> Node:
    """With negation on atoms alone, and each quantifier around as little as it can be."""
    if isinstance(condition, Literal):
        return Literal(condition.atom, condition.holds == wanted)
    if isinstance(condition, Comparison):
        relations = ["<=", ">="] if condition.relation == "=" else [condition.relation]
        sides = [condition._replace(relation=r if wanted else _OPPOSITE[r]) for r in relations]
        return _joined(not wanted, map(Inequality, sides))
    some = condition.is_choice == wanted
    node = _joined(some, [normal(part, sign == wanted) for part, sign in condition.signed])
    for variable, kind in reversed(condition.variables):
        node = _quantified(some, variable, kind, node)
    return node


def parts_of(node: Node, some: bool) -> tuple[Node, ...]:
    """The node as a list of alternatives if `some`, else as a list of requirements."""
    return node.parts if isinstance(node, Junction) and node.some == some else (node,)


def _joined(some: bool, nodes: Iterable[Node]) -> Node:
    parts = tuple(part for node in nodes for part in parts_of(node, some))
    return parts[0] if len(parts) == 1 else Junction(some, parts)


def _quantified(some: bool, variable: str, kind: Type, body: Node) -> Node:
    """Narrow scopes turn a product over all variables into a sum over each."""
    if isinstance(body, Junction) and body.some == some:
        return _joined(some, [_quantified(some, variable, kind, part) for part in body.parts])
    parts = parts_of(body, not some)
    inside = [part for part in parts if variable in _variables([part])]
    outside = [part for part in parts if variable not in _variables([part])]
    # With nothing inside, the quantifier still asks whether the type has an object.
    scoped = Quantified(some, variable, kind, _joined(not some, inside))
    return _joined(not some, [*outside, scoped])


def _variables(nodes: Iterable[Node]) -> tuple[str, ...]:
    terms = (node.atom[1:] if isinstance(node, Literal) else node.free for node in nodes)
    return tuple({term: None for some in terms for term in some if is_variable(term)})


class Relaxation:
    """STRIPS rules whose calls include every call and conditional effect that can happen.

    Each choice in a condition gets a predicate of its own, so that the joins stay sparse with no
    disjunctive normal form (after Helmert, 2009).
    """

    def __init__(self) -> None:
        self.rules: list[Action] = []
        self.invented: set[str] = set()
        """The predicates that are not the domain's."""

    def add(self, action: Action) -> list[Action]:
        """The rule for the action's calls, then one for each of its conditional effects."""
        name, parameters = action.name, action.parameters
        called = self._invent(name for name, _ in parameters)
        needs = self._conditions((*action.precondition, *action.formulas), name)
        rules = [self._rule(name, parameters, needs, (*action.effect, called))]
        for variables, condition, changes, _ in action.conditional:
            needs = [called, *self._conditions(condition, name)]
            rules.append(self._rule(name, parameters + variables, needs, changes))
        return rules

    def add_axiom(self, axiom: Axiom) -> Action:
        name, parameters, body = axiom
        head = Literal((name, *dict(parameters)))
        return self._rule(name, parameters, self._conditions((body,), name), (head,))

    def _conditions(self, conditions: tuple[Condition, ...], name: str) -> list[Literal]:
        parts = parts_of(normal(Formula("and", conditions)), False)
        denied = [part for part in parts if isinstance(part, Literal) and not part.holds]
        return [need for part in parts for need in self._needs(part, name)] + denied

    def _needs(self, node: Node, name: str) -> list[Literal]:
        """Facts that are within reach wherever the node holds."""
        if isinstance(node, Literal):
            return [node] if node.holds else []
        if isinstance(node, Inequality):
            return []
        if isinstance(node, Quantified):
            ways = [self._needs(node.body, name)] if node.some else []
        else:
            ways = [self._needs(part, name) for part in node.parts]
            if not node.some:
                return [need for way in ways for need in way]
        bound = [set(_variables(way)) for way in ways]
        shared = [one for one in node.free if ways and all(one in names for names in bound)]
        if not shared:
            return []
        head = self._invent(shared)
        for way in ways:
            self._rule(name, tuple((one, ANY) for one in _variables(way)), way, (head,))
        return [head]

    def _invent(self, variables: Iterable[str]) -> Literal:
        atom: Atom = (f"({len(self.invented)})", *variables)
        self.invented.add(atom[0])
        return Literal(atom)

    def _rule(
        self, name: str, variables: Variables, needs: Sequence[Literal], effect: tuple[Literal, ...]
    ) -> Action:
        self.rules.append(Action(name, variables, tuple(needs), effect, ()))
        return self.rules[-1]
