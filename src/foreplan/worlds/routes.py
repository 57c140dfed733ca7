"""Distances to the goal from any state, by the compiled search."""

import math

from foreplan.core.deadline import Deadline
from foreplan.search.ucb import LEAST_STEP, Route
from foreplan.strips.planner import SHORT_PROOF, UNLIMITED, Outcome, find_plan
from foreplan.worlds.rules import RulesWorld, literals_in


class Routes:
    """Remembers the rest of every plan, so the states along it need no search of their own."""

    def __init__(self, world: RulesWorld, work: int, deadline: Deadline) -> None:
        self.world, self.work, self.deadline = world, work, deadline
        self.unit_cost = float(min((cost for cost in world.task.costs if cost), default=1))
        self.searches = self.expanded = self.gave_up = 0
        self._known: dict[bytes, Route] = {}

    def __call__(self, state: int) -> Route:
        key = self.world.key(state)
        if key not in self._known:
            self.search(state, self.work, self.work // 100)
        return self._known[key]

    def search(self, state: int, work: int = UNLIMITED, proof_work: int = SHORT_PROOF) -> Outcome:
        world = self.world
        outcome = find_plan(
            world.task,
            start=literals_in(world.bits(state)),
            values=world.values(state),
            work=work,
            proof_work=proof_work,
            count_steps=not world.task.costs_are_metric,
            deadline=self.deadline,
        )
        self.searches += 1
        self.expanded += outcome.expanded
        if outcome.plan is None:
            self.gave_up += not outcome.proved
            self._known[world.key(state)] = Route(math.inf if outcome.proved else None)
            return outcome
        states = [state]
        for action in outcome.plan:
            states.append(world.step(states[-1], action))
        distance = 0.0
        self._known[world.key(states.pop())] = Route(distance)
        for state, action in zip(states[::-1], outcome.plan[::-1], strict=True):
            distance += max(world.cost(state, action) / self.unit_cost, LEAST_STEP)
            known = self._known.get(world.key(state), Route(None)).distance
            if known is None or distance < known:
                self._known[world.key(state)] = Route(distance, action)
            else:
                distance = known
        return outcome
