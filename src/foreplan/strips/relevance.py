"""The calls that the goal can need, by the magic-set method.

The goal demands literals, and demands that fluents rise or fall. A call is relevant if it is within
reach and may meet a demand, and its conditions are then demanded in turn. Demands are facts of
invented predicates, so the joins of `strips.joins` work them out along with the facts within reach.

Take all other calls out of a plan. Each demanded literal still holds wherever it did, and each
demanded fluent is at least as far the wanted way. So what is left is a plan, and no worse by the
metric. For that, whatever decides a relevant call's effects is demanded both ways, and so stays
exactly as it was: the conditions of `when`, amounts, and the rules of a derived fact's absence.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import count
from typing import NamedTuple

from foreplan.core.deadline import Deadline
from foreplan.domain.rules import (
    ANY,
    TOTAL_TIME,
    Action,
    Assignment,
    Axiom,
    Condition,
    Effect,
    Expression,
    Formula,
    Literal,
    Operation,
    RuleProblem,
    Type,
    Variables,
)
from foreplan.domain.terms import Atom, is_variable
from foreplan.strips.joins import Reachable, Relation
from foreplan.strips.normal import Inequality, Junction, Node, Quantified, normal, parts_of
from foreplan.strips.signs import BOTH, DOWN, UP, SignAnalysis, Signs

_WORK_PER_RULE = 200

Want = str
"""Of a fact, `true` or `false`. Of a fluent, `up`, `down`, or just a `value`."""

_TRUTH = {True: "true", False: "false"}
_DIRECTION = {1: "up", -1: "down"}

Kinds = frozenset[str]
"""Fixed predicates of one argument, types among them, that an object must all have."""


class _Demand(NamedTuple):
    """An adorned predicate or function. Its relation has the objects in the bound places."""

    name: str
    want: Want
    places: tuple[Kinds | None, ...]
    """None for a bound place. In a free one, any object of these kinds is demanded."""


class _Context(NamedTuple):
    """The start of a rule's body: the cases in which the rest of a condition matters."""

    owner: str
    """The action or derived predicate, for messages."""
    kinds: Mapping[str, Kinds]
    """Of every variable in scope."""
    bound: tuple[str, ...] = ()
    needs: tuple[Literal, ...] = ()

    def is_free(self, term: str) -> bool:
        return term in self.kinds and term not in self.bound

    def binding(self, terms: Iterable[str]) -> "_Context":
        new = tuple(dict.fromkeys(filter(self.is_free, terms)))
        tests = [Literal((kind, name)) for name in new for kind in sorted(self.kinds[name])]
        return self._replace(bound=self.bound + new, needs=(*self.needs, *tests))

    def joined(self, literals: Sequence[Literal]) -> "_Context":
        more = self._replace(needs=(*self.needs, *literals))
        return more.binding(term for atom, _ in literals for term in atom[1:])


class _Supplier(NamedTuple):
    """An effect or an axiom's head that bears on a demand."""

    atom: Atom
    scope: Callable[[], _Context]
    follow: Callable[[_Context], None]
    """Adds the rules for the cases in which the atom is demanded."""


class Relevance:
    """Ready once `advance` returns True. Rules are made only for the demands that arise."""

    def __init__(self, problem: RuleProblem, deadline: Deadline) -> None:
        self._problem, self._reachable = problem, Reachable(problem, deadline)
        self._signs = SignAnalysis(problem)
        self._names = (f"({number})" for number in count())
        self._demands: dict[tuple[str, Want], dict[_Demand, str]] = {}
        self._deferred: dict[Atom, list[Callable[[], None]]] = {}
        """What to do once a fact is found; for a predicate alone, once any of its facts is."""
        self._called: dict[str, Atom] = {}
        self._inhabited, self._type = cache(self._is_inhabited), cache(self._type_predicate)
        self._given = cache(self._given_predicate)
        self._suppliers: dict[tuple[str, Want], list[_Supplier]] = {}
        self._added = set(problem.domain.derived)
        for action in problem.domain.actions.values():
            if action.has_rules:
                self._index_action(action)
        for axiom in problem.domain.axioms:
            self._index_axiom(axiom)
        start = _Context("the goal", {})
        self._demand(start, [(atom, _TRUTH[holds]) for atom, holds in problem.goal])
        for formula in problem.goal_formulas:
            self._walk(normal(formula), start, exact=False)
        if problem.is_numeric:
            expression, maximize = problem.objective
            self._demand(start, self._moved(expression, UP if maximize else DOWN))

    def advance(self, work: float) -> bool:
        """Go on until past this much work in all. True if the analysis is complete."""
        reachable = self._reachable
        while reachable.advance(work):
            if not (arisen := list(filter(self._has_arisen, self._deferred))):
                return True
            for atom in arisen:
                if reachable.work > work:
                    return False
                for add_rules in self._deferred.pop(atom):
                    add_rules()
        return False

    def calls(self, action: Action) -> Relation:
        """The arguments of the action's relevant calls."""
        called = self._called.get(action.name)
        return self.facts(called[0]) if called else Relation()

    def facts(self, predicate: str) -> Relation:
        """The arguments of its facts within reach, with all of those that are demanded."""
        return self._reachable.relation(predicate)

    def covers(self, need: Literal, action: Action | None) -> bool:
        """Whether every call that can meet the need is relevant. Its variables are the action's."""
        (name, *terms), holds = need
        kinds = self._scope(action).kinds if action else {}

        def includes(wide: Kinds, term: str) -> bool:
            return wide <= kinds.get(term, Kinds()) if is_variable(term) else self._has(wide, term)

        for demand, predicate in self._demands.get((name, _TRUTH[holds]), {}).items():
            pairs = list(zip(terms, demand.places, strict=True))
            row = tuple([term for term, place in pairs if place is None])
            free = all(includes(place, term) for term, place in pairs if place is not None)
            if free and row in self.facts(predicate).rows:
                return True
        return (name, _TRUTH[holds]) not in self._suppliers

    def _has_arisen(self, atom: Atom) -> bool:
        rows = self.facts(atom[0]).rows
        return atom[1:] in rows if atom[1:] else bool(rows)

    # What can meet each demand.

    def _index_action(self, action: Action) -> None:
        own: list[Assignment] = []
        if self._problem.is_numeric:
            own = [*action.own_assignments({}), Assignment("increase", TOTAL_TIME, 1)]
        for at, effect in enumerate(
            [Effect((), (), action.effect, tuple(own)), *action.conditional]
        ):
            scope = partial(self._scope, action, effect.variables)
            call = partial(self._call, action, effect.condition)
            for change in effect.changes:
                atom, holds = change
                self._supply(_Supplier(atom, scope, call), [_TRUTH[holds]])
                if holds:
                    self._added.add(atom[0])
                if at:
                    fire = partial(self._fire, action, effect, change)
                    self._supply(_Supplier(atom, scope, fire), _TRUTH.values())
            for assignment in effect.assignments:
                wants = [_DIRECTION[sign] for sign in self._signs.moves(assignment)]
                if assignment.operator == "assign":
                    wants.append("value")
                self._supply(_Supplier(assignment.fluent, scope, call), wants)

    def _index_axiom(self, axiom: Axiom) -> None:
        name, parameters, body = axiom
        head = (name, *dict(parameters))
        scope = partial(self._within, _Context(name, {}), parameters)

        def derive(exact: bool, context: _Context) -> None:
            self._emit(self._walk(normal(body), context, exact), [head])

        for holds, want in _TRUTH.items():
            self._supply(_Supplier(head, scope, partial(derive, not holds)), [want])

    def _supply(self, supplier: _Supplier, wants: Iterable[Want]) -> None:
        for want in wants:
            self._suppliers.setdefault((supplier.atom[0], want), []).append(supplier)

    def _meet(self, demand: _Demand, predicate: str) -> None:
        """Pass a demand's objects on to each effect that it can match."""
        for supplier in self._suppliers[demand.name, demand.want]:
            pairs = zip(supplier.atom[1:], demand.places, strict=True)
            demanded = (predicate, *[term for term, place in pairs if place is None])
            match = partial(self._match, demand, demanded, supplier)
            if any(map(is_variable, demanded)):
                match()
            else:
                self._deferred.setdefault(demanded, []).append(match)

    def _match(self, demand: _Demand, demanded: Atom, supplier: _Supplier) -> None:
        context = supplier.scope()
        kinds = dict(context.kinds)
        for term, place in zip(supplier.atom[1:], demand.places, strict=True):
            if place and term in kinds:
                kinds[term] |= place
                if not self._inhabited(kinds[term]):
                    return
            elif place and not self._has(place, term):
                return
        supplier.follow(context._replace(kinds=kinds).joined([Literal(demanded)]))

    # What a relevant call demands.

    def _call(self, action: Action, when: tuple[Condition, ...], context: _Context) -> None:
        conditions = Formula("and", (*action.precondition, *action.formulas, *when))
        self._emit(self._walk(normal(conditions), context, False), [self._called_atom(action)])

    def _called_atom(self, action: Action) -> Atom:
        if action.name not in self._called:
            called = self._called[action.name] = (next(self._names), *dict(action.parameters))
            self._deferred[called[:1]] = [partial(self._take, action)]
        return self._called[action.name]

    def _take(self, action: Action) -> None:
        """The facts that a relevant call adds, and what its assignments demand."""
        context = self._scope(action).joined([Literal(self._called_atom(action))])
        self._emit(context, [atom for atom, holds in action.effect if holds])
        if self._problem.is_numeric:
            self._assign(context, action.own_assignments({}))
        for variables, when, _, assignments in action.conditional:
            if assignments:
                inner = self._within(context, variables)
                self._assign(self._walk(normal(Formula("and", when)), inner, True), assignments)

    def _fire(self, action: Action, effect: Effect, change: Literal, context: _Context) -> None:
        """A conditional effect of a relevant call touches a demanded fact."""
        context = context.joined([Literal(self._called_atom(action))])
        context = self._walk(normal(Formula("and", effect.condition)), context, exact=True)
        if change.holds:
            self._emit(context, [change.atom])

    def _assign(self, context: _Context, assignments: Iterable[Assignment]) -> None:
        for operator, fluent, amount in assignments:
            self._demand(context, self._moved(amount, BOTH))
            if operator.startswith("scale"):
                self._demand(context, self._moved(fluent, BOTH))
            elif operator != "assign" and (fluent[0], "value") in self._suppliers:
                unset = Literal((self._given(fluent[0]), *fluent[1:]), False)
                self._demand(context.joined([unset]), [(fluent, "value")])

    def _moved(self, expression: Expression, wanted: Signs) -> list[tuple[Atom, Want]]:
        helpers = self._signs.helpers(expression, wanted)
        return [(fluent, _DIRECTION[sign]) for fluent, signs in helpers for sign in sorted(signs)]

    # What a condition demands.

    def _walk(self, node: Node, context: _Context, exact: bool) -> _Context:
        """Demand what helps the node, and if `exact` what harms it. Returns where it may hold."""
        if isinstance(node, Quantified) and node.variable in context.kinds:
            # A precondition's variable can have the name of a conditional effect's.
            others = {name: kinds for name, kinds in context.kinds.items() if name != node.variable}
            self._walk(node, self._merged(context._replace(kinds=others), [context]), exact)
            return context
        if isinstance(node, Quantified):
            inner = self._within(context, ((node.variable, node.kind),))
            inner = self._walk(node.body, inner, exact)
            return self._merged(context, [inner]) if node.some else context
        if isinstance(node, Junction) and node.some:
            return self._walk_choice(node.parts, context, exact)
        parts = parts_of(node, False)
        literals = [part for part in parts if isinstance(part, Literal)]
        context = self._guarded(context, [literal for literal in literals if literal.holds], exact)
        for part in parts:
            if isinstance(part, Junction | Quantified):
                context = self._walk(part, context, exact)
        denied = [literal for literal in literals if not literal.holds]
        fixed = [literal for literal in denied if not self._changes(literal.atom)]
        context = context.joined([f for f in fixed if not any(map(context.is_free, f.atom[1:]))])
        wants = [(atom, want) for atom, _ in denied for want in _wants(False, exact)]
        for part in parts:
            if isinstance(part, Inequality):
                relation, left, right = part.comparison
                wanted = BOTH if exact else UP if ">" in relation else DOWN
                wants += self._moved(Operation("-", (left, right)), wanted)
        return self._demand(context, wants)

    def _walk_choice(self, parts: Sequence[Node], context: _Context, exact: bool) -> _Context:
        """In `(imply (needs ?x ?y) (done ?y))`, only the objects that `?x` may need matter."""
        guards = [
            part
            for part in parts
            if isinstance(part, Literal) and not part.holds
            if part.atom[0] not in self._added or any(map(context.is_free, part.atom[1:]))
        ]
        inner = self._guarded(context, guards, exact)
        ways = [self._walk(part, inner, exact) for part in parts if part not in guards]
        return context if guards else self._merged(context, ways)

    def _guarded(self, context: _Context, guards: Sequence[Literal], exact: bool) -> _Context:
        """The cases in which the guards' atoms can all hold.

        Each passes the objects that it binds on to the next (sideways information passing).
        """

        def rank(guard: Literal) -> tuple[bool, bool, int, int]:
            name, *terms = guard.atom
            free = sum(map(context.is_free, terms))
            return free == len(terms), name in self._added, free, len(self.facts(name).rows)

        while guards:
            tests = [guard for guard in guards if not any(map(context.is_free, guard.atom[1:]))]
            fixed = [guard for guard in tests if guard.atom[0] not in self._added]
            now = fixed or tests or [min(guards, key=rank)]
            atoms = [Literal(atom) for atom, _ in now]
            wants = [(a, want) for a, holds in now for want in _wants(holds, exact)]
            if now[0].atom[0] in self._added:
                context = self._demand(context, wants).joined(atoms)
            else:
                context = self._demand(context.joined(atoms), wants)
            taken = set(now)
            guards = [guard for guard in guards if guard not in taken]
        return context

    def _merged(self, outer: _Context, ways: Sequence[_Context]) -> _Context:
        """The cases in which one of the ways may hold, over the variables that they all bind."""
        bound = tuple([name for name in outer.kinds if all(name in way.bound for way in ways)])
        atom = (next(self._names), *bound)
        for way in ways:
            self._emit(way, [atom])
        return outer._replace(bound=bound, needs=(Literal(atom),))

    def _demand(self, context: _Context, wants: Iterable[tuple[Atom, Want]]) -> _Context:
        """Returns the same cases, as one atom if they had to be joined."""
        heads: list[Atom] = []
        for (name, *terms), want in wants:
            if (name, want) in self._suppliers:
                places = tuple([context.kinds[t] if context.is_free(t) else None for t in terms])
                demand = _Demand(name, want, places)
                known = self._demands.setdefault((name, want), {})
                if demand not in known:
                    known[demand] = predicate = next(self._names)
                    self._deferred[predicate,] = [partial(self._meet, demand, predicate)]
                heads.append((known[demand], *[t for t in terms if not context.is_free(t)]))
        if not heads or len(context.needs) < 2:
            self._emit(context, heads)
            return context
        cases = (next(self._names), *context.bound)
        self._emit(context, [*heads, cases])
        return context._replace(needs=(Literal(cases),))

    def _emit(self, context: _Context, heads: Sequence[Atom]) -> None:
        owner, _, bound, needs = context.binding(term for head in heads for term in head[1:])
        if not needs and not bound:
            self._reachable.give(heads)  # Only the goal demands anything without a condition.
        elif heads:
            parameters = tuple([(name, ANY) for name in bound])
            self._reachable.add(Action(owner, parameters, needs, tuple(map(Literal, heads)), ()))
            self._reachable.spend(_WORK_PER_RULE)

    # The kinds of object that a variable can stand for.

    def _scope(self, action: Action, variables: Variables = ()) -> _Context:
        """In a domain without types, preconditions such as `(truck ?t)` do their work."""
        context = self._within(_Context(action.name, {}), action.parameters + variables)
        kinds = dict(context.kinds)
        for atom, holds in action.precondition:
            if holds and len(atom) == 2 and atom[1] in kinds and atom[0] not in self._added:
                kinds[atom[1]] |= {atom[0]}
        return context._replace(kinds=kinds)

    def _within(self, context: _Context, variables: Variables) -> _Context:
        kinds = {name: Kinds([] if kind == ANY else [self._type(kind)]) for name, kind in variables}
        return context._replace(kinds={**context.kinds, **kinds})

    def _type_predicate(self, kind: Type) -> str:
        self._reachable.relations[name := next(self._names)] = self._reachable.of_type(kind)
        return name

    def _given_predicate(self, function: str) -> str:
        """Holds of the arguments for which the function has a value at the start."""
        rows = [fluent[1:] for fluent in self._problem.values if fluent[0] == function]
        self._reachable.relations[name := next(self._names)] = Relation(rows)
        return name

    def _is_inhabited(self, kinds: Kinds) -> bool:
        """Whether some object is of all these kinds."""
        fewest = min([self.facts(kind).rows for kind in kinds], key=len)
        return any(self._has(kinds, name) for (name,) in fewest)

    def _has(self, kinds: Kinds, name: str) -> bool:
        return all((name,) in self.facts(kind).rows for kind in kinds)

    def _changes(self, atom: Atom) -> bool:
        return atom[0] in self._problem.domain.fluents


def _wants(holds: bool, both: bool) -> Iterable[Want]:
    return _TRUTH.values() if both else [_TRUTH[holds]]
