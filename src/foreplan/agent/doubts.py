"""What came of a call, and what it stands in the way of while that is in doubt."""

from collections.abc import Iterator, Sequence

from foreplan.agent.facts import NEW_OBJECTS, match
from foreplan.agent.memory import Entry, Memory
from foreplan.agent.outcome import StepStatus
from foreplan.agent.searching import Move
from foreplan.agent.values import part_of
from foreplan.strips.facts import State, changes_between, changes_by
from foreplan.strips.rules import Literal, bound
from foreplan.worlds.corrections import took_effect


class Doubts:
    """One run's view of the calls whose outcome nobody knows."""

    def __init__(self, memory: Memory, dry_run: bool) -> None:
        self._memory, self._dry_run = memory, dry_run
        self._open: list[Entry] = []
        self._waived: set[int] = set()
        """Those in spite of which the approver has let the run go on."""

    def review(self, state: State) -> Iterator[Entry]:
        """Journal and give those whose effect can now be seen, and those that a crash left."""
        self._open = []
        for entry in self._memory.doubts():
            made = _seen_effect(entry, state)
            if made is not None and entry.status and entry.run != self._memory.run:
                # So long after, the effect need not be that call's: it teaches nothing.
                self._memory.settle([] if self._dry_run else [entry.id])
                continue
            if made is not None:
                _name_results(entry, made)
                entry.status, entry.observed, entry.worked = "done", entry.predicted, True
            elif entry.status:
                self._open.append(entry)
                continue
            else:
                entry.status = "interrupted"
                self._open += [entry] * (not entry.idempotent)
            if not self._dry_run:
                self._memory.record(entry, in_doubt=not (entry.worked or entry.idempotent))
                yield entry

    def in_way_of(self, move: Move, state: State, goal: Sequence[str]) -> list[Entry]:
        """Those whose work the step might do again, or by other means."""

        def stands_in_way(entry: Entry) -> bool:
            once = not move.tool.idempotent
            if entry.given == move.given:
                return once
            # Leave to go on is no leave to do the same work by another tool.
            goes_on = once and entry.id not in self._waived and self._memory.is_own(entry, goal)
            predicted = changes_by(move.belief.action, move.call[1:], state)
            return not returned(entry) and (goes_on or _overlaps(entry, predicted))

        return list(filter(stands_in_way, self._open))

    def overrule(self, entries: Sequence[int], move: Move) -> None:
        """The step is journalled in spite of these, and now stands for its own earlier tries."""
        self._waived.update(entries)
        self._memory.settle([one.id for one in self._open if one.given == move.given])

    def judge(self, entry: Entry, move: Move, result: object, after: State) -> dict[str, str]:
        """Compare the observation with the prediction, and journal it. Gives the objects made."""
        tool, before = move.tool, entry.before
        made = _results(move, result, before, after)
        if len(made) < len(tool.outputs):
            made = (_seen_effect(entry, after) or {}) | made
        _name_results(entry, made)
        # What an earlier call does at last is not this one's doing.
        late = [one for one in self._open if one.given != entry.given]
        late = [one for one in late if _seen_effect(one, after) is not None]
        # Nor is this one's work theirs.
        self._memory.settle([one.id for one in late if _overlaps(one, entry.predicted)])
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


def _results(move: Move, result: object, before: State, after: State) -> dict[str, str]:
    """The objects that a call's result names. Only those that are observed count."""
    tool = move.tool
    if not tool.outputs:
        return {}
    seen = {name for fact in after - before for name in fact[1:]}
    if not tool.action.has_rules:
        seen -= {name for fact in (*before, move.given) for name in fact[1:]}
    names = [part_of(result, output.split(".")[1:]) for output in tool.outputs]
    pairs = zip(move.call[-len(names) :], names, strict=True)
    return {new: name if name in seen else new for new, name in pairs if name is not None}


def _seen_effect(entry: Entry, state: State) -> dict[str, str] | None:
    """If all that the call was to change has changed, the objects that it made."""
    if not entry.predicted:
        return None
    return match(entry.predicted, state, NEW_OBJECTS.__contains__, among=state - entry.before)


def _name_results(entry: Entry, made: dict[str, str]) -> None:
    entry.predicted = [change.under(made) for change in entry.predicted]
    entry.call = bound(entry.call, made)


def returned(entry: Entry) -> bool:
    return entry.status in ("no_effect", "differed")


def _overlaps(entry: Entry, changes: Sequence[Literal]) -> bool:
    work = {change for change in entry.predicted if change.holds} or set(entry.predicted)
    return not work.isdisjoint(changes)
