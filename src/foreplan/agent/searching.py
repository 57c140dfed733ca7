"""From a choice of beliefs to a plan, on a ground task that is kept from step to step."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from foreplan.agent.experience import Experience
from foreplan.agent.facts import NEW_OBJECTS, is_variable, variables_in
from foreplan.agent.tools import Tool
from foreplan.agent.values import fits
from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import InputError
from foreplan.strips.facts import State
from foreplan.strips.rules import ANY, Action, Atom, Literal, RuleProblem
from foreplan.worlds.amended import AmendedTask, Unnumbered, Version
from foreplan.worlds.corrections import Need
from foreplan.worlds.knowledge import Belief
from foreplan.worlds.layered import surcharge

# Names that no rule or observation would use.
_UNMADE, _REACHED = "\nunmade", ("\nreached",)
_UNIT, _DEAREST = 1000, 2**40
_FEW_CALLS, _MOST_CALLS = 5_000, 200_000
_GOAL = object()


class Option(NamedTuple):
    """A way to use a tool in one search."""

    tool: Tool
    belief: Belief
    base: Action
    """A rule that allows at least the calls that the belief does."""
    version: Version
    trial: str = ""
    """What is being tried out, if the step is a shot in the dark."""

    def dearer(self, steps: float) -> "Option":
        """By that many of the cheapest step."""
        cost = min(self.version.cost + round(steps * _UNIT), _DEAREST)
        return self._replace(version=self.version._replace(cost=cost))

    def without(self, calls: Iterable[Atom]) -> "Option":
        """Nor on a new object, or one order after another would be made and paid for."""
        barred = self.version.barred.union(call[1:] for call in calls)
        return self._replace(version=self.version._replace(barred=barred, wild=NEW_OBJECTS))


class Move(NamedTuple):
    tool: Tool
    belief: Belief
    call: Atom
    """With a value for each of the rule's parameters."""
    trial: str = ""

    @property
    def given(self) -> Atom:
        return self.tool.given(self.call)


class Searcher:
    def __init__(self, experience: Experience) -> None:
        self._experience = experience
        tools = experience.tools.values()
        self._unit = min((tool.cost for tool in tools if tool.cost), default=1)
        self._makes_objects = any(tool.outputs for tool in tools)
        self._ranging: dict[object, int] = {}
        """By its key, how many of an action's parameters take any object of their type."""
        self._bases: dict[object, Action] = {}
        self._last: dict[str, Option] = {}
        self._task: AmendedTask | None = None
        self.groundings = 0
        self.declared = {
            tool.name: self.option(tool, Belief(tool.action, "rules", 1.0))
            for tool in tools
            if tool.action.has_rules
        }

    def option(self, tool: Tool, belief: Belief, base: Action | None = None) -> Option:
        base, last = base or belief.action, self._last.get(tool.name)
        if last and last.belief == belief and last.base is base:
            return last
        key = tool.name if base is tool.action else (tool.name, base.precondition, base.effect)
        if key not in self._bases:
            self._bases[key] = self._prepared(tool, base)
            if unbound := _unbound(tool, base):
                self._ranging[key] = len(unbound)
        grounded = self._bases[key]
        action = grounded if belief.action is base else self._prepared(tool, belief.action)
        own = tool.cost / self._unit
        version = Version(key, grounded, action, 0, width=len(tool.parameters))
        option = Option(tool, belief, base, version).dearer(own + surcharge(belief, own, 1.0))
        self._last[tool.name] = option
        return option

    def problem(self, state: State, goal: Sequence[Literal], narrow: bool = False) -> RuleProblem:
        """Objects come from the goal, the observation, and the types that list their values."""
        experience = self._experience
        wanted = {name for atom, _ in goal for name in atom[1:] if not is_variable(name)}
        names = sorted(wanted.union([name for fact in state for name in fact[1:]]))
        # An object with no type still fills a parameter that a precondition binds.
        objects = {name: frozenset(() if narrow and name not in wanted else ANY) for name in names}
        for kind in experience.kinds:
            if kind.type != ANY:
                for name in [*[name for name in names if fits(name, kind)], *kind.choices]:
                    objects[name] = objects.get(name, frozenset()).union(kind.type)
        objects |= dict.fromkeys(self._new_objects(goal), frozenset(experience.domain.types))
        return RuleProblem("goal", experience.domain, tuple(sorted(state)), tuple(goal), objects)

    def plan(
        self,
        options: Sequence[Option],
        state: State,
        goal: Sequence[Literal],
        proof_work: int,
        deadline: Deadline,
    ) -> list[Move] | None:
        options = relevant(options, goal)
        versions, target = [option.version for option in options], list(goal)
        if variables := variables_in(goal):
            parameters = tuple((name, ANY) for name in variables)
            finish = Action("", parameters, tuple(goal), (Literal(_REACHED),), (0,))
            versions.append(Version((_GOAL, *goal), finish, finish, 0))
            target = [Literal(_REACHED)]
        start = state.union([(_UNMADE, name) for name in self._new_objects(goal)])
        for narrow in self._scopes(versions, state):
            more = frozenset[Atom]()
            while True:
                task = self._grounded(versions, state, goal, narrow, more, deadline)
                try:
                    steps = task.search(versions, start, target, proof_work, deadline)
                    break
                except Unnumbered as lack:
                    more |= lack.facts
            if steps is not None:
                chosen = [(options[at], arguments) for at, arguments in steps if at < len(options)]
                return [Move(o.tool, o.belief, (o.tool.name, *one), o.trial) for o, one in chosen]
        return None

    def effects(
        self, options: Sequence[Option], state: State, goal: Sequence[Literal], deadline: Deadline
    ) -> Iterator[Literal]:
        """All that these options could bring about from here."""
        self._task, versions = None, [option.version for option in options]
        narrow = self._scopes(versions, state)[0]
        task = self._grounded(versions, state, goal, narrow, frozenset(), deadline)
        found = (literal for version in versions for literal in task.effects(version.key))
        return (literal for literal in found if set(literal.atom).isdisjoint(NEW_OBJECTS))

    def _scopes(self, versions: Sequence[Version], state: State) -> tuple[bool, ...]:
        """Whether to keep to the goal's objects where any would do: a shop has many customers."""
        width = max((self._ranging.get(version.key, 0) for version in versions), default=0)
        calls = len({name for fact in state for name in fact[1:]}) ** width if width else 0
        return (
            (False,) if calls <= _FEW_CALLS else (True, False) if calls <= _MOST_CALLS else (True,)
        )

    def _grounded(
        self,
        versions: Sequence[Version],
        state: State,
        goal: Sequence[Literal],
        narrow: bool,
        more: State,
        deadline: Deadline,
    ) -> AmendedTask:
        """The kept task if it will do, or else a new one that also numbers `more` facts."""
        keys, task = {version.key for version in versions}, self._task
        is_kept = task is not None and not more and task.operators.keys() >= keys
        if task and is_kept and self._ranging.keys().isdisjoint(keys):
            return task
        problem = self.problem(state, goal, narrow)
        if task and is_kept and task.objects == problem.objects:
            return task
        unmade = [(_UNMADE, name) for name in self._new_objects(goal)]
        problem = replace(problem, init=(*problem.init, *sorted(more), *unmade), goal=())
        try:
            self._task = AmendedTask(problem, versions, deadline)
        except InputError as limit:  # In the middle of a run, the steps so far must be reported.
            raise OutOfBudget(str(limit).partition(": ")[2].rstrip(".")) from None
        self.groundings += 1
        return self._task

    def _new_objects(self, goal: Sequence[Literal]) -> tuple[str, ...]:
        return NEW_OBJECTS[: len(goal) + 1] if self._makes_objects else ()

    def _prepared(self, tool: Tool, action: Action) -> Action:
        """A result is an object that does not exist until the call, which makes it."""
        if not self._makes_objects:
            return action._replace(has_rules=True)
        needs = [need for need in action.precondition if set(need.atom).isdisjoint(tool.outputs)]
        needs += [Literal((_UNMADE, name), False) for name in _unbound(tool, action)]
        effect, used = list(action.effect), variables_in(action.effect)
        for name in tool.outputs:
            needs.append(Literal((_UNMADE, name) if name in used else ("=", name, NEW_OBJECTS[0])))
            effect += [Literal((_UNMADE, name), False)] * (name in used)
        made = [name for name in tool.outputs if name in used]
        needs += [Literal(("=", a, b), False) for a in made for b in made if a < b]
        return action._replace(precondition=tuple(needs), effect=tuple(effect), has_rules=True)


def relevant(options: Collection[Option], goal: Iterable[Literal]) -> list[Option]:
    """The options that the goal may depend on, going by the names of facts alone."""
    suppliers: dict[Need, list[Option]] = {}
    for option in options:
        for atom, holds in option.belief.action.effect:
            suppliers.setdefault((atom[0], holds), []).append(option)
    wanted, kept = list(goal), set()
    for atom, holds in wanted:
        for option in suppliers.pop((atom[0], holds), ()):
            kept.add(id(option))
            wanted += option.belief.action.precondition
    return [option for option in options if id(option) in kept]


def _unbound(tool: Tool, action: Action) -> list[str]:
    bound = variables_in(need for need in action.precondition if need.holds and need.atom[0] != "=")
    return [name for name, _ in action.parameters if name not in (*bound, *tool.outputs)]
