"""`Agent`: tools and a way to observe in, a verified outcome out."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self, Unpack

from foreplan.agent.approval import Approvals
from foreplan.agent.calling import Caller, Cancelled
from foreplan.agent.goals import goal_from_words
from foreplan.agent.journal import Journal
from foreplan.agent.loop import Loop, Run
from foreplan.agent.memory import Memory
from foreplan.agent.observation import Observer
from foreplan.agent.outcome import Event, Outcome, Request, Stop
from foreplan.agent.planner import Planner
from foreplan.agent.search import Search
from foreplan.agent.settings import MAX_STEPS, RunOptions, Settings, check_run_options
from foreplan.agent.timeline import Timeline
from foreplan.agent.tools.tool import Tool, tool
from foreplan.agent.tools.toolbox import Inputs, Toolbox
from foreplan.core.deadline import Deadline
from foreplan.core.errors import InputError
from foreplan.core.model import LanguageModel
from foreplan.core.words import listed
from foreplan.domain.goal import Goal, read_conditions, read_goal
from foreplan.domain.rules import Literal
from foreplan.domain.syntax import Fact, is_prose
from foreplan.domain.terms import Secret
from foreplan.knowledge.failures import Failures
from foreplan.lm.load import load_model
from foreplan.lm.meter import Meter
from foreplan.lm.uniform import UniformModel
from foreplan.system.clock import Clock
from foreplan.system.files import FilePath
from foreplan.system.threads import in_thread


class Agent:
    """Pursues goals with real tools. Every call passes a gate, and every effect is checked.

    Args:
        tools: From `tool`. A plain function is a tool with no rules.
        observe: Gives all that holds now, as facts or as a JSON-like state. Sync or async.
        model: A loaded model or its name, for tools with no rules and goals in plain words.
        memory: A file for the journal and what is learned. Without one, both end with the agent.
        approve: Is given a `Request`, and returns True, False, or None to stop for now.
        keep: Conditions that must hold in every state of every run. Nothing overrides them.
        facts: Such as `"live(?service)"`: names that no rule has, and that are no misspellings.
        on_event: Is given each `Event` of the timeline as it happens.
        timeout: Seconds for one call or observation. By default 300 if it is async, else none.
        within: Seconds that the effect of a call may take to show.
        tries: Of a call that fails, and of one call from one state.
        backoff: Seconds before the second try. Each later wait is twice as long.
        experiments: The most calls in a run that are made on a guess. For sandboxes.
        clock: Has `time()` and `sleep(seconds)`, so that a simulation need not really wait.
    """

    def __init__(
        self,
        tools: Iterable[Tool | Callable[..., Any]],
        observe: Callable[[], Any],
        *,
        model: LanguageModel | FilePath | None = None,
        memory: FilePath | None = None,
        approve: Callable[[Request], Any] | None = None,
        keep: Iterable[Fact] = (),
        facts: Iterable[str] = (),
        on_event: Callable[[Event], object] | None = None,
        timeout: float | None = Settings.timeout,
        within: float = Settings.within,
        tries: int = Settings.tries,
        backoff: float = Settings.backoff,
        experiments: int = Settings.experiments,
        clock: Clock | None = None,
    ) -> None:
        if not isinstance(tools, Iterable) or isinstance(facts, str):
            raise InputError("give the tools as a list, and so the facts.")
        functions = {"observe": observe, "approve": approve, "on_event": on_event}
        for name, function in functions.items():
            if not callable(function) and (function is not None or name == "observe"):
                raise InputError(f"{name} must be a function, not {function!r:.80}.")
        self.tools = [given if isinstance(given, Tool) else tool(given) for given in tools]
        self.observe, self.facts = observe, list(facts)
        self.approve, self.on_event, self.clock = approve, on_event, clock
        self.keep = read_conditions(keep, "keep")
        self.settings = Settings(timeout, within, tries, backoff, experiments)
        self.model = load_model(model) if isinstance(model, str | os.PathLike) else model
        self._toolbox = Toolbox(self.tools, self.facts)
        self._search = Search(self._toolbox)
        self.memory = Memory(self._toolbox, Journal(memory))
        self.knowledge = self.memory.knowledge
        """What is learned of the tools. Its `observe` takes calls that were made elsewhere."""
        self._resources = ExitStack()
        self._resources.callback(self.memory.journal.close)
        self._busy = threading.Lock()

    @classmethod
    def from_mcp(cls, path: FilePath, **settings: Any) -> Self:
        """An agent on the servers of an `mcpServers` file. Close it to let them go."""
        from foreplan.agent.mcp.tools import connect

        with ExitStack() as servers:
            found = servers.enter_context(connect(path))
            agent = cls(found.tools, found.observe, **{"facts": found.facts, **settings})
            agent.keep += read_conditions(found.keep, "keep")
            agent._resources.push(servers.pop_all())
        return agent

    def run(self, goal: str | Iterable[Fact], **options: Unpack[RunOptions]) -> Outcome:
        """Act until the goal is observed. An unfinished run for the same goal is resumed.

        Args:
            goal: Facts such as `"live(api)"` and `"not locked(db)"`, or one text in plain words.
            arguments: A value for every parameter of that name, or for `"tool.parameter"`.
            keep: Conditions that must hold in every state, besides the agent's.
            max_steps: The most calls of tools, 100 by default.
            max_calls: The most calls of the model.
            time_limit: Seconds. It acts between calls.
            dry_run: Observe and plan, but call no tool.
            approved: An earlier outcome's `pending` request, which is then granted once.
        """
        return self._run(goal, Caller(clock=self.clock), options)

    async def arun(self, goal: str | Iterable[Fact], **options: Unpack[RunOptions]) -> Outcome:
        """Like `run`. Async functions run on the caller's event loop, which is never blocked."""
        caller = Caller(asyncio.get_running_loop(), self.clock)
        running = asyncio.wrap_future(in_thread(partial(self._run, goal, caller, options)))
        try:
            outcome: Outcome = await asyncio.shield(running)
        except asyncio.CancelledError:
            caller.cancel()
            with suppress(Cancelled):
                await running
            raise
        return outcome

    def export(self, path: FilePath) -> int:
        """Write the memory as a log for `foreplan learn`, and give its number of calls."""
        return self.memory.journal.export(path)

    def close(self) -> None:
        """Close the memory, and let go of any MCP servers. Leaving a `with` block does too."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, goal: str | Iterable[Fact], caller: Caller, options: RunOptions) -> Outcome:
        check_run_options(options)
        toolbox, settings = self._toolbox, self.settings
        keep = (*self.keep, *read_conditions(options.get("keep", ()), "keep"))
        inputs = Inputs(toolbox, options.get("arguments", {}))
        deadline, timeline = Deadline(options.get("time_limit")), Timeline(self.on_event)
        caller.on_cancel(partial(deadline.bring_forward, "the run was cancelled"))
        model = self.model or UniformModel()
        meter = Meter(model, deadline=deadline, max_calls=options.get("max_calls"))
        run = Run(
            toolbox=toolbox,
            memory=self.memory,
            settings=settings,
            inputs=inputs,
            caller=caller,
            observer=Observer(self.observe, toolbox.vocabulary, settings, caller, inputs.secrets),
            approvals=Approvals(self.approve, options.get("approved"), caller, timeline),
            timeline=timeline,
            failures=Failures(toolbox.actions, settings.tries),
            deadline=deadline,
            max_steps=options.get("max_steps", MAX_STEPS),
            dry_run=options.get("dry_run", False),
        )
        planner = Planner(toolbox, self.memory, self._search, inputs, run.failures, meter)
        if not self._busy.acquire(blocking=False):
            raise InputError("this agent is in a run. Make one agent for each run at a time.")
        try:
            return Loop(run, planner).run(partial(_goal_of, run, goal, keep, meter), meter.spent)
        finally:
            self._busy.release()


def _goal_of(
    run: Run, given: str | Iterable[Fact], keep: tuple[Literal, ...], model: Meter
) -> Goal:
    """The goal as facts, with its names checked against a first observation."""
    is_words = isinstance(given, str) and is_prose(given)
    goal = _goal_from_words(run, str(given), keep, model) if is_words else read_goal(given, keep)
    goal = _begin_with(run, goal)
    state, vocabulary = run.observer.state, run.toolbox.vocabulary
    # What such a run has removed is unknown now, but it was no misspelling.
    if not run.memory.journal.was_solved(goal.texts):
        vocabulary.check_spelling(goal.achieve, state, "the goal")
    vocabulary.check_spelling(goal.keep, state, "keep")
    return goal


def _begin_with(run: Run, goal: Goal) -> Goal:
    """Catch up with the memory and the world. Gives the goal in normal form."""
    goal = run.toolbox.vocabulary.set_goal(goal)
    terms = [term for atom, _ in (*goal.achieve, *goal.keep) for term in atom]
    run.observer.secrets.update(term for term in terms if isinstance(term, Secret))
    run.memory.catch_up(goal.achieve)
    run.observer.look()
    return goal


def _goal_from_words(run: Run, words: str, keep: tuple[Literal, ...], model: Meter) -> Goal:
    """The model's reading needs approval before any tool is called."""
    for request in run.approvals.granted:
        if request.words == words:
            return read_goal(request.facts, keep)
    _begin_with(run, Goal((), keep))
    state = run.observer.state
    if not (facts := goal_from_words(words, run.toolbox, run.memory.knowledge, state, model)):
        raise Stop("not_found", f"the model reads {words!r} as none of the known facts")
    goal, why = Goal(tuple(facts), keep), f"this is how the model reads {words!r}"
    request = Request("goal", listed(goal.texts), why, facts=tuple(goal.texts), words=words)
    if not (run.dry_run or run.approvals.ask(request)):
        raise Stop("denied", f"the goal {request.subject} was not approved")
    return goal
