"""Why a task that is proved unsolvable has no plan, in words."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from foreplan.core.deadline import Deadline
from foreplan.core.words import listed
from foreplan.domain.rules import Action, Condition, Effect, Formula, Literal, written
from foreplan.domain.terms import Atom, bound, is_variable, unify
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import find_plan
from foreplan.strips.truth import Truth

_PROBE_WORK = 5_000_000
_PROBES = 200
_LINKS_SHOWN = 4
_MAX_LINKS = 200


def explain(task: GroundTask, reached: Sequence[int], deadline: Deadline) -> str:
    """`reached` marks the literals that are within reach when nothing is ever undone."""
    gaps, problem = _Gaps(task, reached), task.problem
    lost = list(dict.fromkeys(gaps.lacks((*problem.goal, *problem.goal_formulas), {})))
    if not lost:
        return _Conflicts(task, deadline).explain()
    others = [str(goal) for goal in lost[1:]]
    rest = f". Nor can {listed(others, 5)} be reached" if others else ""
    return _story(lost[0], list(gaps.trace(lost[0]))) + rest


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
        self.makers: dict[tuple[str, bool], list[tuple[Action, Effect, Atom]]] = {}
        for action in self.problem.domain.actions.values():
            for effect in (Effect((), (), action.effect), *action.conditional):
                for atom, holds in effect.changes:
                    self.makers.setdefault((atom[0], holds), []).append((action, effect, atom))
        self.truth = Truth(self.problem, self._met)

    def lacks(self, needs: Iterable[Condition], binding: dict[str, str]) -> Iterator[Condition]:
        for need in needs:
            if isinstance(need, Formula):
                self.truth.cases = 0
                yield from self.truth.unmet([need], binding)
            elif not self._met(literal := need.under(binding)):
                yield literal

    def trace(self, need: Condition) -> Iterator[str]:
        seen = {need}
        while ways := list(self._ways(need)):
            lacks = [(step, lack) for step, needs in ways for lack in needs]
            fresh = [(step, lack) for step, lack in lacks if lack not in seen]
            if not lacks:
                yield f"the conditions of {written(ways[0][0])} never all hold"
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
        elif need.atom[0] == "=" and len(need.atom) == 3:
            yield f"{need} is never so"
        elif need.holds:
            fact = f"{need} is not true at the start, and no action adds it"
            yield fact + self._lookalike(need.atom[0])
        else:
            yield f"{written(need.atom)} is true at the start, and no action removes it"

    def _ways(self, need: Condition) -> Iterator[tuple[Atom, Iterator[Condition]]]:
        """Each action that could bring it about, as far as it is known, with what it lacks."""
        if isinstance(need, Formula):
            return
        for action, effect, atom in self.makers.get((need.atom[0], need.holds), ()):
            kinds = dict(action.parameters + effect.variables)
            binding: dict[str, str] = {}
            for term, value in zip(atom[1:], need.atom[1:], strict=True):
                if is_variable(value):
                    continue
                fits = term in kinds and not self.problem.objects[value].isdisjoint(kinds[term])
                if (binding.setdefault(term, value) if fits else term) != value:
                    break
            else:
                needs = (*action.precondition, *action.formulas, *effect.condition)
                step = bound((action.name, *dict(action.parameters)), binding)
                yield step, self.lacks(needs, binding)

    def _met(self, need: Literal) -> bool:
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
