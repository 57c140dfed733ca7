"""Promise 4: the calls that may yet take effect, and what each stands in the way of."""

import math
from collections.abc import Collection, Iterator, Sequence

from foreplan.agent.entry import Entry
from foreplan.agent.footprint import Footprint
from foreplan.agent.journal import Journal
from foreplan.agent.observation import Observer
from foreplan.agent.outcome import Request, Stop
from foreplan.agent.plans import Move
from foreplan.domain.rules import Literal
from foreplan.domain.state import State
from foreplan.domain.terms import unify


class OpenCalls:
    """One run's view of its own calls, and of those that other runs on its memory have made."""

    def __init__(self, journal: Journal, observer: Observer, dry_run: bool) -> None:
        self._journal, self._observer, self._dry_run = journal, observer, dry_run
        self.own: list[Entry] = []
        self._by_key: dict[str, list[Entry]] = {}
        self._unseen: list[Entry] = []
        """Its own, whose effect would still be credited to them."""
        self._in_this_plan: set[int] = set()
        self._repeated: dict[int, Entry] = {}
        self._running: list[Entry] = []
        self._crashed: list[Entry] = []
        self._recent: list[Entry] = []
        """Those that other runs have ended meanwhile. An observation may not show them yet."""
        self._data_version, self._revision = -1, journal.latest().revision

    def resume(self, entries: Sequence[Entry]) -> None:
        """Take over the calls that this run made before it was stopped."""
        for entry in entries:
            if entry.is_running:
                self._note_crash(entry)
            self.add(entry)
        self.forget_plan()

    def add(self, entry: Entry) -> None:
        """Take in a call of this run that has ended."""
        self.own.append(entry)
        self._in_this_plan.add(entry.id)
        if not entry.idempotent:
            for key in entry.footprint.keys:
                self._by_key.setdefault(key, []).append(entry)
        if entry.is_open or (entry.idempotent and entry.deadline is not None):
            self._unseen.append(entry)

    def forget_plan(self) -> None:
        """From here on, a call like one that was made is a repeat, not a part of the same plan."""
        self._in_this_plan.clear()

    def seen_late(self) -> Iterator[Entry]:
        """Journal and give this run's calls whose effect can now be seen."""
        state = self._observer.state
        for entry in self._unseen.copy():
            if entry in self._unseen and entry.is_visible(entry.predicted, state):
                entry.rename(made := entry.objects_made(entry.predicted, state))
                entry.made += made.values()
                entry.status, entry.observed, entry.worked = "done", entry.predicted, True
                self._unseen.remove(entry)
                self._mark_closed(entry)
                self._journal.record(entry, teaches=True)
                self.supersede(entry, ())
                yield entry

    def late_effects(self, state: State) -> set[Literal]:
        """What earlier calls have done at last, which is not the latest call's doing."""
        return {
            change.under(entry.objects_made(entry.predicted, state))
            for entry in self._unseen
            if entry.is_visible(entry.predicted, state)
            for change in entry.predicted
        }

    def supersede(self, entry: Entry, repeated: Collection[int]) -> None:
        """The call now stands for those that it repeats: nobody can tell their effects from its."""
        alike = [other for other in self._unseen if other.footprint.overlaps(entry.footprint)]
        for other in (*alike, *[self._repeated[number] for number in repeated]):
            if entry.worked or (entry.is_open and other.footprint.call == entry.footprint.call):
                self._unseen = [unseen for unseen in self._unseen if unseen.id != other.id]
                self._close(other)

    def is_current(self) -> bool:
        """Whether no other run has written since the journal was last read."""
        return self._data_version == self._journal.data_version()

    def repeated_by(self, move: Move, footprint: Footprint, state: State) -> list[Entry]:
        """The calls whose work the step might do again, so that it needs approval.

        Those of other runs whose effect turns out to be visible are closed instead.
        """
        self._read_journal()
        keys, own = footprint.keys, {entry.id: entry for entry in self._unseen}
        found = {}
        for entry in (*self._journal.open_calls(keys), *self._crashed):
            entry = own.get(entry.id, entry)
            if entry.id not in own and entry.is_visible(entry.served, state):
                self._close(entry)
            elif entry.footprint.overlaps(footprint):
                found[entry.id] = entry
        if not move.action.idempotent and move.action.irreversible is not False:
            for entry in (entry for key in keys for entry in self._by_key.get(key, ())):
                is_earlier = entry.worked and entry.id not in self._in_this_plan
                if is_earlier and entry.footprint.repeats(footprint):
                    found[entry.id] = entry
        self._repeated |= found
        return [found[number] for number in sorted(found)]

    def blocked_until(
        self, move: Move, footprint: Footprint, state: State, question: Request | None
    ) -> float | None:
        """Until when another call must be waited for, before the step or the question about it."""
        waits = [
            entry
            for entry in (*self._recent, *self._unseen)
            if entry.footprint.overlaps(footprint) and not entry.is_visible(entry.served, state)
        ]
        if question:
            waits += [self._repeated[number] for number in question.repeats]
        for entry in self._running:
            facts = {change.atom for change in (*move.changes, *move.needs)}
            touches = any(change.atom in facts for change in entry.predicted)
            if touches or entry.footprint.overlaps(footprint):
                return self._end_of(entry)
        return self._latest(waits)

    def pending_until(self, lacking: Sequence[Literal]) -> float | None:
        """Until when a call of any run may still bring about one of these."""
        self._read_journal()

        def helps(entry: Entry) -> bool:
            pairs = ((wanted, change) for wanted in lacking for change in entry.predicted)
            return any(w.holds == c.holds and unify(w.atom, c.atom) is not None for w, c in pairs)

        if any(helps(entry) and not entry.status for entry in self._running):
            return math.inf
        return self._latest([*self._unseen, *filter(helps, self._recent)])

    def threatened_until(self, facts: Sequence[Literal]) -> float | None:
        """Until when a call of any run may still undo one of these."""
        self._read_journal()
        for entry in self._running:
            if _undoes(entry.predicted, facts):
                return self._end_of(entry)
        ended = (*self._recent, *self._unseen)
        return self._latest([entry for entry in ended if _undoes(entry.predicted, facts)])

    def reopen_undone(self, refused: Collection[int]) -> None:
        """At the end of a failed run, keep the next from making again what was made and is gone."""
        state, consumed = self._observer.state, set[Literal]()
        for entry in reversed(self.own):
            left = [c for c in entry.served if Literal(c.atom, not c.holds) not in consumed]
            is_gone = any(state.holds(change) is False for change in left)
            if entry.worked and not entry.repeatable and (is_gone or entry.id in refused):
                entry.is_open = True
                self._journal.record(entry)
            consumed.update(entry.predicted if entry.worked else ())

    def _read_journal(self) -> None:
        if self.is_current() and not self._running:
            return
        self._data_version = self._journal.data_version()
        running = self._journal.running_calls()
        self._running = [entry for entry, is_alive in running if is_alive]
        crashed = [entry for entry, is_alive in running if not is_alive]
        for entry in crashed:
            self._note_crash(entry)
        if self._dry_run:
            self._crashed = [entry for entry in crashed if entry.is_open]
        changed, self._revision = self._journal.changed_since(self._revision)
        recent = {entry.id: entry for entry in (*self._recent, *changed)}
        self._recent = [entry for entry in recent.values() if self._latest([entry]) is not None]

    def _note_crash(self, entry: Entry) -> None:
        entry.status = entry.status or "interrupted"
        entry.is_running, entry.is_open = False, not entry.idempotent
        if not self._dry_run:
            self._journal.record(entry)

    def _close(self, entry: Entry) -> None:
        if entry.is_open and not self._dry_run:
            self._mark_closed(entry)
            self._journal.record(entry)

    def _mark_closed(self, entry: Entry) -> None:
        """Another run whose observation is older than this moment must look again."""
        entry.is_open, entry.deadline = False, max(entry.deadline or 0, self._observer.now)

    def _end_of(self, running: Entry) -> float:
        """A call that is being made is waited for. One that has outlived its time-out is not."""
        if running.status and self._latest([running]) is None:
            raise Stop("error", f"{running.footprint.call} was given up on, and is still running")
        return math.inf

    def _latest(self, entries: Sequence[Entry]) -> float | None:
        """The last of their deadlines, unless an observation has been made since."""
        deadlines = [entry.deadline for entry in entries if entry.deadline is not None]
        return max((time for time in deadlines if time >= self._observer.at), default=None)


def _undoes(changes: Sequence[Literal], others: Sequence[Literal]) -> bool:
    return any(Literal(atom, not holds) in others for atom, holds in changes)
