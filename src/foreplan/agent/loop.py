"""One run: observe, plan, take one step, observe, compare, record, and replan on a difference."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foreplan.agent import goals
from foreplan.agent.approval import Approvals
from foreplan.agent.calling import Caller, TimedOut, in_words
from foreplan.agent.doubts import Doubts, returned
from foreplan.agent.experience import Experience
from foreplan.agent.facts import as_changes, as_condition, match
from foreplan.agent.memory import Entry, Memory
from foreplan.agent.observing import Observer
from foreplan.agent.outcome import Event, Outcome, Request, Status, Stop
from foreplan.agent.planning import Planner
from foreplan.agent.searching import Move, Searcher
from foreplan.agent.settings import Settings
from foreplan.agent.timeline import Timeline, in_brief, planned
from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import did_you_mean
from foreplan.core.words import counted, listed
from foreplan.lm.meter import Meter
from foreplan.strips.facts import State, as_call, changed, changes_between, changes_by
from foreplan.strips.rules import Literal, bound

_FIRST_TURN, _LONGEST_TURN = 0.05, 2.0
"""Seconds between looks, while another process makes the same call."""
_LONGEST_WAIT = 30.0


@dataclass(frozen=True)
class Parts:
    """What an agent keeps from run to run."""

    experience: Experience
    searcher: Searcher
    memory: Memory
    settings: Settings
    observe: Callable[[], Any]
    approve: Callable[[Request], Any] | None
    on_event: Callable[[Event], object] | None


class Loop:
    def __init__(
        self,
        parts: Parts,
        caller: Caller,
        model: Meter,
        deadline: Deadline,
        max_steps: int,
        approved: Request | None,
        dry_run: bool,
    ) -> None:
        self._parts, self._experience, self._memory = parts, parts.experience, parts.memory
        self._caller, self._model, self._deadline = caller, model, deadline
        self._max_steps, self._dry_run = max_steps, dry_run
        self._timeline = Timeline(parts.on_event)
        self._approvals = Approvals(parts.approve, approved, caller, self._timeline)
        self._doubts = Doubts(parts.memory, dry_run)
        predicates = parts.experience.predicates
        self._observe = Observer(parts.observe, predicates, parts.settings, caller, deadline)
        self._goal: list[Literal] = []
        self._plan: list[Move] = []
        self._start: State = frozenset()
        self._state: State = frozenset()
        self._surprise = ""
        """Why the plan was dropped."""
        self._calls = 0

    def run(self, goal: goals.Goal) -> Outcome:
        stop = None
        try:
            self._begin(goal)
            stop = self._pursue()
        except Stop as early:
            stop = early
        except OutOfBudget as limit:
            stop = Stop("budget", str(limit))
        finally:
            self._memory.end(stop.status if stop and stop.status != "error" else None)
        return self._outcome(stop)

    def _begin(self, goal: goals.Goal) -> None:
        experience = self._experience
        words = goal if isinstance(goal, str) and goals.is_words(goal) else ""
        self._goal = [] if words else goals.read_facts(goal)
        experience.prepare(self._goal)
        self._start = self._state = self._observe()
        goals.check_absences(self._goal, experience, self._state)
        if words:
            self._read_words(words)
            experience.prepare(self._goal)
        parts = (experience, self._parts.searcher, self._goal, self._model)
        self._planner = Planner(*parts, self._parts.settings, self._deadline)
        earlier = [] if self._dry_run else self._memory.begin(self._goal_texts)
        if earlier:
            self._timeline.add("resume", f"going on after {counted(len(earlier), 'call')}")
            # That run may have gone on until a moment ago.
            self._state = self._observe()
        for entry in earlier:
            if entry.status:
                self._timeline.add_step(entry, " (earlier)")
            if entry.worked is not None and entry.call[0] in experience.tools:
                self._planner.note(entry.given, entry.before, entry.worked, earlier=True)

    def _read_words(self, words: str) -> None:
        approvals = self._approvals
        if (granted := approvals.granted) and granted.words == words:
            self._goal, approvals.reading = goals.read_facts(granted.facts), (words, granted.facts)
            return
        self._goal = goals.from_words(words, self._experience, self._state, self._model)
        if not self._goal:
            raise Stop("not_found", f"the model reads {words!r} as none of the known facts")
        facts, why = tuple(self._goal_texts), f"this is how the model reads {words!r}"
        request = Request("goal", listed(facts), why, facts=facts, words=words)
        if not self._dry_run:
            if not approvals.ask(request):
                raise Stop("denied", f"the goal {request.subject} was not approved")
            approvals.reading, self._state = (words, facts), self._observe()

    def _pursue(self) -> Stop:
        waited, turn = False, _FIRST_TURN
        while True:
            self._caller.sleep()
            self._settle()
            if match(self._goal, self._state) is not None:
                return Stop("solved", "the goal is observed to hold")
            self._deadline.check()
            if self._calls >= self._max_steps and not self._dry_run:
                raise OutOfBudget(f"the limit of {counted(self._max_steps, 'step')} was reached")
            move = self._next_move()
            if self._dry_run:
                return Stop("planned", "a dry run: no tool was called", self._request(move))
            pause = self._backoff(move)
            if not waited and (pause or self._observe.is_stale):
                waited = self._look_again(pause)
            elif (request := self._request(move)) and request != self._approvals.granted:
                approved = self._approvals.ask(request)
                waited = self._look_again()
                if not approved:
                    self._planner.denied.append(move.given)
                    self._drop_plan(f"{request.subject} was not approved")
            elif self._take(move, request):
                waited, turn = False, _FIRST_TURN
            else:
                self._look_again(turn)
                turn = min(2 * turn, _LONGEST_TURN)

    def _next_move(self) -> Move:
        if not self._plan:
            self._plan = self._planner.plan(self._state) or []
            if not self._plan:
                raise self._no_plan()
            self._timeline.add_plan(self._plan, self._state, self._surprise)
        return self._plan[0]

    def _drop_plan(self, why: str) -> None:
        self._plan, self._surprise = [], why

    def _backoff(self, move: Move) -> float:
        failures = len(self._planner.failures.get(move.given, ()))
        if not failures or move.trial or not move.tool.idempotent:
            return 0.0
        return min(self._parts.settings.backoff * 2.0 ** min(failures - 1, 20), _LONGEST_WAIT)

    def _look_again(self, pause: float = 0.0) -> bool:
        """After a wait, the last observation cannot be acted on."""
        self._caller.sleep(min(pause, self._deadline.remaining()))
        before, self._state = self._state, self._observe()
        if changes := as_changes(changes_between(before, self._state)):
            self._timeline.add("change", f"the world changed by itself: {in_brief(changes)}")
            self._drop_plan("the world changed")
        return True

    def _settle(self) -> None:
        for entry in self._doubts.review(self._state):
            if entry.run == self._memory.run:
                self._timeline.add_step(entry, " (seen later)" * bool(entry.worked))
            if entry.worked:
                self._learn(entry)

    def _request(self, move: Move) -> Request | None:
        in_way = self._doubts.in_way_of(move, self._state, self._goal_texts)
        return self._approvals.request(move, in_way)

    def _take(self, move: Move, request: Request | None) -> bool:
        """Make one call, and see what it did. False if another process is making the same."""
        tool, belief, before = move.tool, move.belief, self._state
        predicted = changes_by(belief.action, move.call[1:], before)
        basis = (belief.layer, belief.confidence * belief.reliability, tool.risk, predicted)
        entry = Entry(move.call, tuple(tool.parameters), tool.idempotent, *basis, before=before)
        if not self._memory.intend(entry, self._observe.at):
            return False
        if request:
            self._approvals.granted = None
            self._doubts.overrule(request.doubts, move)
        self._calls += 1
        self._planner.trials += bool(move.trial)
        seconds = min(tool.timeout or self._parts.settings.timeout, self._deadline.remaining())
        result, error, started = None, "", time.perf_counter()
        try:
            result = self._caller(tool.ready(move.call), seconds)
        except TimedOut:
            entry.status, error = "timeout", f"no answer in {seconds:.3g} s"
        except Exception as raised:
            entry.status, error = "error", in_words(raised)
        seconds = time.perf_counter() - started
        try:
            self._state = self._observe()
        except (Stop, OutOfBudget):
            self._timeline.add_step(entry, error=error, seconds=seconds, result=result)
            raise
        made = self._doubts.judge(entry, move, result, self._state)
        step = self._timeline.add_step(entry, error=error, seconds=seconds, result=result)
        self._learn(entry)
        self._plan = [m._replace(call=bound(m.call, made)) if made else m for m in self._plan[1:]]
        if step.status != "done" or self._state != changed(before, entry.observed):
            self._drop_plan(f"{step.call} did not go as predicted")
        elif not self._plan or self._plan[0].given in self._planner.looping:
            self._drop_plan(f"{step.call} was not enough")
        return True

    def _learn(self, entry: Entry) -> None:
        if entry.call[0] in self._experience.tools:
            self._planner.note(entry.given, entry.before, bool(entry.worked))
            if news := self._experience.learn(entry):
                self._timeline.add("learned", news)

    def _no_plan(self) -> Stop:
        planner = self._planner
        lacking = [one for one in self._goal if match([one], self._state) is None] or self._goal
        reason = f"no known way leads to {in_brief(list(map(as_condition, lacking)))}"
        gaps = planner.gaps(self._state)
        status: Status = "denied" if planner.denied else "loop" if planner.looping else "not_found"
        if status == "loop":
            reason = f"the run goes in circles, and {reason}"
        reason += f": {'; '.join(gaps[:6])}" if gaps else ""
        known = goals.known_names(self._experience, self._state)
        hints = [did_you_mean(atom[0], known) for atom, _ in lacking if atom[0] not in known]
        return Stop(status, reason + next((f".{hint}" for hint in hints if hint), ""))

    @property
    def _goal_texts(self) -> list[str]:
        return list(map(as_condition, self._goal))

    def _outcome(self, stop: Stop) -> Outcome:
        timeline, model, reason = self._timeline, self._model, stop.reason
        own = [one for one in self._memory.doubts() if one.id in timeline.steps]
        unknown = [as_call(one.given) for one in own if not returned(one)]
        if unknown and stop.status != "needs_approval":
            reason += f". It is not known whether {in_brief(unknown)} took effect"
        timeline.add("stop", reason)
        return Outcome(
            stop.status,
            reason,
            self._goal_texts,
            verified=stop.status == "solved",
            steps=list(timeline.steps.values()),
            plan=[] if stop.status == "solved" else list(planned(self._plan, self._state)),
            pending=stop.pending,
            wrong_rules=self._experience.wrong_rules(),
            replans=sum(event.kind == "replan" for event in timeline.events),
            start=list(map(as_call, sorted(self._start))),
            state=list(map(as_call, sorted(self._state))),
            timeline=timeline.events,
            method="agent",
            seconds=timeline.seconds,
            **model.spent(),
        )
