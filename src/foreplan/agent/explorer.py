"""`act`: the agent's loop in a sandbox, with the explorer's stages in place of the agent's."""

import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from inspect import Parameter, Signature

from foreplan.agent.approval import Approvals
from foreplan.agent.calling import Caller
from foreplan.agent.gate import Gate
from foreplan.agent.journal import Journal
from foreplan.agent.loop import Loop, Run
from foreplan.agent.memory import Memory
from foreplan.agent.observation import Observer
from foreplan.agent.outcome import Stop
from foreplan.agent.plans import Move
from foreplan.agent.settings import Settings
from foreplan.agent.timeline import Timeline
from foreplan.agent.tools.tool import Tool, tool
from foreplan.agent.tools.toolbox import Inputs, Toolbox
from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.errors import NoEffect
from foreplan.domain.goal import Goal
from foreplan.domain.rules import Literal
from foreplan.domain.state import State
from foreplan.domain.syntax import Fact
from foreplan.domain.terms import Atom
from foreplan.knowledge.exploration import Explorer
from foreplan.knowledge.failures import Failures
from foreplan.knowledge.hypothesis import GUESS, Hypothesis
from foreplan.learning.learner import Learner, Objects

Execute = Callable[[Atom], tuple[Iterable[Fact], bool]]


@dataclass(frozen=True)
class Episode:
    """What acting came to. It is true if the goal was seen to hold."""

    reached: bool
    calls: list[Atom]
    failures: int

    def __bool__(self) -> bool:
        return self.reached


def act(
    learner: Learner,
    state: Iterable[Fact],
    goal: Iterable[Fact | Literal],
    execute: Execute,
    objects: Objects | None = None,
    *,
    max_calls: int = 1000,
    seed: int = 0,
) -> Episode:
    """Pursue a goal and learn on the way. `execute` gives the next state, and if the call worked.

    It tries calls whose outcome nobody knows, so it is for worlds in which that is harmless.
    """
    sandbox = _Sandbox(learner, state, execute)
    wanted = Goal(learner.problem(sandbox.state.facts, goal, objects).goal)
    toolbox = Toolbox(sandbox.tools(), ())
    toolbox.vocabulary.used = frozenset(learner.vocabulary.predicates)
    settings = Settings(within=0, backoff=0, tries=sys.maxsize, experiments=max_calls)
    caller, timeline = Caller(), Timeline(None)
    observer = Observer(lambda: sandbox.state, toolbox.vocabulary, settings, caller)

    def first_look() -> Goal:
        observer.look()
        return wanted

    with closing(Journal(None)) as journal:
        memory = Memory(toolbox, journal)
        memory.knowledge.learner = learner
        run = Run(
            toolbox=toolbox,
            memory=memory,
            settings=settings,
            inputs=Inputs(toolbox, {}),
            caller=caller,
            observer=observer,
            approvals=Approvals(None, None, caller, timeline),
            timeline=timeline,
            failures=Failures(toolbox.actions, settings.tries),
            deadline=NEVER,
            max_steps=max_calls,
        )
        proposer = _Proposer(Explorer(learner, wanted.achieve, objects, seed), learner)
        try:
            outcome = Loop(run, proposer).run(first_look, dict)
        except _Broken as broken:
            raise broken.error from None
    return Episode(outcome.verified, sandbox.calls, sandbox.failures)


class _Broken(BaseException):
    """Carries an error of `execute` past the executor, which would take it for a failed call."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _Sandbox:
    """`execute`, as tools that are all reversible and an observation."""

    def __init__(self, learner: Learner, state: Iterable[Fact], execute: Execute) -> None:
        self._vocabulary, self._execute = learner.vocabulary, execute
        self.state = State(self._vocabulary.state(state))
        self.calls: list[Atom] = []
        self.failures = 0

    def tools(self) -> list[Tool]:
        return [self._tool(name, len(some)) for name, some in self._vocabulary.parameters.items()]

    def _tool(self, name: str, arity: int) -> Tool:
        def call(*arguments: str) -> None:
            try:
                facts, success = self._execute((name, *arguments))
                self.state = State(self._vocabulary.state(facts))
            except Exception as error:
                raise _Broken(error) from None
            self.calls.append((name, *arguments))
            if not success:
                self.failures += 1
                raise NoEffect

        parameters = [Parameter(f"x{n}", Parameter.POSITIONAL_ONLY) for n in range(arity)]
        call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return tool(call, name=name, idempotent=True, irreversible=False)


@dataclass(frozen=True)
class _Proposer:
    explorer: Explorer
    learner: Learner

    def plan(self, gate: Gate, state: State, deadline: Deadline) -> list[Move] | None:
        if not (proposal := self.explorer.propose(state.facts)) or not proposal.steps:
            return None
        moves = []
        for name, *arguments in proposal.steps:
            action = self.learner.rules[name].action._replace(
                precondition=(), has_rules=False, idempotent=True, irreversible=False
            )
            rule = Hypothesis(action, GUESS, experiment=f"{proposal.basis} step")
            moves.append(Move(rule, tuple(arguments), is_probe=True))
        return gate.review(moves[: gate.experiments], state)

    def give_up(self, gate: Gate, state: State, deadline: Deadline) -> Stop:
        return Stop("not_found", "nothing is left to try")
