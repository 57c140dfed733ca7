"""The explorer's stages: reaching a goal on rules that are still being learned."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import NamedTuple

from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import InputError
from foreplan.domain.rules import Action, Literal, RuleProblem
from foreplan.domain.syntax import Fact
from foreplan.domain.terms import Atom, Facts
from foreplan.knowledge.hypothesis import GUESS, LOGS, Hypothesis
from foreplan.knowledge.probes import Prober
from foreplan.knowledge.stages import Attempt, attempts
from foreplan.learning.guesses import optimistic
from foreplan.learning.learner import Learner, Objects
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import find_plan

_VERSIONS = 8
_WALK = 30
_SEARCH_WORK = 300_000_000
_GUESS_SECONDS = 2.0


class Proposal(NamedTuple):
    """Steps to take until one of them surprises."""

    basis: str
    """`cautious` or `optimistic` for a plan; `experiment` for steps taken only to learn."""
    steps: list[Atom]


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
        stages = (self._cautious_rules, self._optimistic_rules, self._random_walk)
        for attempt in attempts(stages, problem):
            if attempt.probes:
                return Proposal("experiment", list(attempt.probes))
            if (task := _grounded(problem, attempt.hypotheses)) is None:
                continue
            plan = find_plan(task, work=_SEARCH_WORK, proof_work=_SEARCH_WORK // 300).plan
            if plan is not None:
                basis = "optimistic" if _is_guessed(attempt.hypotheses) else "cautious"
                return Proposal(basis, list(map(task.step, plan)))
        return None

    def _cautious_rules(self, problem: RuleProblem) -> Iterator[Attempt]:
        """Each action needs all that held whenever it worked."""
        yield Attempt(_cautious(problem))

    def _optimistic_rules(self, _: RuleProblem) -> Iterator[Attempt]:
        """Each action needs only what its failures have shown."""
        # On the same rules, only other draws of their versions could find a plan: that can wait.
        knowledge = [(r.action, r.suspects) for r in self._learner.rules.values() if r.support]
        if knowledge != self._hopeless or self._walked >= _WALK:
            self._hopeless, self._walked = None, 0
            for linked in (True, False):
                yield Attempt(self._versions(linked))
            self._hopeless = knowledge

    def _random_walk(self, problem: RuleProblem) -> Iterator[Attempt]:
        """Steps towards facts seldom seen, until an action that has never worked is worth a try."""
        # Cautious rules can bar the very places in which an unknown action would work.
        task = _grounded(problem, self._versions(linked=True)) or GroundTask(problem)
        if steps := list(self._walk(task)):
            self._walked += len(steps)
            yield Attempt(probes=steps)

    def _versions(self, linked: bool) -> list[Hypothesis]:
        """A failure may have several explanations, so each rule enters in several versions."""
        versions = dict.fromkeys(
            optimistic(rule, linked=linked, random=self._random if draw else None)
            for rule in self._learner.rules.values()
            for draw in range(_VERSIONS if rule.support else 0)
        )
        return [Hypothesis(action, GUESS) for action in versions]

    def _walk(self, task: GroundTask) -> Iterator[Atom]:
        rules, state = self._learner.rules, frozenset(task.problem.init)
        unknown = [rule.action for rule in rules.values() if not rule.support]
        operators = self._random.sample(range(len(task)), len(task))
        for _ in range(_WALK):
            if probe := self._prober.pick(task.problem, state, unknown, thorough=False):
                yield probe
                return
            self._visits.update(state)
            true = {task.literal(Literal(fact)) for fact in state} - {0}
            moves: dict[Atom, Facts] = {}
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
            step = max(moves, key=lambda move: (novelty[move] + 0.01) * self._random.random())
            yield step
            state = moves[step]
        if probe := self._prober.pick(task.problem, state, unknown, thorough=True):
            yield probe


def _cautious(problem: RuleProblem) -> list[Hypothesis]:
    return [Hypothesis(action, LOGS) for action in problem.domain.actions.values()]


def _is_guessed(hypotheses: Sequence[Hypothesis]) -> bool:
    return any(hypothesis.source == GUESS for hypothesis in hypotheses)


def _grounded(problem: RuleProblem, hypotheses: Sequence[Hypothesis]) -> GroundTask | None:
    """None if guessed rules have so few preconditions that their calls are too many."""
    # Versions share their action's name. The first keeps its key, which gives all their cost.
    actions: dict[str, Action] = {}
    for number, (action, *_) in enumerate(hypotheses):
        actions[f"{action.name}\0{number}" if action.name in actions else action.name] = action
    problem = replace(problem, domain=replace(problem.domain, actions=actions))
    if not _is_guessed(hypotheses):
        return GroundTask(problem)
    with suppress(OutOfBudget, InputError):
        return GroundTask(problem, Deadline(_GUESS_SECONDS))
    return None


def _repeats(arguments: Atom) -> bool:
    return len(set(arguments)) < len(arguments)
