"""A problem or question as a graph with rewards on its edges: what RAP and its kin search."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from foreplan.core.answer import Answer, Step
from foreplan.core.errors import InputError
from foreplan.core.world import World
from foreplan.methods.options import weights
from foreplan.methods.run import Run
from foreplan.methods.subject import RuleSubject
from foreplan.search.rewards import EdgeRewards
from foreplan.tasks.planning.guide import PlanGuide
from foreplan.worlds.prompted import PromptedWorld

if TYPE_CHECKING:
    from foreplan.methods.ask import Asking

MAX_DEPTH = 20
"""Of a plan that a model guides. The optimal length, which the paper uses, leaks the answer."""


def plan_rewards(run: Run, defaults: Mapping[str, float]) -> EdgeRewards[Any, Any]:
    subject = run.subject
    if "plays" in run.model.traits:
        from foreplan.tasks.play.prior import Prior

        # It was taught to act, and never to judge.
        chosen = weights(
            run.options, {"likelihood": 1.0, "heuristic": defaults.get("heuristic", 0)}
        )
        prior = Prior(subject, run.model, subject.progress)
        return EdgeRewards(run.new_graph(_world(run)), prior, chosen)
    chosen = weights(run.options, defaults)
    guide = PlanGuide(subject.wording, run.model, chosen, subject.world.is_goal, subject.progress)
    return EdgeRewards(run.new_graph(_world(run)), guide, chosen)


def _world(run: Run) -> World[Any, Any]:
    subject, options, model = run.subject, run.options, run.model
    if options.get("world") != "model":
        if "samples" in options or "temperature" in options:
            raise InputError('on a plan, samples and temperature are for the world "model" alone.')
        return subject.world
    if not isinstance(subject, RuleSubject):
        raise InputError('the world "model" needs facts to predict: give it PDDL or a tool task.')
    if model.is_control:
        raise InputError(f'"{model.name}" cannot predict states: use it with the world "rules".')
    samples, temperature = options.get("samples", 3), options.get("temperature", 0.5)
    return PromptedWorld(
        subject.world, subject.wording, model, samples=samples, temperature=temperature
    )


class QuestionTree:
    def __init__(self, asking: "Asking", **defaults: Any) -> None:
        """`defaults` go over the question's own, and the user's options over both."""
        call, self.question = asking
        settings = self.question.defaults._replace(**defaults)
        given: dict[str, Any] = {k: v for k, v in call.options.items() if k in settings._fields}
        self.settings = settings._replace(**given, weights=weights(call.options, settings.weights))
        self.world = self.question.reasoning(call.model, self.settings)
        self.graph = call.new_graph(self.world)
        self.rewards = EdgeRewards(self.graph, self.world, self.settings.weights)

    def answer_at(self, path: Sequence[int]) -> str:
        return self.world.answer(self.graph.state[self.graph.target[path[-1]]])

    def conclude(
        self, path: Sequence[int] | None, votes: Mapping[str, float], limit: str
    ) -> Answer:
        """`limit` is what cut the search short, if anything did."""
        graph = self.graph
        if path is None:
            reason = limit or "no trace came to an answer that could be read"
            return Answer(
                "budget" if limit else "unreadable", reason=reason, expanded=graph.expanded
            )
        graph.note_choice(path)
        steps = []
        for edge in path:
            parts = {n: r for n, r in self.rewards.parts[edge].items() if self.settings.weights[n]}
            confidence = graph.confidence[edge] if self.settings.samples > 1 else None
            steps.append(Step(*self.world.said(graph.state[graph.target[edge]]), confidence, parts))
        claims = self.question.claims(steps)
        answer = self.answer_at(path)
        return Answer(
            "answered", answer, limit, steps, shares(votes), claims, expanded=graph.expanded
        )


def shares(votes: Mapping[str, float]) -> dict[str, float]:
    total = sum(votes.values()) or 1
    return {answer: votes[answer] / total for answer in sorted(votes, key=lambda a: -votes[a])}
