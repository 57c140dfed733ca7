"""One run: observe, plan, pass the gate, make one call, compare, and replan on a difference."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from foreplan.agent.approval import Approvals
from foreplan.agent.arguments import MissingInput
from foreplan.agent.calling import Caller
from foreplan.agent.entry import Entry
from foreplan.agent.executor import Executor
from foreplan.agent.gate import Gate, Verdict
from foreplan.agent.journal import RESUMABLE
from foreplan.agent.losses import Baseline
from foreplan.agent.memory import Memory
from foreplan.agent.observation import Observer
from foreplan.agent.open_calls import OpenCalls
from foreplan.agent.outcome import Outcome, Request, Stop
from foreplan.agent.planner import Proposer
from foreplan.agent.plans import Move, Rejection
from foreplan.agent.settings import Settings
from foreplan.agent.timeline import Timeline, in_brief, planned
from foreplan.agent.tools.toolbox import Inputs, Toolbox
from foreplan.core.deadline import NEVER, Deadline, OutOfBudget
from foreplan.core.errors import InputError, StorageError
from foreplan.core.words import counted
from foreplan.domain.goal import Goal
from foreplan.domain.state import State
from foreplan.domain.syntax import as_call, as_changes, as_condition
from foreplan.domain.terms import Binding
from foreplan.knowledge.failures import Failures
from foreplan.knowledge.hypothesis import RULES

_LONGEST_BACKOFF = 30.0


@dataclass(frozen=True)
class Run:
    """What one run is given."""

    toolbox: Toolbox
    memory: Memory
    settings: Settings
    inputs: Inputs
    caller: Caller
    observer: Observer
    approvals: Approvals
    timeline: Timeline
    failures: Failures
    deadline: Deadline
    max_steps: int
    dry_run: bool = False


class Loop:
    """Takes one run from its first observation to its outcome."""

    def __init__(self, run: Run, planner: Proposer) -> None:
        self._run, self._planner = run, planner
        self._observer, self._timeline = run.observer, run.timeline
        self._journal, self._deadline = run.memory.journal, run.deadline
        self._open_calls = OpenCalls(self._journal, run.observer, run.dry_run)
        self._executor = Executor(
            run.toolbox,
            run.inputs,
            run.settings,
            self._journal,
            self._open_calls,
            run.observer,
            run.caller,
            run.timeline,
        )
        self._gate: Gate | None = None
        self._goal: list[str] = []
        self._start = State()
        self._plan: list[Move] = []
        self._surprise = ""
        """Why the plan was dropped."""
        self._calls = 0
        self._looks = 0
        """The observations since the one that followed the last call."""
        self._unobserved: list[str] = []

    def run(self, read_goal: Callable[[], Goal], spent: Callable[[], dict[str, Any]]) -> Outcome:
        """`read_goal` makes the first observation too. `spent` gives the model's counts."""
        status = None
        try:
            stop = self._until_stopped(lambda: self._pursue(self._begin(read_goal())))
            if stop.status != "solved":
                self._roll_back()
            if stop.status not in RESUMABLE and not (stop.status == "budget" and self._owed()):
                status = stop.status
                self._reopen_undone(stop)
        except BaseException as error:
            if isinstance(error, Exception):
                self._timeline.listener = None  # It may be what has failed.
                with suppress(Exception):
                    self._roll_back()
            if owed := self._owed():
                error.add_note(f"{owed} is not put back yet. Run the same goal to do that.")
            raise
        finally:
            self._journal.end_run(status, self._executor.thread)
        return self._outcome(stop, spent())

    def _until_stopped(self, work: Callable[[], Stop]) -> Stop:
        try:
            return work()
        except Stop as stop:
            return stop
        except OutOfBudget as limit:
            return Stop("budget", str(limit))
        except InputError as error:
            # Once calls have been made, the caller needs to hear of them.
            if not self._calls or isinstance(error, StorageError):
                raise
            return Stop("error", str(error).removesuffix("."))

    def _begin(self, goal: Goal) -> Gate:
        """Start the run in the journal, or take up the unfinished one for the same goal."""
        run, journal = self._run, self._journal
        self._goal, self._start = goal.texts, self._observer.state
        latest = journal.latest()
        run.approvals.drop_spent(journal)
        earlier, run.approvals.refusals = ([], []) if run.dry_run else journal.begin_run(goal.texts)
        # An approval is for a step of the plan that the earlier failures led to.
        remembers = bool(earlier and run.approvals.granted)
        first_call = earlier[0].id if remembers else latest.call + 1
        run.memory.knowledge.begin_run(latest.run + 1, first_call, run.toolbox.vocabulary.needs)
        if earlier:
            self._timeline.add("resume", f"going on after {counted(len(earlier), 'call')}")
            self._observer.look()  # That run may have gone on until a moment ago.
        baseline = Baseline(self._observer.state)
        self._open_calls.resume(earlier)
        run.memory.follow(entry.tool for entry in earlier if entry.status != "done")
        for entry in earlier:
            self._timeline.add_step(entry, " (earlier)")
            baseline.note(entry)
            is_failure = entry.worked is False and (remembers or entry.is_open)
            if entry.tool in run.toolbox.tools and (entry.worked or is_failure):
                run.failures.note(entry.call, entry.transition.before, bool(entry.worked))
        self._gate = self._gate_for(goal, baseline, run.settings.experiments)
        return self._gate

    def _gate_for(self, goal: Goal, baseline: Baseline, experiments: int) -> Gate:
        run = self._run
        parts = run.toolbox, run.inputs, baseline, self._open_calls, run.approvals
        return Gate(goal, *parts, experiments)

    def _pursue(self, gate: Gate) -> Stop:
        """Each turn makes a call, asks a question or waits, and ends with a new observation."""
        while True:
            self._run.caller.sleep()
            self._credit_late_effects(gate)
            state = self._observer.state
            gate.check_state(state)
            if gate.goal.is_met(state, self._deadline) and not gate.baseline.to_restore(state):
                if (until := gate.threatened_until(state)) is None or self._run.dry_run:
                    return Stop("solved", "the goal is observed to hold")
                self._wait(until)
                continue
            self._plan = self._plan or self._new_plan(gate, state)
            if not self._plan:
                until = self._open_calls.pending_until(gate.goal.unmet(state))
                if until is None or self._run.dry_run:
                    return self._planner.give_up(gate, state, self._deadline)
                self._wait(until)
            elif self._run.dry_run:
                question = gate.check(self._plan, state).question
                return Stop("planned", "a dry run: no tool was called", question and question[1])
            else:
                self._advance(gate, state)

    def _advance(self, gate: Gate, state: State) -> None:
        """Wait, ask or call, as the gate decides."""
        pause = self._backoff()
        # A retry waits first. Planning may have taken long enough for the world to move on.
        if not self._looks and (pause or self._observer.is_stale):
            self._run.caller.sleep(min(pause, self._deadline.remaining()))
            self._look_again(self._observer.look)
            return
        self._check_limits(self._plan[0])
        verdict = gate.check(self._plan, state)
        if verdict.wait_until is not None:
            self._wait(verdict.wait_until)
        elif verdict.question:
            self._ask(*verdict.question)
        else:
            self._call(gate, verdict)

    def _new_plan(self, gate: Gate, state: State) -> list[Move]:
        self._check_limits(None)
        if plan := self._planner.plan(gate, state, self._deadline):
            self._open_calls.forget_plan()
            self._timeline.add_plan(plan, gate.risk, self._surprise)
        return plan or []

    def _drop_plan(self, why: str) -> None:
        self._plan, self._surprise = [], why

    def _check_limits(self, move: Move | None) -> None:
        """A fact is not taken away unless enough steps are left to put it back."""
        self._deadline.check()
        steps = 1 + (move.horizon if move and move.borrowed else 0)
        if self._calls + steps > self._run.max_steps and not self._run.dry_run:
            how = "was reached" if self._calls >= self._run.max_steps else "leaves too few to go on"
            raise OutOfBudget(f"the limit of {counted(self._run.max_steps, 'step')} {how}")

    def _backoff(self) -> float:
        move = self._plan[0]
        failures = len(self._run.failures.states.get(move.call, ()))
        if not failures or move.rule.experiment:
            return 0.0
        return min(self._run.settings.backoff * 2.0 ** min(failures - 1, 20), _LONGEST_BACKOFF)

    def _wait(self, until: float) -> None:
        """Look once more after a pause, for a call that may take effect until then."""
        self._deadline.check()
        if not self._timeline.events or self._timeline.events[-1].kind != "wait":
            self._timeline.add("wait", "for another call, which may still take effect")
        until = min(until, self._observer.now + self._deadline.remaining())
        self._look_again(lambda: self._observer.look_later(self._looks, until))

    def _look_again(self, look: Callable[[], State]) -> None:
        self._looks += 1
        before, after = self._observer.state, look()
        if after == before:
            return
        used = self._predicates()
        if changes := [change for change in before.changes_to(after) if change.atom[0] in used]:
            self._timeline.add("change", f"the world changed: {in_brief(as_changes(changes))}")
        if changes or after.partial != before.partial or self._run.toolbox.undeclared:
            self._drop_plan("the world changed")

    def _ask(self, move: Move, request: Request) -> None:
        approvals = self._run.approvals
        lapsed = sum(granted.subject == request.subject for granted in approvals.granted)
        if lapsed >= max(self._run.settings.tries, 2):
            why = "what it would do changes before it can be made"
            raise Stop("loop", f"{request.subject} was approved {lapsed} times, but {why}")
        if not approvals.ask(request):
            approvals.refuse(move, request)
            self._journal.keep_refusals(approvals.refusals)
            self._drop_plan(f"{request.subject} was not approved")
        self._look_again(self._observer.look)

    def _call(self, gate: Gate, verdict: Verdict) -> None:
        plan, before = self._plan, self._observer.state

        def is_clear() -> bool:
            return self._open_calls.is_current() or gate.check(plan, before) == verdict

        move, request = plan[0], verdict.request
        execution = self._executor.begin(move, verdict.footprint, gate.risk(move), is_clear)
        if execution is None:
            return
        gate.admit(move, request)
        self._calls, self._looks, entry = self._calls + 1, 0, execution.entry
        try:
            made = self._executor.finish(
                execution, request.repeats if request else (), self._deadline
            )
        except Stop:
            self._unobserved += [] if execution.has_no_effect else [entry.footprint.call]
            self._timeline.add_step(entry, error=execution.error, seconds=execution.seconds)
            raise
        gate.baseline.note(entry)
        gate.baseline.returned.update(made.values())
        step = self._timeline.add_step(
            entry, error=execution.error, seconds=execution.seconds, result=execution.result
        )
        self._learn(entry, before)
        if step.status != "done" or self._observer.state != before.apply(entry.observed):
            self._drop_plan(f"{step.call} did not go as predicted")
        elif not plan[1:] or plan[1].call in self._run.failures.looping:
            self._drop_plan(f"{step.call} was not enough")
        else:
            self._go_on(gate, made)

    def _go_on(self, gate: Gate, made: Binding) -> None:
        done, *self._plan = self._plan
        if done.rule.source != RULES:
            # Only declared rules can vouch for a plan that makes the same call twice.
            self._open_calls.forget_plan()
        if made:
            try:
                self._plan = gate.with_results(self._plan, made, self._observer.state)
            except (Rejection, MissingInput) as fault:
                self._drop_plan(str(fault))

    def _credit_late_effects(self, gate: Gate) -> None:
        for entry in self._open_calls.seen_late():
            gate.baseline.note(entry)
            self._timeline.add_step(entry, " (seen later)")
            self._learn(entry, entry.transition.before)

    def _learn(self, entry: Entry, before: State) -> None:
        run = self._run
        if tool := run.toolbox.actions.get(entry.tool):
            run.failures.note(entry.call, before, bool(entry.worked))
            # A fact that no rule names, like a counter, must not make a circle look like progress.
            if entry.worked:
                named = before.about(run.toolbox.vocabulary.used) if tool.has_rules else before
                run.failures.visit(entry.call, named)
        if lesson := run.memory.learn(entry):
            self._timeline.add("learned", lesson)

    def _roll_back(self) -> None:
        """A run that stops short first puts back what it took away, whatever the time limit."""
        if not (self._gate and self._owed()) or self._unobserved or self._run.dry_run:
            return
        baseline, plan, self._deadline = self._gate.baseline, self._plan, NEVER
        self._drop_plan(f"putting back {self._owed()}")
        goal = Goal(tuple(baseline.to_restore(self._observer.state)), self._gate.goal.keep)
        self._until_stopped(lambda: self._pursue(self._gate_for(goal, baseline, 0)))
        self._plan = plan

    def _owed(self) -> str:
        """The facts that the run has taken away and must put back, in words."""
        owed = self._gate.baseline.to_restore(self._observer.state) if self._gate else []
        return in_brief(list(map(as_condition, owed)))

    def _reopen_undone(self, stop: Stop) -> None:
        if stop.status not in ("solved", "planned"):
            refusals = self._run.approvals.refusals
            self._open_calls.reopen_undone([n for refusal in refusals for n in refusal.repeats])

    def _predicates(self) -> frozenset[str]:
        """The predicates that the rules, the goal or the plan are about."""
        rules = [move.action.literals for move in self._plan]
        return self._run.toolbox.vocabulary.used.union(a[0] for rule in rules for a, _ in rule)

    def _outcome(self, stop: Stop, spent: dict[str, Any]) -> Outcome:
        timeline, gate, state = self._timeline, self._gate, self._observer.state
        reason, own = stop.reason, self._open_calls.own
        unknown = [e.footprint.call for e in own if e.is_open and not e.worked] + self._unobserved
        if unknown and stop.status != "needs_approval":
            reason += f". It is not known whether {in_brief(unknown)} took effect"
        if owed := self._owed():
            reason += f". {owed} could not be put back"
        pending = stop.pending
        pending = pending and self._run.approvals.pending(pending, self._journal.latest().call)
        timeline.add("stop", reason)
        used = self._predicates().union(atom[0] for entry in own for atom, _ in entry.observed)
        texts = {fact: as_call(fact) for fact in self._start.facts | state.facts}
        is_solved = stop.status == "solved"
        return Outcome(
            stop.status,
            reason,
            self._goal or list(stop.pending.facts if stop.pending else ()),
            verified=is_solved,
            steps=list(timeline.steps.values()),
            plan=[planned(m, gate.risk(m)) for m in self._plan] if gate and not is_solved else [],
            pending=pending,
            wrong_rules=self._run.memory.wrong_rules(),
            replans=sum(event.kind == "replan" for event in timeline.events),
            start=[texts[fact] for fact in sorted(self._start.facts)],
            state=[texts[fact] for fact in sorted(state.facts)],
            unused=frozenset(text for fact, text in texts.items() if fact[0] not in used),
            timeline=timeline.events,
            method="agent",
            seconds=timeline.seconds,
            **spent,
        )
