"""Why a task that is proved unsolvable has no plan, in words."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches

from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import InputError
from foreplan.core.words import listed
from foreplan.domain.rules import (
    Action,
    Comparison,
    Condition,
    Effect,
    Formula,
    Literal,
    decimal,
    written,
)
from foreplan.domain.terms import Atom, bound, is_variable, unify
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import find_plan
from foreplan.strips.scope import is_quick_to_ground
from foreplan.strips.truth import Truth

_PROBE_WORK = 5_000_000
_PROBES = 200
_NEVER_HOLDS = 0
"""As a goal, this literal ends a search as soon as it knows what is within reach."""
_LINKS_SHOWN = 4
_MAX_LINKS = 200


def explain(task: GroundTask, reached: Sequence[int], deadline: Deadline) -> str:
    """`reached` marks the literals that are within reach when nothing is ever undone."""
    return _cause(task, reached, deadline) + (_undefined_step(task) if task.numbers else "")


def _undefined_step(task: GroundTask) -> str:
    """A step that never applies for want of a value is easy to overlook, so one is named."""
    from foreplan.strips.valuation import Undefined, Valuation

    assert task.numbers
    for action, row in task.numbers.doubtful[:_PROBES]:
        arguments = row[: len(action.parameters)]
        try:
            Valuation(task.problem).assign(action.own_assignments(action.binding(arguments)))
        except Undefined as why:
            return f". At the start, {written((action.name, *arguments))} is undefined: {why}"
    return ""


def _cause(task: GroundTask, reached: Sequence[int], deadline: Deadline) -> str:
    gaps = _Gaps(task, reached)
    if not (lost := gaps.lost_goals()):
        return _Conflicts(task, deadline).explain()
    links = list(gaps.trace(lost[0]))
    if gaps.passed_over and is_quick_to_ground(task.problem):
        # The whole task also knows of the needs that grounding for the goal never came to.
        with suppress(InputError, OutOfBudget):
            whole = GroundTask(task.problem, deadline)
            outcome = find_plan(whole, goal=[_NEVER_HOLDS], deadline=deadline)
            if outcome.proved and lost[0] in (gaps := _Gaps(whole, outcome.reached)).lost_goals():
                links = list(gaps.trace(lost[0]))
    others = [str(goal) for goal in lost[1:]]
    rest = f". Nor can {listed(others, 5)} be reached" if others else ""
    return _story(lost[0], links) + rest


def _story(goal: Condition, links: list[str]) -> str:
    if len(links) > _LINKS_SHOWN:
        links = [links[0], f"{len(links) - 3} more steps back", *links[-2:]]
    return f"the goal {goal} cannot be reached: {'; '.join(links)}"


class _Gaps:
    """Follows unmet needs back through the rules as written, to one that nothing supplies."""

    def __init__(self, task: GroundTask, reached: Sequence[int]) -> None:
        self.task, self.problem, self.reached = task, task.problem, reached
        self.facts: dict[str, list[Atom]] = {}
        for number, fact in enumerate(task.facts):
            if reached[2 * number]:
                self.facts.setdefault(fact[0], []).append(fact)
        self.makers: dict[tuple[str, bool | None], list[tuple[Action, Effect, Atom]]] = {}
        """By a predicate and its sign, or by a function and None."""
        for action in self.problem.domain.actions.values():
            for effect in (Effect((), (), action.effect, action.assignments), *action.conditional):
                for atom, holds in effect.changes:
                    self.makers.setdefault((atom[0], holds), []).append((action, effect, atom))
                for _, atom, _ in effect.assignments:
                    self.makers.setdefault((atom[0], None), []).append((action, effect, atom))
        for name, parameters, body in self.problem.domain.axioms:
            head = (name, *dict(parameters))
            rule = Action(name, parameters, (), (), ()), Effect((), (body,), ()), head
            self.makers.setdefault((name, True), []).append(rule)
        self.truth = Truth(self.problem, self._met, self._may_compare)
        self.passed_over = False
        """Whether a need was taken as met only because grounding did not follow it."""

    def lost_goals(self) -> list[Condition]:
        goals = (*self.problem.goal, *self.problem.goal_formulas)
        return list(dict.fromkeys(self.lacks(goals, {})))

    def lacks(
        self, needs: Iterable[Condition], binding: dict[str, str], action: Action | None = None
    ) -> Iterator[Condition]:
        for need in needs:
            if not isinstance(need, Literal):
                self.truth.cases = 0
                yield from self.truth.unmet([need], binding)
            elif not self._met(literal := need.under(binding), action):
                yield literal

    def trace(self, need: Condition) -> Iterator[str]:
        seen = {need}
        while ways := list(self._ways(need)):
            lacks = [(step, lack) for step, needs in ways for lack in needs]
            fresh = [(step, lack) for step, lack in lacks if lack not in seen]
            if not fresh and isinstance(need, Comparison):
                break
            if not lacks:
                fault = ", or its effects are undefined" if self.task.numbers else ""
                yield f"the conditions of {written(ways[0][0])} never all hold{fault}"
                return
            # A need that nothing supplies says more than one that leads further back.
            step, need = min(fresh or lacks, key=lambda link: any(self._ways(link[1])))
            which = f", one of {len(ways)} ways," if len(ways) > 1 else ""
            yield f"{written(step)}{which} needs {need}" + ("" if fresh else ", in a circle")
            if not fresh:
                return
            seen.add(need)
        if isinstance(need, Formula):
            yield "no way to meet it is within reach"
        elif isinstance(need, Comparison):
            yield self._out_of_reach(need)
        elif need.atom[0] in self.problem.domain.derived:
            why = "no rule derives it" if need.holds else "nothing undoes what it is derived from"
            yield f"{written(need.atom)} is derived, and {why}"
        elif need.atom[0] == "=" and len(need.atom) == 3:
            yield f"{need} is never so"
        elif need.holds:
            fact = f"{need} is not true at the start, and no action adds it"
            yield fact + self._lookalike(need.atom[0])
        else:
            yield f"{written(need.atom)} is true at the start, and no action removes it"

    def _ways(self, need: Condition) -> Iterator[tuple[Atom, Iterator[Condition]]]:
        """Each action that could bring it about, as far as it is known, with what it lacks."""
        if isinstance(need, Literal):
            yield from self._changers(*need)
        elif isinstance(need, Comparison):
            for fluent in need.fluents:
                yield from self._changers(fluent, None)

    def _changers(
        self, target: Atom, sign: bool | None
    ) -> Iterator[tuple[Atom, Iterator[Condition]]]:
        for action, effect, atom in self.makers.get((target[0], sign), ()):
            kinds = dict(action.parameters + effect.variables)
            binding: dict[str, str] = {}
            for term, value in zip(atom[1:], target[1:], strict=True):
                if is_variable(value):
                    continue
                fits = term in kinds and not self.problem.objects[value].isdisjoint(kinds[term])
                if (binding.setdefault(term, value) if fits else term) != value:
                    break
            else:
                needs = (*action.precondition, *action.formulas, *effect.condition)
                step = bound((action.name, *dict(action.parameters)), binding)
                yield step, self.lacks(needs, binding, action)

    def _may_compare(self, comparison: Comparison, wanted: bool) -> bool:
        assert self.task.numbers
        return self.task.numbers.comparisons.may_hold(comparison, wanted, self.reached)

    def _out_of_reach(self, need: Comparison) -> str:
        values = self.problem.values
        found = [
            f"{written(f)} {f'is {decimal(values[f])}' if f in values else 'has no value'}"
            for f in dict.fromkeys(need.fluents)
        ]
        if not found:
            return f"{need} is never so"
        return f"at the start {listed(found, 5)}, and no action within reach can help"

    def _met(self, need: Literal, action: Action | None = None) -> bool:
        """False only if it is surely out of reach. Its variables are the action's."""
        if self.task.relevance and not self.task.relevance.covers(need, action):
            self.passed_over = True
            return True
        if self.task.axioms and need.atom[0] in self.problem.domain.derived:
            # Only the derived facts that some ground condition reads have rules to reach them by.
            literal = self.task.literal(need)
            if any(map(is_variable, need.atom)) or not self.task.axioms.has_rules(literal):
                return True
        if not any(map(is_variable, need.atom)):
            return bool(self.reached[self.task.literal(need)])
        return not need.holds or any(
            unify(need.atom, fact) is not None for fact in self.facts.get(need.atom[0], ())
        )

    def _lookalike(self, name: str) -> str:
        """Tool tasks declare no facts, so a misspelt one shows only here."""
        if name in self.problem.domain.predicates:
            return ""
        # Names that differ in a number are meant to differ.
        digits = [c for c in name if c.isdigit()]
        known = {k.lower(): k for k in self.facts if [c for c in k if c.isdigit()] == digits}
        close = get_close_matches(name.lower(), known, n=1, cutoff=0.8)
        return f' (is it meant to be "{known[close[0]]}"?)' if close else ""


class _Conflicts:
    """Finds the few literals that cannot hold together, by short searches for fewer of them."""

    def __init__(self, task: GroundTask, deadline: Deadline) -> None:
        self.task, self.deadline = task, deadline
        self.probes = min(_PROBES, 2 + 2_000_000 // (len(task) + 1))

    def explain(self) -> str:
        core = self._core(self.task.goal)
        if len(core) > 1:
            return f"the goals {self._named(core)} can never hold together"
        goal, seen = core[0], set(core)
        links: list[str] = []
        while len(core) == 1 and len(links) < _MAX_LINKS:
            makers = list(self._makers(core[0]))
            needs = makers[0][1] if makers else ()
            if not self._impossible(needs) or seen.issuperset(core := self._core(needs)):
                links.append(f"no state that can be reached has {self._named(core[:1])}")
                break
            seen.update(core)
            step = written(self.task.step(makers[0][0]))
            step += f", one of {len(makers)} ways," if len(makers) > 1 else ""
            clash = ", which never hold together" if len(core) > 1 else ""
            links.append(f"{step} needs {self._named(core)}{clash}")
        return _story(self.task.named(goal), links)

    def _makers(self, literal: int) -> Iterator[tuple[int, Sequence[int]]]:
        """Each operator that can bring it about, with all that it then needs."""
        task = self.task
        for operator in range(len(task)):
            if literal in task.effect.of(operator):
                yield operator, task.pre.of(operator)
            for when, changes in task.conditional.get(operator, {}).items():
                if literal in changes:
                    yield operator, (*task.pre.of(operator), *when)

    def _core(self, literals: Sequence[int]) -> list[int]:
        """A part of an impossible list that is still impossible."""
        core = list(dict.fromkeys(literals))
        for literal in core[::-1]:
            if self._impossible(fewer := [other for other in core if other != literal]):
                core = fewer
        return core

    def _impossible(self, literals: Sequence[int]) -> bool:
        self.probes -= 1
        if self.probes < 0 or not literals or not self.deadline.remaining():
            return False
        outcome = find_plan(
            self.task, goal=literals, work=_PROBE_WORK, proof_work=0, deadline=self.deadline
        )
        return outcome.plan is None and outcome.proved

    def _named(self, literals: Sequence[int]) -> str:
        return listed([str(self.task.named(literal)) for literal in literals], 8)
