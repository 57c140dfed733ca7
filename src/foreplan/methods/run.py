"""One call of `solve`, as a method sees it."""

from dataclasses import replace
from typing import Any

from foreplan.core.result import Result, out_of_budget
from foreplan.core.words import counted
from foreplan.core.world import World
from foreplan.methods.call import Call
from foreplan.methods.subject import RuleSubject, subject_of
from foreplan.search.graph import Ending, Graph
from foreplan.strips.planner import MEMORY, Outcome, find_plan


class Run:
    def __init__(self, call: Call, problem: object) -> None:
        self.options, self.model = call.options, call.model
        self.seed, self.deadline = call.seed, call.deadline
        self.recorder, self._call = call.recorder, call
        self.graph: Graph[Any, Any] | None = None
        self._expanded_before = 0
        grounds = call.method.grounds
        is_strict = self.options.get("optimal") or self.options.get("max_depth") is not None
        if grounds == "some plan" and is_strict:
            grounds = "a best plan"
        self.subject = subject_of(
            problem, self.deadline, self.options.get("example_steps"), grounds
        )

    @property
    def expanded(self) -> int:
        """The states expanded in all of this run's graphs."""
        return self._expanded_before + (self.graph.expanded if self.graph else 0)

    def new_graph(self, world: World[Any, Any] | None = None) -> Graph[Any, Any]:
        self._expanded_before = self.expanded
        self.graph = self._call.new_graph(world or self.subject.world)
        return self.graph

    def conclude(self, ending: Ending, how: str, *, optimal: bool = False) -> Result:
        """The result of a search on the graph."""
        graph = self.graph
        assert graph is not None
        if ending.path is not None:
            graph.note_choice(ending.path)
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
        if outcome.overflowed and self.deadline.remaining():
            return (
                "a number overflowed the 61 bits that this search has for each side of a fraction; "
                'the method "bfs" has more'
            )
        return self.deadline.reached()
