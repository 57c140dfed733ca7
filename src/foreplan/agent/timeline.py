"""A run's events, in words."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

from foreplan.agent.entry import Entry
from foreplan.agent.outcome import Event, Kind, Planned, Step
from foreplan.agent.plans import Move
from foreplan.core.words import counted, listed
from foreplan.domain.syntax import as_call, as_changes
from foreplan.domain.terms import UNSPECIFIED

_SHOWN = 6


class Timeline:
    def __init__(self, listener: Callable[[Event], object] | None) -> None:
        self.events: list[Event] = []
        self.steps: dict[int, Step] = {}
        """By their entries in the journal."""
        self.listener, self._started = listener, perf_counter()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._started

    def add(self, kind: Kind, text: str, **parts: Any) -> None:
        self.events.append(event := Event(kind, self.seconds, text, **parts))
        if self.listener:
            self.listener(event)

    def add_plan(self, plan: Sequence[Move], risk: Callable[[Move], str], why: str) -> None:
        """`why` is empty for a run's first."""
        steps = [planned(move, risk(move)) for move in plan]
        calls = f"{counted(len(steps), 'step')}: {in_brief([step.call for step in steps])}"
        experiments = [move.rule.experiment for move in plan if move.rule.experiment]
        text = "; ".join(filter(None, [why, *experiments[:1], calls]))
        self.add("replan" if why else "plan", text, plan=steps)

    def add_step(self, entry: Entry, note: str = "", **parts: Any) -> Step:
        if earlier := self.steps.get(entry.id):
            parts = {"error": earlier.error, "seconds": earlier.seconds, "result": earlier.result}
        arguments = entry.arguments | entry.options
        self.steps[entry.id] = step = Step(
            entry.footprint.call,
            entry.source,
            entry.confidence,
            as_changes(entry.predicted),
            entry.risk,
            tool=entry.tool,
            arguments={k: str(name) for k, name in arguments.items() if name is not UNSPECIFIED},
            status=entry.status or "interrupted",
            observed=as_changes(entry.observed),
            **parts,
        )
        self.add("step", f"{step.call} {_ending(step)}{note}", step=step)
        return step


def planned(move: Move, risk: str) -> Planned:
    rule = move.rule
    confidence = rule.confidence * rule.reliability
    return Planned(as_call(move.call), rule.source, confidence, as_changes(move.predicted), risk)


def in_brief(texts: Sequence[str]) -> str:
    return listed(texts, _SHOWN)


def _ending(step: Step) -> str:
    if step.status == "done":
        despite = f", despite {step.error}" if step.error else ""
        return f"did {in_brief(step.observed)}{despite}"
    how = {
        "differed": "surprised",
        "no_effect": f"raised {step.error}" if step.error else "had no effect",
        "error": f"raised {step.error or 'an error'}",
        "timeout": "timed out",
        "interrupted": "was cut short",
    }[step.status]
    parts = [("expected", step.missing), ("observed", step.unexpected)]
    detail = ", ".join(f"{verb} {in_brief(some)}" for verb, some in parts if some)
    return f"{how} ({detail})" if detail else how
