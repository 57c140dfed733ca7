"""One call of `solve`, as a method sees it."""

from dataclasses import dataclass, replace
from typing import Any

from foreplan.core.deadline import Deadline
from foreplan.core.errors import InputError
from foreplan.core.result import Result, out_of_budget
from foreplan.core.words import counted
from foreplan.core.world import World
from foreplan.lm.meter import Meter
from foreplan.methods.options import Options
from foreplan.methods.subject import RuleSubject, Subject
from foreplan.search.graph import Ending, Graph
from foreplan.strips.planner import MEMORY, Outcome, find_plan


@dataclass
class Run:
    subject: Subject
    options: Options
    meter: Meter | None
    seed: int
    deadline: Deadline
    graph: Graph[Any, Any] | None = None

    def model(self, method: str) -> Meter:
        if self.meter is None:
            raise InputError(
                f'the method "{method}" needs a model: give --model (model= in Python), '
                'or "uniform" for the control.'
            )
        return self.meter

    def new_graph(self, world: World[Any, Any] | None = None) -> Graph[Any, Any]:
        self.graph = Graph(world or self.subject.world, self.deadline)
        return self.graph

    def conclude(self, ending: Ending, how: str, *, optimal: bool = False) -> Result:
        """The result of a search on the graph."""
        graph = self.graph
        assert graph is not None
        if ending.path is not None:
            actions = [graph.action[edge] for edge in ending.path]
            return self.subject.replay(actions, how, optimal=optimal)
        if ending.limit:
            return out_of_budget(ending.limit)
        states = counted(len(graph.state), "state")
        if not graph.world.exact:
            return Result("not_found", f"the predicted world has {states}, and none meets the goal")
        if isinstance(self.subject, RuleSubject):
            outcome = find_plan(self.subject.task, proof_work=0, deadline=self.deadline)
            if outcome.proved:
                return replace(self.no_plan(self.subject, outcome), expanded=0)
        return Result("unsolvable", f"the goal holds in none of the {states} that can be reached")

    def no_plan(self, subject: RuleSubject, outcome: Outcome) -> Result:
        """The result of a compiled search that found none."""
        if not outcome.proved:
            return replace(out_of_budget(self.limit(outcome)), expanded=outcome.expanded)
        from foreplan.strips.explain import explain

        reason = explain(subject.task, outcome.reached, self.deadline)
        return Result("unsolvable", reason, expanded=outcome.expanded)

    def limit(self, outcome: Outcome) -> str:
        if outcome.out_of_memory:
            return f"the search filled its memory, of at most {MEMORY >> 30} GiB"
        return self.deadline.reached()
