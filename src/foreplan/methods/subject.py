"""The two kinds of problem, behind the one face that every method sees."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.errors import InputError
from foreplan.core.result import Result
from foreplan.core.world import Simulator
from foreplan.domain.rules import RuleProblem, beyond_facts, written
from foreplan.domain.terms import Atom
from foreplan.methods.registry import Grounds
from foreplan.strips.check import check
from foreplan.strips.ground import GroundTask
from foreplan.strips.scope import MANY_OBJECTS
from foreplan.worlds.own import OwnWorld, require
from foreplan.worlds.rules import RulesWorld
from foreplan.worlds.values import has_identity

if TYPE_CHECKING:
    from foreplan.tasks.planning.facts import FactWording
    from foreplan.tasks.planning.wording import Wording


class Subject(ABC):
    """A problem's true world, its words, and the replay that verifies a plan."""

    lacks_rules: Sequence[str] = ()
    """Tools that the world leaves out, because nobody has said what they do."""

    @property
    @abstractmethod
    def world(self) -> Simulator[Any, Any]: ...

    @property
    @abstractmethod
    def wording(self) -> "Wording[Any, Any]": ...

    @property
    @abstractmethod
    def steps_cost_alike(self) -> bool: ...

    @abstractmethod
    def heuristic(self, purpose: str) -> Callable[[Any], float]:
        """An estimate of the cost to the goal; an error that names it if there is none."""

    @abstractmethod
    def progress(self, state: Any) -> float:
        """How near the goal a state is, from 0 to 1."""

    @abstractmethod
    def replay(self, actions: Sequence[Any], how: str, *, optimal: bool = False) -> Result:
        """`solved`, for the reason `how`, only if the true rules accept the plan."""


class RuleSubject(Subject):
    def __init__(
        self,
        problem: RuleProblem,
        deadline: Deadline,
        example_steps: int | None = None,
        grounds: Grounds = "every step",
    ) -> None:
        self.problem = problem
        if grounds == "some plan" and len(problem.objects) >= MANY_OBJECTS and problem.is_strips:
            from foreplan.strips.parts import whole_or_part

            self.task = whole_or_part(problem, deadline)
        else:
            self.task = GroundTask(problem, deadline, goal_directed=grounds != "every step")
        self._example_steps = example_steps
        self.lacks_rules = [
            name for name, one in problem.domain.actions.items() if not one.has_rules
        ]

    @property
    def is_part(self) -> bool:
        """Whether the task has only some of the objects, and so proves nothing."""
        return self.task.problem is not self.problem

    @cached_property
    def world(self) -> RulesWorld:
        if beyond_facts(self.task.problem):
            from foreplan.worlds.computed import ComputedWorld

            return ComputedWorld(self.task)
        return RulesWorld(self.task)

    @cached_property
    def wording(self) -> "FactWording":
        from foreplan.tasks.blocksworld.problems import is_blocksworld
        from foreplan.tasks.blocksworld.wording import BlocksWording
        from foreplan.tasks.planning.facts import FactWording

        if self.task.problem.is_strips and is_blocksworld(self.task.problem.domain):
            return BlocksWording(self.world, self._example_steps)
        if self._example_steps is not None:
            raise InputError("example_steps is for Blocksworld, the one task with worked plans.")
        if beyond_facts(self.task.problem):
            from foreplan.tasks.planning.quantities import QuantityWording
            from foreplan.worlds.computed import ComputedWorld

            assert isinstance(self.world, ComputedWorld)
            return QuantityWording(self.world)
        return FactWording(self.world)

    @property
    def steps_cost_alike(self) -> bool:
        return self.task.costs_are_metric and len(set(self.task.costs)) <= 1

    def heuristic(self, purpose: str) -> Callable[[int], float]:
        return lambda state: 1 - self.progress(state)

    def progress(self, state: int) -> float:
        return self.world.progress(state)

    def replay(self, actions: Sequence[int], how: str, *, optimal: bool = False) -> Result:
        return self.checked([self.task.step(action) for action in actions], how, optimal=optimal)

    def checked(self, steps: list[Atom], how: str, *, optimal: bool = False) -> Result:
        plan, verdict = list(map(written, steps)), check(self.problem, steps)
        if not verdict:
            return _rejected(plan, verdict.reason)
        problem = self.problem
        if not problem.uses_costs and any(one.cost for one in problem.domain.actions.values()):
            how += "; each step counts as 1, since the problem has no :metric"
        if problem.objective.maximize:
            how += "; the metric is to be maximized, and the cost is its value"
        return Result("solved", how, plan, verdict.cost, optimal, verified=True, actions=steps)


class OwnSubject(Subject):
    def __init__(self, problem: Any) -> None:
        self.problem = problem
        self._world = OwnWorld(problem)

    @property
    def world(self) -> OwnWorld:
        return self._world

    @cached_property
    def wording(self) -> "Wording[Any, Any]":
        from foreplan.tasks.planning.wording import OwnWording

        return OwnWording(self.problem)

    @property
    def steps_cost_alike(self) -> bool:
        return not self.world.has_costs

    def heuristic(self, purpose: str) -> Callable[[Any], float]:
        require(self.problem, ["heuristic"], purpose)
        estimate: Callable[[Any], float] = self.problem.heuristic
        return estimate

    def progress(self, state: Any) -> float:
        if hasattr(self.problem, "progress"):
            return min(max(float(self.problem.progress(state)), 0.0), 1.0)
        if hasattr(self.problem, "heuristic"):
            return 1 / (1 + max(float(self.problem.heuristic(state)), 0.0))
        return 0.0

    def replay(self, actions: Sequence[Any], how: str, *, optimal: bool = False) -> Result:
        world, plan = self.world, list(map(str, actions))
        state, cost = world.start(), 0.0
        for number, action in enumerate(actions, 1):
            # A function or a plain object is made anew in each call, and equals no earlier one.
            if (
                not has_identity(action)
                and not callable(action)
                and action not in world.actions(state)
            ):
                return _rejected(plan, f"step {number}, {action}, is not among the actions there")
            cost += world.cost(state, action)
            state = world.step(state, action)
        if not world.is_goal(state):
            return _rejected(plan, "every step applies, but the goal is not reached")
        cost = int(cost) if cost.is_integer() else cost
        return Result("solved", how, plan, cost, optimal, verified=True, actions=list(actions))


def subject_of(
    problem: object,
    deadline: Deadline = NEVER,
    example_steps: int | None = None,
    grounds: Grounds = "every step",
) -> Subject:
    if isinstance(problem, RuleProblem):
        return RuleSubject(problem, deadline, example_steps, grounds)
    return OwnSubject(problem)


def _rejected(plan: list[str], why: str) -> Result:
    reason = f"the rules reject the plan that the search believed in: {why}"
    return Result("not_found", reason, details={"rejected_plan": plan})
