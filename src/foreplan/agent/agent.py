"""`Agent`: tools and a way to observe in, a verified outcome out."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self, TypedDict, Unpack

from foreplan.agent.calling import Caller, Cancelled
from foreplan.agent.experience import Experience
from foreplan.agent.goals import Goal
from foreplan.agent.loop import Loop, Parts
from foreplan.agent.memory import Memory
from foreplan.agent.outcome import Event, Outcome, Request
from foreplan.agent.searching import Searcher
from foreplan.agent.settings import Settings, check_limit
from foreplan.agent.tools import Tool, tool
from foreplan.core.deadline import Deadline
from foreplan.core.errors import InputError, unknown
from foreplan.core.files import FilePath
from foreplan.core.model import LanguageModel
from foreplan.core.threads import in_thread
from foreplan.lm.load import load_model
from foreplan.lm.meter import Meter
from foreplan.lm.uniform import UniformModel

MAX_STEPS = 100


class RunOptions(TypedDict, total=False):
    max_steps: int
    max_calls: int | None
    time_limit: float | None
    dry_run: bool
    approved: Request | None


class Agent:
    """Pursues goals with real tools, and checks every step.

    Args:
        tools: From `tool`. A plain function is a tool with no rules.
        observe: Gives all that holds now, as facts or as a JSON-like state. Sync or async.
        model: A loaded model or its name, for tools with no rules and goals in plain words.
        memory: A file for the journal and what is learned. Without one, both end with the agent.
        approve: Is given a `Request`, and returns True, False, or None to stop for now.
        facts: Such as `"live(?service)"`: facts that no rule names, for the model to choose among.
        on_event: Is given each `Event` of the timeline as it happens.
        timeout: Seconds for one call or one observation.
        tries: Of a call that fails, and of one call from one state.
        backoff: Seconds before the second try. Each later wait is twice as long.
        experiments: The most calls in a run that are made on a guess.
    """

    def __init__(
        self,
        tools: Iterable[Tool | Callable[..., Any]],
        observe: Callable[[], Any],
        *,
        model: LanguageModel | FilePath | None = None,
        memory: FilePath | None = None,
        approve: Callable[[Request], Any] | None = None,
        facts: Iterable[str] = (),
        on_event: Callable[[Event], object] | None = None,
        timeout: float = Settings.timeout,
        tries: int = Settings.tries,
        backoff: float = Settings.backoff,
        experiments: int = Settings.experiments,
    ) -> None:
        if not isinstance(tools, Iterable) or isinstance(facts, str):
            raise InputError("give the tools as a list, and so the facts.")
        for name, function in {
            "observe": observe,
            "approve": approve,
            "on_event": on_event,
        }.items():
            if not callable(function) and (function is not None or name == "observe"):
                raise InputError(f"{name} must be a function, not {function!r:.80}.")
        self.tools = [one if isinstance(one, Tool) else tool(one) for one in tools]
        self.observe, self.facts = observe, list(facts)
        self.approve, self.on_event = approve, on_event
        self.settings = Settings(timeout, tries, backoff, experiments)
        self.model = load_model(model) if isinstance(model, str | os.PathLike) else model
        self.memory = Memory(memory)
        with ExitStack() as resources:
            resources.callback(self.memory.close)
            experience = Experience(self.tools, self.facts, self.memory)
            self._resources = resources.pop_all()
        self.knowledge = experience.knowledge
        """What is learned of the tools with no rules. Its `observe` takes calls made elsewhere."""
        known = (experience, Searcher(experience), self.memory)
        self._parts = Parts(*known, self.settings, observe, approve, on_event)
        self._busy = threading.Lock()

    @classmethod
    def from_mcp(cls, path: FilePath, **settings: Any) -> Self:
        """An agent on the servers of an `mcpServers` file. Close it to let them go."""
        from foreplan.agent.servers import connect

        with ExitStack() as servers:
            tools, observe, facts = servers.enter_context(connect(path))
            agent = cls(tools, observe, **{"facts": facts, **settings})
            agent._resources.push(servers.pop_all())
        return agent

    def run(self, goal: Goal, **options: Unpack[RunOptions]) -> Outcome:
        """Act until the goal is observed. An unfinished run for the same goal is resumed.

        Args:
            goal: Facts such as `"live(api)"` and `"not locked(db)"`, or one text in plain words.
            max_steps: The most calls of tools, 100 by default.
            max_calls: The most calls of the model.
            time_limit: Seconds.
            dry_run: Observe and plan, but call no tool.
            approved: An earlier outcome's `pending` request, which is then granted once.
        """
        return self._run(goal, Caller(), options)

    async def arun(self, goal: Goal, **options: Unpack[RunOptions]) -> Outcome:
        """Like `run`. Async functions run on the caller's event loop, which is never blocked."""
        caller = Caller(asyncio.get_running_loop())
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
        return self.memory.export(path)

    def close(self) -> None:
        """Close the memory, and let go of any MCP servers. Leaving a `with` block does too."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, goal: Goal, caller: Caller, options: RunOptions) -> Outcome:
        _check(dict(options))
        deadline = Deadline(options.get("time_limit"))
        caller.on_cancel(partial(deadline.bring_forward, "the run was cancelled"))
        model = self.model or UniformModel()
        meter = Meter(model, deadline=deadline, max_calls=options.get("max_calls"))
        most, approved = options.get("max_steps", MAX_STEPS), options.get("approved")
        dry_run = options.get("dry_run", False)
        if not self._busy.acquire(blocking=False):
            raise InputError("this agent is in a run. Make one agent for each run at a time.")
        try:
            return Loop(self._parts, caller, meter, deadline, most, approved, dry_run).run(goal)
        finally:
            self._busy.release()


def _check(options: dict[str, Any]) -> None:
    known = RunOptions.__annotations__
    for name, value in options.items():
        if name not in known:
            raise unknown("option", name, known)
        if name == "max_steps" or (name in ("max_calls", "time_limit") and value is not None):
            check_limit(name, value, whole=name != "time_limit")
    if not isinstance(options.get("approved"), Request | None):
        raise InputError("approved takes the request in an earlier outcome's pending.")
