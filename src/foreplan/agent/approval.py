"""What must be asked before a step, and the asking."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from foreplan.agent.calling import Caller
from foreplan.agent.memory import Entry
from foreplan.agent.outcome import Request, Stop
from foreplan.agent.searching import Move
from foreplan.agent.timeline import Timeline
from foreplan.core.errors import InputError
from foreplan.strips.facts import as_call

_ENDINGS = {
    "error": "raised an error",
    "timeout": "timed out",
    "interrupted": "was cut short",
    "no_effect": "returned, but showed no effect",
    "differed": "returned, but showed only part of its effect",
}


class Approvals:
    def __init__(
        self,
        approve: Callable[[Request], Any] | None,
        granted: Request | None,
        caller: Caller,
        timeline: Timeline,
    ) -> None:
        self._approve, self._caller, self._timeline = approve, caller, timeline
        self.granted = granted
        """What was approved, until it is done."""
        self.reading: tuple[str, tuple[str, ...]] = ("", ())
        """A goal in words and its approved facts. Requests carry them to the run that resumes."""

    def request(self, move: Move, doubts: Sequence[Entry]) -> Request | None:
        request, (words, facts) = _request(move, doubts), self.reading
        return request and replace(request, words=words, facts=facts)

    def ask(self, request: Request) -> bool:
        answer = self._caller(partial(self._approve, request)) if self._approve else None
        if answer is None:
            self._timeline.add("approval", f"nobody has approved {request}")
            reason = f"{request.subject} needs approval: {request.reason}"
            raise Stop("needs_approval", reason, request)
        if answer not in (True, False):  # "no" would count as true.
            raise InputError(f"approve must return True, False or None, not {answer!r:.80}.")
        verdict = "approved" if answer else "denied"
        self._timeline.add("approval", f"{verdict} {request}", approved=bool(answer))
        self.granted = request if answer else self.granted
        return bool(answer)


def _request(move: Move, doubts: Sequence[Entry]) -> Request | None:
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
