"""Reaching a goal on rules that are still being learned: plan, try, fail and replan."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import InputError
from foreplan.learning.guesses import optimistic
from foreplan.learning.learner import Learner, Objects
from foreplan.learning.probes import Prober
from foreplan.strips.check import check
from foreplan.strips.facts import Fact, State
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import find_plan
from foreplan.strips.rules import Action, Atom, Literal, RuleProblem

_VERSIONS = 8
_WALK = 30
_SEARCH_WORK = 300_000_000
_GUESS_SECONDS = 2.0


class Proposal(NamedTuple):
    """Steps to take until one of them surprises."""

    basis: str
    """`cautious` or `optimistic` for a plan; `experiment` for steps taken only to learn."""
    steps: list[Atom]


@dataclass(frozen=True)
class Episode:
    """What acting came to. It is true if the goal was seen to hold."""

    reached: bool
    calls: list[Atom]
    failures: int

    def __bool__(self) -> bool:
        return self.reached


class Explorer:
    """Proposes what to do next for one goal. It calls nothing itself."""

    def __init__(
        self,
        learner: Learner,
        goal: Iterable[Fact | Literal],
        objects: Objects | None = None,
        seed: int = 0,
    ) -> None:
        self._learner, self._goal, self._objects = learner, list(goal), objects
        self._random = Random(seed)
        self._prober = Prober(self._random)
        self._visits: Counter[Atom] = Counter()
        self._hopeless: object = None
        self._walked = 0

    def propose(self, state: Iterable[Fact]) -> Proposal | None:
        """The safest steps that might help: none at the goal, and None if nothing is left."""
        problem = self._learner.problem(state, self._goal, self._objects)
        task = GroundTask(problem)
        if (plan := _plan(task)) is not None:
            return Proposal("cautious", plan)
        # On the same rules, only other draws of their versions could find a plan: that can wait.
        knowledge = [(r.action, r.suspects) for r in self._learner.rules.values() if r.support]
        if knowledge != self._hopeless or self._walked >= _WALK:
            self._hopeless, self._walked = None, 0
            for linked in (True, False):
                if (guessed := self._guessed(problem, linked)) and (plan := _plan(guessed)):
                    return Proposal("optimistic", plan)
            self._hopeless = knowledge
        # Cautious rules can bar the very places in which an unknown action would work.
        steps = list(self._experiment(self._guessed(problem, linked=True) or task))
        self._walked += len(steps)
        return Proposal("experiment", steps) if steps else None

    def _guessed(self, problem: RuleProblem, linked: bool) -> GroundTask | None:
        """A failure may have several explanations, so each rule enters in several versions."""
        versions = dict.fromkeys(
            optimistic(rule, linked=linked, random=self._random if draw else None)
            for rule in self._learner.rules.values()
            for draw in range(_VERSIONS if rule.support else 0)
        )
        # Versions share their action's name. The first keeps its key, which gives all their cost.
        actions: dict[str, Action] = {}
        for number, one in enumerate(versions):
            actions[f"{one.name}\0{number}" if one.name in actions else one.name] = one
        guessed = replace(problem, domain=replace(problem.domain, actions=actions))
        try:
            return GroundTask(guessed, Deadline(_GUESS_SECONDS))
        except (OutOfBudget, InputError):  # Few preconditions can mean too many calls to ground.
            return None

    def _experiment(self, task: GroundTask) -> Iterator[Atom]:
        """Steps towards facts seldom seen, until an unknown action is worth a try."""
        rules, state = self._learner.rules, frozenset(task.problem.init)
        unknown = [rule.action for rule in rules.values() if not rule.support]
        operators = self._random.sample(range(len(task)), len(task))
        for _ in range(_WALK):
            if probe := self._prober.pick(task.problem, state, unknown, thorough=False):
                yield probe
                return
            self._visits.update(state)
            true = {task.literal(Literal(fact)) for fact in state} - {0}
            moves: dict[Atom, State] = {}
            for operator in operators:
                if all((need & ~1 in true) != need & 1 for need in task.pre.of(operator)):
                    step = task.step(operator)
                    if (after := rules[step[0]].apply(state, step[1:])) != state:
                        moves[step] = after
            if not moves:
                break
            # A call that repeats an object, like parking a car behind itself, is seldom undone.
            moves = {step: to for step, to in moves.items() if not _repeats(step[1:])} or moves
            novelty = {
                step: sum(1 / (1 + self._visits[fact]) for fact in sorted(after - state))
                for step, after in moves.items()
            }
            step = max(moves, key=lambda one: (novelty[one] + 0.01) * self._random.random())
            yield step
            state = moves[step]
        if probe := self._prober.pick(task.problem, state, unknown, thorough=True):
            yield probe


def _repeats(arguments: Atom) -> bool:
    return len(set(arguments)) < len(arguments)


def _plan(task: GroundTask) -> list[Atom] | None:
    plan = find_plan(task, work=_SEARCH_WORK, proof_work=_SEARCH_WORK // 300).plan
    return None if plan is None else list(map(task.step, plan))


def act(
    learner: Learner,
    state: Iterable[Fact],
    goal: Iterable[Fact | Literal],
    execute: Callable[[Atom], tuple[Iterable[Fact], bool]],
    objects: Objects | None = None,
    *,
    max_calls: int = 1000,
    seed: int = 0,
) -> Episode:
    """Pursue a goal and learn on the way. `execute` gives the next state, and if the call worked.

    It tries calls whose outcome nobody knows, so it is for worlds in which that is harmless.
    """
    goal, now = list(goal), learner.vocabulary.state(state)
    explorer = Explorer(learner, goal, objects, seed)
    calls: list[Atom] = []
    failures = 0
    while len(calls) < max_calls and (proposal := explorer.propose(now)) and proposal.steps:
        rules = learner.rules
        for step in proposal.steps[: max_calls - len(calls)]:
            facts, success = execute(step)
            before, now = now, learner.vocabulary.state(facts)
            learner.observe(before, step, now, success)
            calls.append(step)
            failures += not success
            rule = rules[step[0]]
            if not success or not rule.support or now != rule.apply(before, step[1:]):
                break
    return Episode(bool(check(learner.problem(now, goal, objects), [])), calls, failures)
