"""What came of a call, and what must be asked while that is in doubt."""

from collections.abc import Sequence

from foreplan.agent.facts import NEW_OBJECTS, match
from foreplan.agent.memory import Entry
from foreplan.agent.outcome import Request
from foreplan.agent.searching import Move
from foreplan.agent.values import part_of
from foreplan.strips.facts import State, as_call
from foreplan.strips.rules import Literal, bound

_ENDINGS = {
    "error": "raised an error",
    "timeout": "timed out",
    "interrupted": "was cut short",
    "no_effect": "returned, but showed no effect",
    "differed": "returned, but showed only part of its effect",
}


def results(move: Move, result: object, before: State, after: State) -> dict[str, str]:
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


def seen_effect(entry: Entry, state: State) -> dict[str, str] | None:
    """If all that the call was to change has changed, the objects that it made."""
    if not entry.predicted:
        return None
    return match(entry.predicted, state, NEW_OBJECTS.__contains__, among=state - entry.before)


def name_results(entry: Entry, made: dict[str, str]) -> None:
    entry.predicted = [change.under(made) for change in entry.predicted]
    entry.call = bound(entry.call, made)


def stands_in_way(entry: Entry, move: Move, predicted: Sequence[Literal], same_job: bool) -> bool:
    """Whether the step might do again, or by other means, what that call may have done."""
    if entry.given == move.given:
        return not move.tool.idempotent
    goes_on = same_job and not move.tool.idempotent
    return not returned(entry) and (goes_on or overlaps(entry, predicted))


def returned(entry: Entry) -> bool:
    return entry.status in ("no_effect", "differed")


def overlaps(entry: Entry, changes: Sequence[Literal]) -> bool:
    work = {change for change in entry.predicted if change.holds} or set(entry.predicted)
    return not work.isdisjoint(changes)


def request_for(move: Move, doubts: Sequence[Entry]) -> Request | None:
    """The question to ask before a step, if there is one."""
    tool = move.tool
    reasons = [
        f"{'an earlier call' if one.given == move.given else as_call(one.given)} "
        f"{_ENDINGS[one.status or 'interrupted']}, and may yet have taken effect"
        for one in doubts
    ]
    if not (reasons := [*dict.fromkeys(reasons), *filter(None, [tool.risk])]):
        return None
    if move.trial:
        reasons.append(f"the agent is {move.trial}")
    arguments = dict(zip(tool.parameters, move.call[1:], strict=False))
    entries = tuple(one.id for one in doubts)
    call, reason = as_call(move.given), "; ".join(reasons)
    return Request("repeat" if doubts else "step", call, reason, tool.name, arguments, (), entries)
