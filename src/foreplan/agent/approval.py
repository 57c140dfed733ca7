"""Promise 5: asking, and holding the agent to the answer."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from foreplan.agent.calling import Caller
from foreplan.agent.journal import Journal, Refusal
from foreplan.agent.outcome import Request, Stop
from foreplan.agent.plans import Move
from foreplan.agent.timeline import Timeline
from foreplan.core.errors import InputError
from foreplan.domain.syntax import as_call
from foreplan.domain.terms import Placeholder, Secret


class Approvals:
    """One run's answers."""

    def __init__(
        self,
        approve: Callable[[Request], Any] | None,
        approved: Request | None,
        caller: Caller,
        timeline: Timeline,
    ) -> None:
        self._approve, self._caller, self._timeline = approve, caller, timeline
        self.granted = [*approved.granted, approved] if approved else []
        """The approvals that no call has used yet, and that of a goal in words."""
        self.refusals: list[Refusal] = []

    def drop_spent(self, journal: Journal) -> None:
        """An approval that comes from an earlier run may have been used since."""
        self.granted = [
            request
            for request in self.granted
            if request.last_call is None
            or not journal.was_made(request.tool, request.subject, request.last_call)
        ]

    def ask(self, request: Request) -> bool:
        """Raises `Stop` if nobody answers."""
        answer = self._caller(partial(self._approve, request)) if self._approve else None
        if answer is None:
            self._timeline.add("approval", f"nobody has approved {request}")
            reason = f"{request.subject} needs approval: {request.reason}"
            raise Stop("needs_approval", reason, request)
        if answer not in (True, False):  # "no" would count as true.
            raise InputError(f"approve must return True, False or None, not {answer!r:.80}.")
        verdict = "approved" if answer else "denied"
        self._timeline.add("approval", f"{verdict} {request}", approved=bool(answer))
        if answer:
            self.granted.append(request)
        return bool(answer)

    def pending(self, request: Request, last_call: int) -> Request:
        """The request with the unused approvals, so that granting it resumes with those too."""
        granted = [replace(other, last_call=last_call, granted=()) for other in self.granted]
        return replace(request, last_call=last_call, granted=tuple(granted))

    def refuse(self, move: Move, request: Request) -> None:
        """Bar the step and its effects, for any object that could take its place in the goal."""

        def general(term: str) -> str | None:
            return None if term in move.roles or isinstance(term, Placeholder | Secret) else term

        effects = [((name, *map(general, terms)), holds) for (name, *terms), holds in move.changes]
        self.refusals.append(Refusal(request.subject, effects, request.repeats))

    def refusal_of(self, move: Move) -> Refusal | None:
        """The refusal that the step would go around, if there is one."""
        effects = move.possible_effects
        for refusal in self.refusals:
            if refusal.call == as_call(move.call) or any(
                wanted == holds and _covers(pattern, atom)
                for pattern, wanted in refusal.effects
                for atom, holds in effects
            ):
                return refusal
        return None


def _covers(pattern: Iterable[str | None], fact: Iterable[str]) -> bool:
    return all(term in (None, name) for term, name in zip(pattern, fact, strict=False))
