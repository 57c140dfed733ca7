"""The recording of a result or an answer, whether or not its method made a graph."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from foreplan.core.answer import Step
from foreplan.core.deadline import NEVER
from foreplan.core.errors import InputError
from foreplan.core.recording import Node, Recording, Scene
from foreplan.core.result import Result
from foreplan.methods.looks import FactLooks, Looks, OwnLooks, ReasoningLooks, TurnLooks, Written
from foreplan.methods.recorder import Recorder
from foreplan.methods.subject import OwnSubject, RuleSubject, Subject
from foreplan.search.graph import ROOT
from foreplan.strips.scope import is_quick_to_ground
from foreplan.tasks.planning.turns import Episode
from foreplan.tasks.questions.question import Question, Reasoning
from foreplan.worlds.rules import RulesWorld

Chain = tuple[str, Sequence[Step]] | None

_COMPILED = (
    "The compiled search keeps no graph, so this is only its plan and each state's other steps. "
    "The methods bfs, beam, gats and rap show all that they tried."
)


def of_plan(recorder: Recorder, subject: Subject, result: Result) -> Recording:
    looks: Looks
    scene: Scene
    if isinstance(subject, RuleSubject):
        task = subject.task
        if task.relevance and is_quick_to_ground(task.problem):
            with suppress(InputError):  # Show the steps that cannot help too.
                subject = RuleSubject(task.problem, NEVER)
        name = task.problem.name  # A tool task need not have one.
        scene = {"title": os.path.basename(task.problem.source) if name == "task" else name}
        if recorder.graph is None:
            recorder.retrace(subject.world, result.actions)
            if result.method in ("auto", "astar"):
                scene["note"] = _COMPILED
        world = recorder.graph and recorder.graph.world
        looks = FactLooks(world if isinstance(world, RulesWorld) else subject.world)
    else:
        assert isinstance(subject, OwnSubject)
        looks, scene = OwnLooks(subject.problem), {"title": type(subject.problem).__name__}
        if recorder.graph is None:
            recorder.lay_out(subject.world, [result.actions], 0)
    if recorder.graph and isinstance(recorder.graph.state[ROOT], Episode):
        looks = TurnLooks(looks)
    return recorder.finish(looks, scene)


def of_answer(recorder: Recorder, question: Question) -> Recording:
    world = (recorder.graph or recorder.new_graph(Written())).world
    looks = ReasoningLooks(world) if isinstance(world, Reasoning) else Written()
    recording = recorder.finish(looks, {"title": question.text})
    recording["nodes"][ROOT].setdefault("text", question.text)
    return recording


def lay_out_chains(recorder: Recorder, chains: Sequence[Chain], chosen: int | None) -> None:
    def moves(place: int, chain: Chain) -> Iterator[tuple[str, Node]]:
        if chain is None:
            yield f"sample {place}: no answer could be read", {}
            return
        answer, steps = chain
        for step in steps:
            yield step.action or step.outcome, {"text": step.outcome}
        yield f"Answer: {answer}", {"answer": answer}

    recorder.lay_out(Written(), [moves(*one) for one in enumerate(chains, 1)], chosen)
