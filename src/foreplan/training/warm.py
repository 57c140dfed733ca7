"""The warm start: supervised steps on plans from foreplan's own search."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from random import Random
from typing import Any
from weakref import WeakKeyDictionary

from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import InputError
from foreplan.methods.subject import OwnSubject, RuleSubject, Subject
from foreplan.search.classic import astar
from foreplan.search.graph import Graph
from foreplan.strips.planner import find_plan
from foreplan.tasks.play.dialects import Dialect
from foreplan.tasks.play.episode import Episode
from foreplan.training.environment import Environment
from foreplan.training.policy import Context, Policy
from foreplan.training.rollout import prompt

_EDGES = 200_000
_COMPILED_WORK = 200_000_000
_MISSES = 100
_PLANS: WeakKeyDictionary[Subject, Sequence[Any]] = WeakKeyDictionary()


class _Work(Deadline):
    """A limit on steps and not on time, so that a run does not depend on the machine."""

    left = _EDGES

    def check(self) -> None:
        self.left -= 1
        if self.left < 0:
            raise OutOfBudget


def solvable(environment: Environment, count: int, seed: int) -> list[Subject]:
    """Those of a batch of levels that a short search solves: at least one."""
    for again in range(1 + _MISSES // count):
        levels = environment.levels(count, seed + again)
        if found := [level for level in levels if plan_for(level)]:
            return found
    raise InputError(
        f"a short search solves none of {max(count, _MISSES)} levels, so there is nothing to warm "
        "start on. Give the problem a heuristic, or use --warm-start 0."
    )


def plan_for(level: Subject) -> Sequence[Any]:
    """Empty if a short search finds none."""
    if level not in _PLANS:
        _PLANS[level] = _search(level)
    return _PLANS[level]


def _search(level: Subject) -> Sequence[Any]:
    if isinstance(level, RuleSubject):
        return find_plan(level.task, work=_COMPILED_WORK).plan or ()
    assert isinstance(level, OwnSubject)
    graph = Graph(level.world, _Work())
    with suppress(OutOfBudget):
        ending = astar(graph, getattr(level.problem, "heuristic", lambda state: 0))
        return [graph.action[edge] for edge in ending.path or ()]
    return ()


def examples(
    policy: Policy, levels: Sequence[Subject], dialect: Dialect, random: Random
) -> list[Context]:
    """Each teaches a turn that finishes its level, or does as much as a turn has room for."""
    return [_example(policy, level, dialect, random) for level in levels]


def _example(policy: Policy, level: Subject, dialect: Dialect, random: Random) -> Context:
    plan, episode, contexts = plan_for(level), Episode(level, dialect), list[Context]()
    # Half come after earlier turns. Those are not taught, or the model would learn to stop early.
    earlier = random.choice((0, 0, 1, 2)) if dialect.history else 0
    cuts = sorted(random.sample(range(1, len(plan)), min(earlier, len(plan) - 1)))
    for start, end in pairwise([0, *cuts, len(plan)]):
        prompt(policy, episode, contexts)
        for last in range(end, start, -1):
            reply = dialect.worked(level, episode.state, plan[start:last])
            written = policy.text.reply(reply) + [policy.tokenizer.eos_token_id] * (
                not dialect.stop
            )
            if len(written) <= dialect.turn_tokens:
                break
        tokens = contexts[-1].tokens
        contexts[-1].own = list(range(len(tokens), len(tokens) + len(written)))
        tokens += written
        if last < end:
            break
        episode.take(reply)
    return contexts[-1]
