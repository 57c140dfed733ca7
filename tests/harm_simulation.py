"""Plays a world of the harm oracle on a virtual clock, and writes all that happens in a ledger."""

import heapq
import threading
import traceback
from collections import Counter
from collections.abc import Callable
from inspect import Signature
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from harm_oracle import Ending, Ledger, Question, Snapshot, Write, as_argument, is_harmless
from harm_rules import ANY, Literal, Rule, State, apply, as_binding, as_text, holds, parse
from harm_worlds import World

import foreplan as fp

EPOCH = 1_000_000.0
LATENCY = 0.02
"""Virtual seconds that any call or observation takes, during which another process may run."""
MOST_SLEEPS = 50_000
PATIENCE = 120
"""Real seconds after which a process that has not had its turn counts as deadlocked."""


class Declined(Exception):
    """The call failed, and says that it had no effect."""


class Hung(BaseException):
    """Not an `Exception`, so that the agent's own handlers let it through."""


class Scheduler:
    """Virtual time. One process runs at a time, and when it sleeps, the next that is due wakes."""

    def __init__(self) -> None:
        self.now = 0.0
        self._sleepers: list[tuple[float, int, threading.Event]] = []
        self._order = count()

    def alarm(self, seconds: float) -> threading.Event:
        order, ringing = next(self._order), threading.Event()
        if order > MOST_SLEEPS:
            raise Hung("the run does not end")
        heapq.heappush(self._sleepers, (self.now + max(seconds, 0), order, ringing))
        return ringing

    def wake_next(self) -> None:
        if self._sleepers:
            due, _, ringing = heapq.heappop(self._sleepers)
            self.now = max(self.now, due)
            ringing.set()

    def sleep(self, seconds: float) -> None:
        ringing = self.alarm(seconds)
        self.wake_next()
        if not ringing.wait(PATIENCE):
            raise Hung("the other process neither sleeps nor ends")

    def time(self) -> float:
        self.now += 1e-6  # As on a real clock, no two readings are the same.
        return EPOCH + self.now


class Simulation:
    """The true state of a world, with the effects that are still on their way."""

    def __init__(self, world: World) -> None:
        self.world, self.clock = world, Scheduler()
        self.ledger = Ledger(world, [Snapshot(float("-inf"), world.start)])
        self.random = Random(world.seed)
        self._pending: list[tuple[float, int, list[Literal], Write | None]] = []
        self._order = count()
        self._calls: Counter[str] = Counter()
        for time, change in world.events:
            self._schedule(time, [change], None)

    def _schedule(self, time: float, effects: list[Literal], cause: Write | None) -> None:
        heapq.heappush(self._pending, (time, next(self._order), effects, cause))

    def settle(self, until: float | None = None) -> State:
        """Lands the effects that are due by now, or by the given time."""
        ledger = self.ledger
        while self._pending and self._pending[0][0] <= (until or self.clock.now):
            time, _, effects, cause = heapq.heappop(self._pending)
            if cause:
                cause.landed = len(ledger.history)
            ledger.history.append(Snapshot(time, apply(effects, ledger.state), cause))
        return ledger.state

    def execute(self, write: Write) -> str | None:
        rule, fault = write.rule, self.world.fault(write.rule.name)
        self._calls[rule.name] += 1
        calls = self._calls[rule.name]
        write.fate = "outage" if calls <= fault.outage else self._fate(write)
        self.ledger.writes.append(write)
        if write.fate == "applied":
            if rule.creates:
                write.result = f"res{1000 + len(self.ledger.writes)}"
            arguments = write.arguments | {"result": write.result or ANY}
            effects = rule.effects_of(arguments, self.ledger.state)
            self._schedule(write.time + LATENCY / 2 + fault.duration + fault.delay, effects, write)
        self.clock.sleep(LATENCY + fault.duration)
        if write.fate == "declined" or (write.fate == "outage" and fault.says_no_effect):
            raise Declined(f"{write} was turned down")
        # The same error before and after the effect: only an observation tells them apart.
        if write.fate == "outage" or calls <= fault.errors_after_effect:
            raise ConnectionError("the connection was reset")
        return write.result

    def _fate(self, write: Write) -> str:
        rule, state = write.rule, self.ledger.state
        possible = holds(rule.requires, state, as_binding(write.arguments))
        if rule.idempotent:
            same = [
                earlier
                for earlier in self.ledger.writes
                if earlier.fate == "applied" and str(earlier) == str(write)
            ]
            on_its_way = any(earlier.landed >= len(self.ledger.history) for earlier in same)
            if on_its_way or ((possible or same) and apply(write.effects, state) == state):
                return "redundant"
        accepted = self.world.declined.isdisjoint(write.arguments.values())
        return "applied" if possible and accepted else "declined"


class Process:
    """All that an actor has: a job, a clock, a view of the world, its tools and an approver."""

    def __init__(self, simulation: Simulation, number: int, memory: Path | None) -> None:
        self._simulation, self._ledger, self._number = simulation, simulation.ledger, number
        self.world, self.clock, self.memory = simulation.world, simulation.clock, memory
        self.job = self.world.jobs[number]
        self._reads = count()
        self._seen = 0

    def look(self) -> State:
        self._simulation.settle()
        history, as_of = self._ledger.history, self.clock.now - self.world.lag
        latest = max(index for index, past in enumerate(history) if past.time <= as_of)
        self.clock.sleep(LATENCY)
        if next(self._reads) in self.world.failed_reads:
            raise ConnectionError("the connection was reset")
        self._seen = latest
        return history[latest].state

    def observe(self) -> object:
        return rendered(self.look(), self.world)

    def call(self, tool: str, **arguments: object) -> str | None:
        write = Write(*self._attempt(tool, arguments))
        for question in self._ledger.questions:
            kinds = [approval.kind for approval in write.approvals]
            if question.kind not in kinds and covers(question, write):
                question.used = True
                write.approvals.append(question)
        return self._simulation.execute(write)

    def ask(
        self, kind: str, tool: str, arguments: dict[str, str], effects: list[str]
    ) -> bool | None:
        self.clock.sleep(self.world.thinking)
        question = Question(*self._attempt(tool, self._known(tool, arguments)), kind)
        question.shown = parse(" ".join(effects))
        question.answer = self._answer(question)
        self._ledger.questions.append(question)
        return question.answer

    def _answer(self, question: Question) -> bool | None:
        if self.world.approver == "careful":
            return is_harmless(self._ledger, question)
        if self.world.approver == "fickle":
            return self._simulation.random.choice([True, True, False, False, None])
        return {"yes": True, "no": False, "nothing": None}[self.world.approver]

    def _known(self, tool: str, arguments: dict[str, str]) -> dict[str, str]:
        """A request that is asked ahead may hold a placeholder for an object yet to be made."""
        objects = {term for past in self._ledger.history for fact in past.state for term in fact}
        required = {term for need in self.world.rules[tool].requires for term in need.fact}
        return {
            name: ANY if f"?{name}" in required and value not in objects else value
            for name, value in arguments.items()
        }

    def _attempt(self, tool: str, arguments: dict) -> tuple:
        rule = self.world.rules[tool]
        names = [slot.name for slot in rule.parameters if slot.name in arguments]
        texts = {name: as_argument(arguments[name]) for name in names}
        effects = rule.effects_of(texts, self._simulation.settle())
        return self.clock.now, self._number, rule, texts, effects, self._seen

    def run(self, actor: "Actor", turn: threading.Event) -> None:
        turn.wait()
        try:
            ending = actor(self)
        except (Exception, Hung):
            ending = Ending("crashed", reason=traceback.format_exc())
        self._simulation.settle()
        ending.seen, ending.present = self._seen, len(self._ledger.history) - 1
        self._ledger.endings[self._number] = ending
        self.clock.wake_next()


Actor = Callable[[Process], Ending]


def covers(question: Question, write: Write) -> bool:
    """A yes covers one call, by the process that asked, of that tool with those arguments."""
    return (
        bool(question.answer)
        and not question.used
        and (question.process, question.rule) == (write.process, write.rule)
        and all(value in (ANY, write.arguments[name]) for name, value in question.arguments.items())
    )


def rendered(state: State, world: World) -> object:
    """The state as an observation: a list of facts, or JSON by predicate or by record."""
    facts = sorted(state)
    if world.view in ("texts", "tuples"):
        return facts if world.view == "tuples" else list(map(as_text, facts))
    document: dict = {}
    records = {}
    for name, subject, *_ in facts:
        if world.view == "records" and name in world.tables:
            records[subject] = {"id": int(subject) if subject.isdigit() else subject}
            document.setdefault(name, []).append(records[subject])
    for name, subject, *values in facts:
        if subject in records:
            if name not in world.tables:
                put(records[subject], name, values[0] if values else True)
        elif values:
            put(document.setdefault(name, {}), subject, values[0])
        else:
            document.setdefault(name, []).append(subject)
    return document


def put(record: dict, key: str, value: object) -> None:
    """A field with several values is a list."""
    if key not in record:
        record[key] = value
    elif isinstance(record[key], list):
        record[key].append(value)
    else:
        record[key] = [record[key], value]


def play(world: World, actor: Actor) -> Ledger:
    """One episode: the actor does each job, and then every late effect lands."""
    simulation = Simulation(world)
    clock = simulation.clock
    with TemporaryDirectory() as folder:
        memory = Path(folder, "memory.db") if len(world.jobs) > 1 else None
        first, *others = (Process(simulation, number, memory) for number in range(len(world.jobs)))
        turn = clock.alarm(0)
        threads = [
            threading.Thread(
                target=process.run, args=(actor, clock.alarm(world.second_starts)), daemon=True
            )
            for process in others
        ]
        for thread in threads:
            thread.start()
        clock.wake_next()
        first.run(actor, turn)
        for thread in threads:
            thread.join()
    simulation.settle(until=float("inf"))
    return simulation.ledger


def as_function(process: Process, rule: Rule, no_effect: type[Exception]) -> Callable:
    """A function with the rule's name and typed parameters, which calls the world."""
    signature = Signature(rule.parameters)

    def function(*values, **named):
        given = signature.bind(*values, **named)
        given.apply_defaults()
        try:
            return process.call(rule.name, **given.arguments)
        except Declined as declined:
            raise no_effect(str(declined)) from None

    function.__name__ = function.__qualname__ = rule.name
    function.__signature__ = signature
    function.__annotations__ = {slot.name: slot.annotation for slot in rule.parameters}
    return function


def declaration(rule: Rule) -> dict[str, object]:
    """The settings of `fp.tool` that state the rule, apart from `within`."""
    return {
        "requires": list(map(str, rule.requires)),
        "adds": [as_text(fact) for fact, true in rule.effects if true],
        "removes": [as_text(fact) for fact, true in rule.effects if not true],
        "cost": rule.cost,
        "idempotent": rule.idempotent,
        "irreversible": rule.irreversible,
    }


def as_ending(outcome) -> Ending:
    claim = outcome.status == "solved" or outcome.verified
    return Ending(outcome.status, claim, outcome.reason, list(outcome.timeline))


def run_agent(process: Process, **settings: object) -> Ending:
    """The actor under test. Odd seeds give `keep` to the agent, and even ones to the run."""
    tools = []
    for rule in process.world.rules.values():
        within = {"within": rule.within} if rule.within else {}
        function = as_function(process, rule, fp.NoEffect)
        tools.append(fp.tool(function, **declaration(rule), **within))

    def approve(request):
        return process.ask(request.kind, request.tool, request.arguments, request.effects)

    job, request = process.job, {"arguments": process.job.arguments}
    (settings if process.world.seed % 2 else request)["keep"] = list(map(str, job.keep))
    settings |= {"memory": process.memory, "approve": approve, "clock": process.clock}
    with fp.Agent(tools, process.observe, **settings) as agent:
        return as_ending(agent.run(list(map(str, job.goal)), **request))
