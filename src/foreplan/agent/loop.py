"""One run: observe, plan, take one step, observe, compare, record, and replan on a difference."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from foreplan.agent import doubts, goals
from foreplan.agent.calling import Caller, TimedOut
from foreplan.agent.experience import Experience
from foreplan.agent.facts import NEW_OBJECTS, as_changes, as_condition, facts_of, match
from foreplan.agent.memory import Entry, Memory
from foreplan.agent.outcome import Event, Outcome, Request, Status, StepStatus
from foreplan.agent.planning import Planner
from foreplan.agent.searching import Move, Searcher
from foreplan.agent.settings import Settings
from foreplan.agent.timeline import Timeline, in_brief, planned
from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import counted, listed
from foreplan.lm.meter import Meter
from foreplan.strips.facts import State, as_call, changed, changes_between, changes_by
from foreplan.strips.rules import Literal, bound
from foreplan.worlds.corrections import took_effect

_STALE_SECONDS = 1.0
_TURN_SECONDS = 0.05
_LONGEST_WAIT = 30.0
_ERROR_LENGTH = 300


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


class _Stop(Exception):
    def __init__(self, status: Status, reason: str, pending: Request | None = None) -> None:
        self.status, self.reason, self.pending = status, reason, pending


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
        self._max_steps, self._granted, self._dry_run = max_steps, approved, dry_run
        self._timeline = Timeline(parts.on_event)
        self._goal: list[Literal] = []
        self._plan: list[Move] = []
        self._start: State = frozenset()
        self._state: State = frozenset()
        self._observed_at = 0.0
        self._surprise = ""
        """Why the plan was dropped."""
        self._doubts: list[Entry] = []
        self._waived: set[int] = set()
        """Calls in doubt, in spite of which the approver has let the run go on."""
        self._calls = 0

    def run(self, goal: goals.Goal) -> Outcome:
        stop = None
        try:
            self._begin(goal)
            stop = self._pursue()
        except _Stop as early:
            stop = early
        except OutOfBudget as limit:
            stop = _Stop("budget", str(limit))
        finally:
            self._memory.end(stop.status if stop and stop.status != "error" else None)
        return self._outcome(stop)

    def _begin(self, goal: goals.Goal) -> None:
        experience = self._experience
        words = goal if isinstance(goal, str) and goals.is_words(goal) else ""
        self._goal = [] if words else goals.read_facts(goal)
        experience.prepare(self._goal)
        self._start = self._state = self._observe(first=True)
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
        granted, why = self._granted, f"this is how the model reads {words!r}"
        if granted and granted.kind == "goal" and granted.reason == why:
            self._goal = goals.read_facts(granted.facts)
            return
        self._goal = goals.from_words(words, self._experience, self._state, self._model)
        if not self._goal:
            raise _Stop("not_found", f"the model reads {words!r} as none of the known facts")
        request = Request("goal", listed(self._goal_texts), why, facts=tuple(self._goal_texts))
        if not self._dry_run:
            if not self._ask(request):
                raise _Stop("denied", f"the goal {request.subject} was not approved")
            self._state = self._observe()

    def _pursue(self) -> _Stop:
        waited = False
        while True:
            self._caller.sleep()
            self._settle()
            if match(self._goal, self._state) is not None:
                return _Stop("solved", "the goal is observed to hold")
            self._deadline.check()
            if self._calls >= self._max_steps and not self._dry_run:
                raise OutOfBudget(f"the limit of {counted(self._max_steps, 'step')} was reached")
            move = self._next_move()
            if self._dry_run:
                return _Stop("planned", "a dry run: no tool was called", self._request(move))
            pause = self._backoff(move)
            if not waited and (pause or time.time() - self._observed_at > _STALE_SECONDS):
                waited = self._look_again(pause)
            elif (request := self._request(move)) and request != self._granted:
                if self._ask(request):
                    self._granted, waited = request, self._look_again()
                else:
                    self._planner.denied.append(move.given)
                    self._drop_plan(f"{request.subject} was not approved")
            elif self._take(move, request):
                waited = False
            else:
                self._look_again(_TURN_SECONDS)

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

    def _observe(self, first: bool = False) -> State:
        settings, predicates = self._parts.settings, self._experience.predicates
        for attempt in range(settings.tries):
            self._caller.sleep(settings.backoff * attempt)
            began = time.time()
            try:
                # Even at the time limit, what the last call did is worth a moment.
                seconds = min(settings.timeout, max(self._deadline.remaining(), _STALE_SECONDS))
                state = self._caller(self._look, seconds)
            except (Exception, TimedOut) as error:
                self._deadline.check()
                problem = "timed out" if isinstance(error, TimedOut) else f"raised {_told(error)}"
                continue
            state = facts_of(state)
            if first:
                predicates.check(state)
            self._observed_at = began
            return predicates.regular(state)
        raise _Stop("error", f"nothing can be confirmed: observe {problem}")

    def _look(self) -> object:
        """A generator or a cursor does its work only when it is read."""
        seen = self._parts.observe()
        return list(seen) if isinstance(seen, Iterator) else seen

    def _look_again(self, pause: float = 0.0) -> bool:
        """After a wait, the last observation cannot be acted on."""
        self._caller.sleep(min(pause, self._deadline.remaining()))
        before, self._state = self._state, self._observe()
        if changes := as_changes(changes_between(before, self._state)):
            self._timeline.add("change", f"the world changed by itself: {in_brief(changes)}")
            self._drop_plan("the world changed")
        return True

    def _settle(self) -> None:
        """Close the calls in doubt whose effect can now be seen, and those that a crash left."""
        self._doubts = []
        for entry in self._memory.doubts():
            made = doubts.seen_effect(entry, self._state)
            if made is not None and entry.status and entry.run != self._memory.run:
                # So long after, the effect need not be that call's: it teaches nothing.
                self._memory.settle([] if self._dry_run else [entry.id])
                continue
            if made is not None:
                doubts.name_results(entry, made)
                entry.status, entry.observed, entry.worked = "done", entry.predicted, True
            elif entry.status:
                self._doubts.append(entry)
                continue
            else:
                entry.status = "interrupted"
                self._doubts += [entry] * (not entry.idempotent)
            if self._dry_run:
                continue
            self._memory.record(entry, in_doubt=not (entry.worked or entry.idempotent))
            if entry.run == self._memory.run:
                self._timeline.add_step(entry, " (seen later)" * bool(entry.worked))
            if entry.worked:
                self._learn(entry)

    def _request(self, move: Move) -> Request | None:
        predicted = changes_by(move.belief.action, move.call[1:], self._state)
        blocking = [
            entry
            for entry in self._doubts
            if entry.id not in self._waived or entry.given == move.given
            if doubts.stands_in_way(
                entry, move, predicted, self._memory.is_own(entry, self._goal_texts)
            )
        ]
        return doubts.request_for(move, blocking)

    def _ask(self, request: Request) -> bool:
        approve = self._parts.approve
        answer = self._caller(partial(approve, request)) if approve else None
        if answer is None:
            self._timeline.add("approval", f"nobody has approved {request}")
            reason = f"{request.subject} needs approval: {request.reason}"
            raise _Stop("needs_approval", reason, request)
        if answer not in (True, False):  # "no" would count as true.
            raise InputError(f"approve must return True, False or None, not {answer!r:.80}.")
        verdict = "approved" if answer else "denied"
        self._timeline.add("approval", f"{verdict} {request}", approved=bool(answer))
        return bool(answer)

    def _take(self, move: Move, request: Request | None) -> bool:
        """Make one call, and see what it did. False if another process is making the same."""
        tool, belief, before = move.tool, move.belief, self._state
        predicted = changes_by(belief.action, move.call[1:], before)
        basis = (belief.layer, belief.confidence * belief.reliability, tool.risk, predicted)
        entry = Entry(move.call, tuple(tool.parameters), tool.idempotent, *basis, before=before)
        if not self._memory.intend(entry, self._observed_at):
            return False
        if request:
            self._granted = None
            self._waived.update(request.doubts)
            # The new entry now stands for the earlier tries of the same call.
            self._memory.settle([one.id for one in self._doubts if one.given == move.given])
        self._calls += 1
        self._planner.trials += bool(move.trial)
        seconds = min(tool.timeout or self._parts.settings.timeout, self._deadline.remaining())
        result, error, started = None, "", time.perf_counter()
        try:
            result = self._caller(tool.ready(move.call), seconds)
        except TimedOut:
            entry.status, error = "timeout", f"no answer in {seconds:.3g} s"
        except Exception as raised:
            entry.status, error = "error", _told(raised)
        seconds = time.perf_counter() - started
        try:
            self._state = self._observe()
        except (_Stop, OutOfBudget):
            self._timeline.add_step(entry, error=error, seconds=seconds, result=result)
            raise
        made = self._judge(entry, move, result)
        step = self._timeline.add_step(entry, error=error, seconds=seconds, result=result)
        self._learn(entry)
        self._plan = [m._replace(call=bound(m.call, made)) if made else m for m in self._plan[1:]]
        if step.status != "done" or self._state != changed(before, entry.observed):
            self._drop_plan(f"{step.call} did not go as predicted")
        elif not self._plan or self._plan[0].given in self._planner.looping:
            self._drop_plan(f"{step.call} was not enough")
        return True

    def _judge(self, entry: Entry, move: Move, result: object) -> dict[str, str]:
        """Compare the observation with the prediction, and journal it. Gives the objects made."""
        tool, before, after = move.tool, entry.before, self._state
        made = doubts.results(move, result, before, after)
        if len(made) < len(tool.outputs):
            made = (doubts.seen_effect(entry, after) or {}) | made
        doubts.name_results(entry, made)
        # What an earlier call does at last is not this one's doing.
        late = [one for one in self._doubts if one.given != entry.given]
        late = [one for one in late if doubts.seen_effect(one, after) is not None]
        # Nor is this one's work theirs.
        self._memory.settle([one.id for one in late if doubts.overlaps(one, entry.predicted)])
        others = {change for one in late for change in one.predicted} - set(entry.predicted)
        entry.observed = [one for one in changes_between(before, after) if one not in others]
        complete = bool(entry.predicted) and set(entry.predicted) <= set(entry.observed)
        if tool.action.has_rules:
            promised = changes_by(tool.action, entry.call[1:], before)
            entry.worked = complete or took_effect(promised, after)
        else:
            entry.worked = complete or (bool(entry.observed) and not entry.status)
        status: StepStatus = "differed" if entry.worked else "no_effect"
        exact = complete and len(entry.observed) == len(entry.predicted)
        entry.status = "done" if exact else status if complete else entry.status or status
        # With no rule to go by, a call that returned and changed something has shown its effect.
        shown = complete or (entry.worked and not tool.action.has_rules)
        self._memory.record(entry, in_doubt=not (shown or tool.idempotent))
        return {new: name for new, name in made.items() if name not in NEW_OBJECTS}

    def _learn(self, entry: Entry) -> None:
        if entry.call[0] in self._experience.tools:
            self._planner.note(entry.given, entry.before, bool(entry.worked))
            if news := self._experience.learn(entry):
                self._timeline.add("learned", news)

    def _no_plan(self) -> _Stop:
        planner = self._planner
        lacking = [one for one in self._goal if match([one], self._state) is None] or self._goal
        reason = f"no known way leads to {in_brief(list(map(as_condition, lacking)))}"
        gaps = planner.gaps(self._state)
        status: Status = "denied" if planner.denied else "loop" if planner.looping else "not_found"
        if status == "loop":
            reason = f"the run goes in circles, and {reason}"
        reason += f": {'; '.join(gaps[:6])}" if gaps else ""
        actions = self._experience.domain.actions.values()
        known = {a[0] for one in actions for a, _ in one.effect} | {f[0] for f in self._state}
        hints = [did_you_mean(atom[0], known) for atom, _ in lacking if atom[0] not in known]
        return _Stop(status, reason + next((f".{hint}" for hint in hints if hint), ""))

    @property
    def _goal_texts(self) -> list[str]:
        return list(map(as_condition, self._goal))

    def _outcome(self, stop: _Stop) -> Outcome:
        timeline, model, reason = self._timeline, self._model, stop.reason
        own = [one for one in self._memory.doubts() if one.id in timeline.steps]
        unknown = [as_call(one.given) for one in own if not doubts.returned(one)]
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
            llm_calls=model.calls,
            prompt_tokens=model.prompt_tokens,
            generated_tokens=model.generated_tokens,
            unusable_replies=model.unusable_replies,
            scoring=model.scoring,
            seconds=timeline.seconds,
        )


def _told(error: BaseException) -> str:
    text = " ".join(str(error).split())[:_ERROR_LENGTH]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
