"""From hypotheses to a plan, on a ground task that is kept from step to step."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from foreplan.agent.arguments import free_parameters
from foreplan.agent.candidates import ParameterCandidates
from foreplan.agent.plans import Move
from foreplan.agent.tools.toolbox import Inputs, Toolbox
from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import InputError
from foreplan.domain.index import components
from foreplan.domain.rules import ANY, Action, Literal, RuleProblem
from foreplan.domain.state import State
from foreplan.domain.terms import (
    NEW_OBJECTS,
    UNSPECIFIED,
    Atom,
    Facts,
    Placeholder,
    is_new,
    is_variable,
    variables_of,
)
from foreplan.knowledge.hypothesis import Hypothesis
from foreplan.knowledge.relevance import relevant
from foreplan.strips.planner import UNLIMITED
from foreplan.strips.slices import Slice, slices
from foreplan.worlds.amended import (
    AmendedTask,
    Amendment,
    Operator,
    Query,
    Undecided,
    Unnumbered,
    Variant,
)

# Predicates of the search's own, which no rule or observation can name.
_UNMADE, _OPTION, _LOST, _REACHED = map(Placeholder, ("unmade", "option", "lost", "reached"))
_UNIT, _MAX_COST = 1000, 2**40
_MOST_RULES = 4096
_FEW_FACTS, _FEW_CALLS = 300, 5_000
_FEW_JOBS, _JOB_PROOF, _MOST_NEW = 2, 200_000, 8
_PLACE_OF: dict[str, int] = {name: place for place, name in enumerate(NEW_OBJECTS)}
# A search for a route that loses less gives up after some tenths of a second.
_DETOUR_WORK = 200_000_000


class Losses(Enum):
    """What a search does about the calls that take a fact away."""

    AVOID = auto()
    PUT_BACK = auto()
    MINIMISE = auto()
    """Put it back, or else pay a price that is higher than any step's."""


@dataclass(frozen=True)
class SearchRequest:
    """What one search is to find, on which rules, and under which restrictions."""

    hypotheses: Sequence[Hypothesis]
    state: State
    goal: Sequence[Literal]
    inputs: Inputs
    proof_work: int
    deadline: Deadline
    forbids: Callable[[Move], bool] | None
    loses: Callable[[Move], Sequence[Atom]]
    """The facts that a call takes away without a reason."""
    barred: Collection[Atom] = ()
    losses: Losses | None = None
    at_stake: Collection[Atom] = ()
    """The facts that the cheapest plan loses."""
    first_new: int = 0
    """How many new objects earlier parts of the plan have used."""

    @property
    def restores(self) -> bool:
        return self.losses in (Losses.PUT_BACK, Losses.MINIMISE)


class Search:
    """Turns hypotheses into the compiled search's task. It lives as long as its agent."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        actions = toolbox.actions.values()
        self._unit = min((_cost(action) for action in actions if _cost(action)), default=1.0)
        self._makes_objects = any(action.results for action in actions)
        self._bases: dict[Hashable, Action] = {}
        self._ranging: set[Hashable] = set()
        """The keys of those with a parameter that neither a precondition nor the run fixes."""
        self._last: dict[str, tuple[Hypothesis, Mapping[str, str], Variant]] = {}
        self._task: AmendedTask | None = None

    def plan(self, request: SearchRequest) -> list[Move] | None:
        groups = components(request.goal, is_variable)
        jobs = [group for group in groups if variables_of(atom for atom, _ in group)]
        if len(jobs) > _FEW_JOBS and (plan := self._job_by_job(request, jobs)) is not None:
            return plan
        return self._plan(request)

    def _job_by_job(self, request: SearchRequest, jobs: list[list[Literal]]) -> list[Move] | None:
        """Parts of the goal that share no variable, in turn: together their choices multiply."""
        actions = [rule.action for rule in request.hypotheses]
        undone = {(atom[0], not holds) for action in actions for atom, holds in action.effect}
        plan: list[Move] = []
        state, kept = request.state, list[Literal]()
        ground = [literal for literal in request.goal if not variables_of([literal.atom])]
        for job in (*jobs, ground):
            goal = [*job, *kept]
            if state.match(goal, deadline=request.deadline) is None:
                made = {name for move in plan for name in move.values if is_new(name)}
                first = max(map(_PLACE_OF.__getitem__, made), default=-1) + 1
                part = replace(
                    request, state=state, goal=goal, proof_work=_JOB_PROOF, first_new=first
                )
                if (steps := self._plan(part)) is None:
                    return None
                plan += steps
                for move in steps:
                    state = state.apply(state.changes_by(move.action, move.values))
            met = [literal.under(state.match(goal) or {}) for literal in job]
            kept += [literal for literal in met if (literal.atom[0], literal.holds) in undone]
        return plan

    def _plan(self, request: SearchRequest) -> list[Move] | None:
        state, goal = request.state, request.goal
        usable = [rule for rule in request.hypotheses if _is_checkable(rule.action, state)]
        rules = relevant(usable, goal, state.index.by_predicate if request.restores else ())
        for part in self._slices(rules, request):
            if (plan := self._search(rules, replace(request, state=part.state))) is not None:
                return plan
        return None

    def _slices(self, rules: Sequence[Hypothesis], request: SearchRequest) -> Iterator[Slice]:
        given = [name for some in request.inputs.objects.values() for name in some.values()]
        tried = [name for rule in rules for name in rule.only or ()]
        named = [*self._toolbox.constants, *given, *tried]
        actions, goal = [rule.action for rule in rules], request.goal
        return slices(actions, goal, request.state, named, request.restores, request.deadline)

    def _search(self, rules: list[Hypothesis], request: SearchRequest) -> list[Move] | None:
        variants, goal = self._variants(rules, request.inputs), request.goal
        options = self._options(rules, variants, request)
        start = request.state.facts.union(self._unmade(request), options)
        if variables := variables_of(atom for atom, _ in goal):
            parameters = tuple((name, ANY) for name in variables)
            finish = Action("", parameters, tuple(goal), (Literal((_REACHED,)),), (0,))
            variants.append(Variant((_REACHED, *goal), finish, finish, 0))
        work, more = _DETOUR_WORK if request.restores else UNLIMITED, frozenset[Atom]()
        while True:
            task = self._grounded(variants, request, start, more)
            try:
                query = _query(task, rules, variants, start, request)
                steps = task.search(query, work, request.proof_work, request.deadline)
            except Unnumbered as lack:
                more |= lack.facts
                continue
            except Undecided:
                request.deadline.check()
                if request.restores:
                    return None
                raise OutOfBudget("the search filled its memory") from None
            if steps is None:
                return None
            return [Move(rules[at], values) for at, values in steps if at < len(rules)]

    def attainable(self, request: SearchRequest, about: Collection[str]) -> list[Literal]:
        """All that the hypotheses could bring about: in a large world, only `about` these."""
        if len(request.state.facts) > _FEW_FACTS:
            state = request.state.among(
                {*about, *self._toolbox.constants}, self._toolbox.vocabulary.used
            )
            request = replace(request, state=state)
        objects = {*about, *[name for fact in request.state.facts for name in fact[1:]]}
        options = []
        for action in (rule.action for rule in request.hypotheses):
            names = free_parameters(action)
            values = objects if len(objects) ** len(names) <= _FEW_CALLS else about
            options += [
                (_OPTION, _slot(action, n), v) for n in names for v in (*values, UNSPECIFIED)
            ]
        self._task, variants = None, self._variants(request.hypotheses, request.inputs)
        start = request.state.facts.union(options, self._unmade(request))
        task = self._grounded(variants, request, start, frozenset())
        found = dict.fromkeys(
            effect for variant in variants for effect in task.effects(variant.key)
        )
        return [e for e in found if not any(isinstance(term, Placeholder) for term in e.atom)]

    def problem(self, request: SearchRequest) -> RuleProblem:
        """Its objects come from the goal, the rules, the run's arguments and the observation."""
        return self._problem(request, request.state.facts)

    def largest_slice(self, request: SearchRequest) -> Slice:
        """The most of the state that a search looks at."""
        return list(self._slices(request.hypotheses, request))[-1]

    def _problem(self, request: SearchRequest, facts: Facts) -> RuleProblem:
        toolbox = self._toolbox
        named = [name for atom, _ in request.goal for name in atom[1:] if not is_variable(name)]
        given = [name for some in request.inputs.objects.values() for name in some.values()]
        observed = [name for fact in facts for name in fact[1:]]
        unnamed = (*filter(is_new, observed), *self._new_objects(request), UNSPECIFIED)
        if self._makes_objects:
            unnamed += NEW_OBJECTS[:1]  # It stands for a result that no effect names.
        names = sorted({*given, *named, *toolbox.constants, *observed}.difference(unnamed))
        objects = dict.fromkeys(names, frozenset(ANY))
        for kind, parameter in toolbox.types.items():
            for name in filter(parameter.fits, names if kind != ANY else ()):
                objects[name] = objects[name].union(kind)
        objects |= dict.fromkeys(unnamed, frozenset(toolbox.domain.types))
        return RuleProblem(
            "goal", toolbox.domain, tuple(sorted(facts)), tuple(request.goal), objects
        )

    def _options(
        self, rules: Sequence[Hypothesis], variants: Sequence[Variant], request: SearchRequest
    ) -> Iterator[Atom]:
        """A fact for each object that a free parameter may take."""
        pairs = zip(rules, variants, strict=True)
        if not (ranging := [rule for rule, variant in pairs if variant.key in self._ranging]):
            return
        domains = ParameterCandidates(
            [rule.action for rule in rules],
            request.goal,
            request.state,
            request.inputs.objects,
            self._new_objects(request),
            request.at_stake if request.restores else None,
        )
        for rule in ranging:
            base = rule.base or rule.action
            options = domains.of(base.restated(base.precondition, rule.action.effect))
            for (name, _), value in zip(base.parameters, rule.only or (), strict=False):
                options.get(name, set()).add(value)
            for name, values in options.items():
                yield from ((_OPTION, _slot(base, name), value) for value in values)

    def _variants(self, rules: Iterable[Hypothesis], inputs: Inputs) -> list[Variant]:
        if len(self._bases) > _MOST_RULES:
            self._bases, self._ranging, self._last, self._task = {}, set(), {}, None
        return [self._variant(rule, inputs.objects.get(rule.action.name, {})) for rule in rules]

    def _variant(self, rule: Hypothesis, given: Mapping[str, str]) -> Variant:
        name, base = rule.action.name, rule.base or rule.action
        if (last := self._last.get(name)) and last[:2] == (rule, given):
            return last[2]
        tool = self._toolbox.actions[name]
        key: Hashable = name if base is tool else (name, base.precondition, base.effect)
        key = (key, *given.items()) if given else key
        if key not in self._bases:
            self._bases[key] = self._prepared(base, base, given)
            if any(name[1:] not in given for name in free_parameters(base)):
                self._ranging.add(key)
        grounded = self._bases[key]
        action = grounded if rule.action is base else self._prepared(rule.action, base, given)
        own = _cost(tool) / self._unit
        cost = min(round(_UNIT * (own + rule.surcharge(own, 1.0) + rule.penalty)), _MAX_COST)
        self._last[name] = rule, given, Variant(key, grounded, action, cost)
        return self._last[name][2]

    def _prepared(self, action: Action, base: Action, given: Mapping[str, str]) -> Action:
        """With every parameter bound. A result is an object that does not exist until the call."""
        needs = [need for need in action.precondition if set(need.atom).isdisjoint(action.results)]
        own = [name for name, _ in action.parameters[: action.arity]]
        needs += [Literal(("=", name, given[name[1:]])) for name in own if name[1:] in given]
        free = [name for name in free_parameters(base) if name[1:] not in given]
        needs += [Literal((_OPTION, _slot(action, name), name)) for name in free]
        effect = list(action.effect)
        if self._makes_objects:
            needs += [Literal((_UNMADE, name), False) for name in free]
            used = variables_of(atom for atom, _ in effect)
            made = [name for name in action.results if name in used]
            needs += [Literal((_UNMADE, name)) for name in made]
            effect += [Literal((_UNMADE, name), False) for name in made]
            needs += [Literal(("=", n, NEW_OBJECTS[0])) for n in action.results if n not in made]
            needs += [Literal(("=", a, b), False) for a in made for b in made if a < b]
        return action._replace(precondition=tuple(needs), effect=tuple(effect), has_rules=True)

    def _grounded(
        self, variants: Sequence[Variant], request: SearchRequest, start: Facts, more: Facts
    ) -> AmendedTask:
        """The kept task if it will do, or else a new one that also numbers `more` facts."""
        task = self._task
        if task and not more and all(variant.key in task.operators for variant in variants):
            return task
        read = {atom[0] for v in variants for atom, _ in (*v.action.precondition, *v.base.effect)}
        read.update(atom[0] for atom, _ in request.goal)
        problem = replace(self._problem(request, State(start).about(read).facts | more), goal=())
        try:
            self._task = AmendedTask(problem, variants, request.deadline)
        except InputError as limit:  # In the middle of a run, the steps so far must be reported.
            raise OutOfBudget(str(limit).partition(": ")[2].partition(", reached")[0]) from None
        return self._task

    def _new_objects(self, request: SearchRequest) -> tuple[str, ...]:
        """One for each fact of the goal, and one that a step may need on the way."""
        count = min(len(request.goal) + 1, _MOST_NEW) if self._makes_objects else 0
        return NEW_OBJECTS[request.first_new :][:count]

    def _unmade(self, request: SearchRequest) -> list[Atom]:
        return [(_UNMADE, name) for name in self._new_objects(request)]


def is_barred(call: Atom, patterns: Iterable[Atom]) -> bool:
    """A new object counts as any other, or one order after another would be made and paid for."""
    return any(
        all(
            mine == its or is_new(mine) or is_variable(its)
            for mine, its in zip(call, pattern, strict=False)
        )
        for pattern in patterns
    )


def _query(
    task: AmendedTask,
    rules: list[Hypothesis],
    variants: list[Variant],
    start: Facts,
    request: SearchRequest,
) -> Query:
    """A call that takes a fact away leaves a marker, which the goal wants gone."""
    barred: dict[str, list[Atom]] = {}
    for call in request.barred:
        barred.setdefault(call[0], []).append(call)
    restorable = {
        e.atom for v in variants if request.restores for e in task.effects(v.key) if e.holds
    }
    variants, markers = variants.copy(), dict[Atom, Atom]()
    for at, rule in enumerate(rules):
        patterns = barred.get(rule.action.name, [])
        is_amended = patterns or request.forbids or request.losses or rule.action.results
        if not is_amended and rule.only is None:
            continue
        calls = {}
        for values in task.calls(variants[at].key):
            move = Move(rule, values)
            if _is_left_out(move, patterns) or (request.forbids and request.forbids(move)):
                continue
            lost = request.loses(move) if request.losses else ()
            if request.losses is Losses.MINIMISE or restorable.issuperset(lost):
                marks = [Literal(markers.setdefault(fact, (_LOST, *fact))) for fact in lost]
                calls[values] = Amendment(_in_order(move), marks)
        variants[at] = variants[at]._replace(calls=calls)
    goal = list(request.goal)
    if len(variants) > len(rules):
        goal = [Literal((_REACHED,))]
        if markers:
            variants[-1] = variants[-1]._replace(calls=_finishes(task, variants[-1], markers))
    max_cost, operators = max((variant.cost for variant in variants), default=0), []
    for fact, marker in markers.items():
        # The goal has to be reached again, since putting the fact back may have undone it.
        effect = [Literal(marker, False), Literal((_REACHED,), False)]
        operators.append(Operator([Literal(marker), Literal(fact)], effect, 0))
        if request.losses is Losses.MINIMISE:
            operators.append(Operator([Literal(marker)], effect, min(100 * max_cost, _MAX_COST)))
        goal.append(Literal(marker, False))
    return Query(variants, start, goal, operators, list(markers.values()))


def _finishes(
    task: AmendedTask, finish: Variant, markers: Mapping[Atom, Atom]
) -> dict[Atom, Amendment]:
    """Tells the search early which objects cannot meet the goal without a loss of their own."""
    gone: dict[str, list[Literal]] = {}
    for fact, marker in markers.items():
        gone.setdefault(fact[1] if fact[1:] else "", []).append(Literal(marker, False))
    return {
        values: Amendment([need for name in values for need in gone.get(name, ())], ())
        for values in task.calls(finish.key)
    }


def _in_order(move: Move) -> list[Literal]:
    """New objects are all alike, so they are taken in order."""
    made = move.values[len(move.values) - len(move.action.results) :]
    earlier = [NEW_OBJECTS[at - 1] for at in map(_PLACE_OF.__getitem__, made) if at]
    return [Literal((_UNMADE, name), False) for name in earlier if name not in made]


def _is_left_out(move: Move, barred: list[Atom]) -> bool:
    if move.rule.only is not None:
        return move.call[1:] != move.rule.only
    return is_barred(move.call, barred)


def _slot(action: Action, parameter: str) -> str:
    return f"{action.name} {parameter}"


def _is_checkable(action: Action, state: State) -> bool:
    """A `not` on a predicate that is only partly observed can never be known to hold."""
    return not state.partial or all(
        on or a[0] not in state.partial for a, on in action.precondition
    )


def _cost(action: Action) -> float:
    return float(sum(term for term in action.cost if not isinstance(term, tuple)))
