"""Making one call that the gate has let through: journal it, call, wait for its effect, judge."""

from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from itertools import count
from time import perf_counter
from typing import Any

from foreplan.agent.calling import ASYNC_TIMEOUT, Caller, TimedOut
from foreplan.agent.entry import Entry
from foreplan.agent.footprint import Footprint
from foreplan.agent.journal import Journal
from foreplan.agent.observation import Observer
from foreplan.agent.open_calls import OpenCalls
from foreplan.agent.outcome import Stop
from foreplan.agent.plans import Move
from foreplan.agent.settings import Settings
from foreplan.agent.timeline import Timeline, in_brief
from foreplan.agent.tools.parameters import part_of
from foreplan.agent.tools.toolbox import Inputs, Toolbox
from foreplan.core.deadline import Deadline
from foreplan.core.errors import NoEffect
from foreplan.domain.rules import Literal
from foreplan.domain.state import State
from foreplan.domain.syntax import as_changes
from foreplan.domain.terms import Atom, Binding, Facts, is_new
from foreplan.knowledge.hypothesis import GUESS, MODEL

# A wait that ends sooner than this many looks take is not worth a line of the timeline.
_QUIET_LOOKS = 6
# Of more facts than this, the journal keeps only those about the call's own objects.
_MOST_FACTS = 1000


@dataclass
class Execution:
    """A call in the making, with what the journal does not keep."""

    move: Move
    entry: Entry
    before: State
    result: Any = None
    error: str = ""
    seconds: float = 0.0
    has_no_effect: bool = False
    """Whether the tool itself has said so."""
    lost_reply: bool = False
    """Whether it raised a time-out of its own, after which the effect often comes all the same."""


class Executor:
    """The only code that calls a tool."""

    def __init__(
        self,
        toolbox: Toolbox,
        inputs: Inputs,
        settings: Settings,
        journal: Journal,
        open_calls: OpenCalls,
        observer: Observer,
        caller: Caller,
        timeline: Timeline,
    ) -> None:
        self._toolbox, self._inputs, self._settings = toolbox, inputs, settings
        self._journal, self._open_calls = journal, open_calls
        self._observer, self._caller, self._timeline = observer, caller, timeline
        self._failed_tools: set[str] = set()
        self.thread: Future[Any] | None = None
        """A sync call that nobody waits for any more, and that is still running."""

    def begin(
        self, move: Move, footprint: Footprint, risk: str, is_clear: Callable[[], bool]
    ) -> Execution | None:
        """Journal the intent. None if another run has meanwhile put something in the way."""
        tool, rule, state = self._toolbox.tools[move.action.name], move.rule, self._observer.state
        given = self._inputs.objects.get(tool.name, {})
        entry = Entry(
            tool.name,
            dict(zip(tool.parameters, move.values, strict=False)),
            move.values[move.action.arity :],
            tool.action.idempotent,
            rule.source,
            rule.confidence * rule.reliability,
            risk,
            move.predicted,
            list(move.served),
            footprint,
            deadline=self._caller.time() + self._within(move),
            repeatable=tool.action.idempotent or tool.action.irreversible is False,
            options={name: value for name, value in given.items() if name in tool.optional},
            borrowed=list(move.borrowed),
            before=self._usable_facts(move, state),
        )
        is_journalled = self._journal.begin_call(entry, tool.version, is_clear)
        return Execution(move, entry, state) if is_journalled else None

    def finish(
        self, execution: Execution, repeated: Collection[int], deadline: Deadline
    ) -> Binding:
        """Make the call and journal what came of it. Gives the names of the objects that it made.

        Raises:
            Stop: The call is still running, or its outcome cannot be observed.
        """
        entry = execution.entry
        self._call(execution, deadline)
        if execution.has_no_effect:
            entry.is_running = False
            self._journal.record(entry)
        changes = self._await_effect(execution, deadline)
        made = self._judge(execution, changes)
        # An error expires in the next run, unless a later success shows what it lacked.
        has_failed = entry.tool in self._failed_tools
        deviates = (entry.status != "done" or has_failed) if entry.worked else not entry.raised
        self._failed_tools.update([] if entry.worked else [entry.tool])
        self._journal.record(entry, teaches=True, deviates=deviates)
        self._open_calls.supersede(entry, repeated)
        self._open_calls.add(entry)
        return made

    def _call(self, execution: Execution, deadline: Deadline) -> None:
        move, entry = execution.move, execution.entry
        tool, within = self._toolbox.tools[entry.tool], self._within(move)
        call = tool.prepare(move.values, self._inputs.values.get(tool.name, {}))
        timeout, started = tool.timeout or self._settings.timeout, perf_counter()
        self._attempt(execution, partial(self._caller, call, timeout), within)
        if entry.status == "timeout":
            execution.error = f"no answer in {timeout or ASYNC_TIMEOUT:.3g} s"
        if self.thread:
            seconds = min(within, deadline.remaining())
            self._attempt(execution, partial(self._caller.join, self.thread, seconds), 0.0)
        execution.seconds = perf_counter() - started
        if self.thread:
            raise Stop("error", f"{entry.footprint.call} timed out, and is still running")

    def _attempt(self, execution: Execution, call: Callable[[], Any], within: float) -> None:
        entry = execution.entry
        try:
            execution.result = call()
        except TimedOut:
            entry.status, entry.raised = "timeout", True
        except Exception as error:
            execution.has_no_effect = isinstance(error, NoEffect)
            execution.lost_reply = "timeout" in type(error).__name__.lower()
            entry.status = "no_effect" if execution.has_no_effect else "error"
            entry.raised, execution.error = True, self._observer.in_words(error)
        finally:
            entry.deadline = max(entry.deadline or 0, self._caller.time() + within)
            thread = self._caller.thread
            self.thread = thread if thread and not thread.done() else None
            if self.thread:  # Also after Ctrl-C, or when the run is cancelled.
                entry.status = entry.status or "interrupted"
                self._journal.record(entry)

    def _await_effect(self, execution: Execution, deadline: Deadline) -> list[Literal]:
        """What the call changed, as far as that can be told from the world's own doing."""
        entry, observer, before = execution.entry, self._observer, execution.before
        changes = before.changes_to(observer.look())
        if _is_over(execution) or self._has_shown_itself(execution, changes):
            return changes
        predicates, until = {change.atom[0] for change in entry.predicted}, entry.deadline or 0
        for looks in count():
            is_late = observer.at > until or not deadline.remaining()
            if is_late or entry.is_visible(entry.predicted, observer.state):
                break
            if looks == _QUIET_LOOKS:
                expected = in_brief(as_changes(entry.predicted))
                self._timeline.add(
                    "wait", f"up to {self._within(execution.move):g} s for {expected}"
                )
            latest = observer.state.changes_to(observer.look_later(looks, until))
            # Whatever changes at another moment than the predicted facts is somebody else's work.
            if any(change.atom[0] in predicates for change in latest):
                has_begun = any(change.atom[0] in predicates for change in changes)
                changes = [*changes, *latest] if has_begun else latest
        return [change for change in before.changes_to(observer.state) if change in changes]

    def _has_shown_itself(self, execution: Execution, changes: list[Literal]) -> bool:
        """Whether there is nothing to wait for, since no trusted rule says what is to come."""
        entry = execution.entry
        if not entry.predicted:
            return True
        objects = set(entry.arguments.values())
        is_its_own = any(not objects or objects.intersection(atom[1:]) for atom, _ in changes)
        return entry.source in (MODEL, GUESS) and not entry.raised and is_its_own

    def _judge(self, execution: Execution, changes: list[Literal]) -> Binding:
        move, entry, after = execution.move, execution.entry, self._observer.state
        made = self._results(execution, after)
        entry.rename(made)
        if made:
            known = {name for fact in execution.before.facts for name in fact[1:]}
            entry.made = [name for name in made.values() if name not in known]
        others = self._open_calls.late_effects(after).difference(entry.predicted)
        entry.observed = [change for change in changes if change not in others]
        is_complete = entry.is_visible(entry.predicted, after)
        if move.action.has_rules:
            # Using up what it needs is no work.
            work = [change for change in entry.predicted if change.holds] or entry.predicted
            entry.worked = is_complete or any(map(after.holds, work))
        else:
            entry.worked = is_complete or (bool(entry.observed) and not entry.raised)
        if is_complete:
            entry.status = "done" if set(entry.observed) <= set(entry.predicted) else "differed"
        else:
            entry.status = entry.status or ("differed" if entry.worked else "no_effect")
        is_seen = is_complete or entry.is_visible(entry.served, after)
        is_settled = self._has_shown_itself(execution, entry.observed) and not entry.raised
        is_closed = is_seen or is_settled or execution.has_no_effect
        entry.is_running, entry.is_open = False, not (is_closed or entry.idempotent)
        if _is_over(execution) or (entry.idempotent and is_closed):
            entry.deadline = None
        return made

    def _results(self, execution: Execution, after: State) -> Binding:
        """The objects that the call's result names. Only those that are observed count."""
        entry, action, before = execution.entry, execution.move.action, execution.before
        if not action.results:
            return {}
        # By way of the observation's own text, so that a secret stays one.
        seen = {name: name for fact in after.facts - before.facts for name in fact[1:]}
        if not action.has_rules:
            old = {name for fact in (*before.facts, entry.call) for name in fact[1:]}
            seen = {name: name for name in seen if name not in old}
        names = [part_of(execution.result, result.split(".")[1:]) for result in action.results]
        pairs = zip(entry.derived[-len(names) :], names, strict=True)
        made = {new: seen[name] for new, name in pairs if name in seen and is_new(new)}
        if len(made) < len(names):
            shown = entry.objects_made(entry.predicted, after)
            return {**(shown or entry.objects_made(entry.served, after)), **made}
        return made

    def _within(self, move: Move) -> float:
        within = self._toolbox.tools[move.action.name].within
        return self._settings.within if within is None else within

    def _usable_facts(self, move: Move, state: State) -> Facts:
        """Those that the rules or the goal name, and those that a rule could be learned from."""
        action, objects = move.action, set(move.values)
        named = self._toolbox.vocabulary.used.union(atom[0] for atom, _ in action.literals)
        about = [f for f in state.facts if not f[1:] or not objects.isdisjoint(f[1:])]
        if action.has_rules:
            about = [f for f in about if f[0] in named or objects.issuperset(f[1:])]
        others: Collection[Atom] = state.about(named).facts
        if len(others) > _MOST_FACTS:
            # Those stay that could be taken for facts of the object that the call makes.
            new = [atom for atom, _ in move.predicted if any(map(is_new, atom))]
            others = [fact for atom in new for fact in state.index.lookup(atom, is_new, {})]
        return frozenset([*about, *others])


def _is_over(execution: Execution) -> bool:
    """Whether the call needs no waiting for: it had no effect, or failed and can be made again.

    A fact that is to be put back must not go unnoticed, though, even after an error.
    """
    entry = execution.entry
    has_failed = entry.status == "error" and not execution.lost_reply
    return execution.has_no_effect or (entry.idempotent and has_failed and not entry.borrowed)
