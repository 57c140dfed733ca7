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
        self._revision = -1
        self._lesson = journal.latest()[2]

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
        if entry.is_open or (entry.idempotent and entry.until):
            self._unseen.append(entry)

    def forget_plan(self) -> None:
        """From here on, a call like one that was made is a repeat, not a part of the same plan."""
        self._in_this_plan.clear()

    def seen_late(self) -> Iterator[Entry]:
        """Journal and give this run's calls whose effect can now be seen."""
        state = self._observer.state
        for entry in self._unseen.copy():
            if entry not in self._unseen:
                continue
            if (made := entry.shown(entry.predicted, state)) is not None:
                entry.rename(made)
                entry.made += made.values()
                entry.status, entry.observed, entry.worked = "done", entry.predicted, True
                self._unseen.remove(entry)
                entry.is_open, entry.until = False, 0.0
                self._journal.record(entry, teaches=True)
                self.supersede(entry, ())
                yield entry

    def late_effects(self, state: State) -> set[Literal]:
        """What earlier calls have done at last, which is not the latest call's doing."""
        shown = [(entry, entry.shown(entry.predicted, state)) for entry in self._unseen]
        return {c.under(made) for e, made in shown if made is not None for c in e.predicted}

    def supersede(self, entry: Entry, repeated: Collection[int]) -> None:
        """The call now stands for those that it repeats: nobody can tell their effects from its."""
        alike = [other for other in self._unseen if other.footprint.overlaps(entry.footprint)]
        for other in (*alike, *[self._repeated[number] for number in repeated]):
            if entry.worked or (entry.is_open and other.footprint.call == entry.footprint.call):
                self._unseen = [unseen for unseen in self._unseen if unseen.id != other.id]
                self._close(other)

    def is_current(self) -> bool:
        """Whether no other run has written since the journal was last read."""
        return self._revision == self._journal.revision()

    def repeated_by(self, move: Move, footprint: Footprint, state: State) -> list[Entry]:
        """The calls whose work the step might do again, so that it needs approval."""
        self._read_journal()
        keys, own = footprint.keys, {entry.id: entry for entry in self._unseen}
        found = {}
        for entry in (*self._journal.open_calls(keys), *self._crashed):
            entry = own.get(entry.id, entry)
            if entry.id not in own and entry.shown(entry.served, state) is not None:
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
            if entry.footprint.overlaps(footprint) and entry.shown(entry.served, state) is None
        ]
        if question:
            waits += [self._repeated[number] for number in question.doubts]
        for entry in self._running:
            facts = {change.atom for change in (*move.changes, *move.needs)}
            touches = any(change.atom in facts for change in entry.predicted)
            if touches or entry.footprint.overlaps(footprint):
                return self._end_of(entry)
        return self._latest(waits)

    def hopeful_until(self, lacking: Sequence[Literal]) -> float | None:
        """Until when a call of any run may still bring about one of these."""
        self._read_journal()

        def helps(entry: Entry) -> bool:
            pairs = ((wanted, change) for wanted in lacking for change in entry.predicted)
            return any(w.holds == c.holds and unify(w.atom, c.atom) is not None for w, c in pairs)

        if any(helps(entry) and not entry.status for entry in self._running):
            return math.inf
        return self._latest([*self._unseen, *filter(helps, self._recent)])

    def threatened_until(self, facts: Sequence[Literal]) -> float | None:
        """Until when a call that nobody waits for any more may still undo one of these."""
        self._read_journal()
        for entry in self._running:
            if entry.status and _undoes(entry.predicted, facts):
                return self._end_of(entry)
        return self._latest([entry for entry in self._unseen if _undoes(entry.predicted, facts)])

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
        self._revision = self._journal.revision()
        running = self._journal.running_calls()
        self._running = [entry for entry, is_alive in running if is_alive]
        crashed = [entry for entry, is_alive in running if not is_alive]
        for entry in crashed:
            self._note_crash(entry)
        if self._dry_run:
            self._crashed = [entry for entry in crashed if entry.is_open]
        ended, self._lesson = self._journal.calls_since(self._lesson)
        self._recent = [e for e in (*self._recent, *ended) if e.until >= self._observer.at]

    def _note_crash(self, entry: Entry) -> None:
        entry.status = entry.status or "interrupted"
        entry.is_running, entry.is_open = False, not entry.idempotent
        entry.until = entry.until or 1.0  # Its effect is looked for at least once.
        if not self._dry_run:
            self._journal.record(entry)

    def _close(self, entry: Entry) -> None:
        if entry.is_open and not self._dry_run:
            entry.is_open = False
            self._journal.record(entry)

    def _end_of(self, running: Entry) -> float:
        """A call that is being made is waited for. One that has outlived its time-out is not."""
        if running.status and running.until < self._observer.at:
            raise Stop("error", f"{running.footprint.call} timed out, and is still running")
        return math.inf

    def _latest(self, entries: Sequence[Entry]) -> float | None:
        """The last of their deadlines, unless an observation has been made since."""
        until = max((entry.until for entry in entries), default=None)
        return until if until and until >= self._observer.at else None


def _undoes(changes: Sequence[Literal], others: Sequence[Literal]) -> bool:
    return any(Literal(atom, not holds) in others for atom, holds in changes)
