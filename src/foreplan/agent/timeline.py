"""A run's events, in words."""

from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any

from foreplan.agent.facts import as_changes
from foreplan.agent.memory import Entry
from foreplan.agent.outcome import Event, Kind, Planned, Step
from foreplan.agent.searching import Move
from foreplan.core.words import counted, listed
from foreplan.strips.facts import State, as_call, changes_by

_SHOWN = 6


class Timeline:
    def __init__(self, listener: Callable[[Event], object] | None) -> None:
        self.events: list[Event] = []
        self.steps: dict[int, Step] = {}
        """By their entries in the journal."""
        self._listener, self._started = listener, perf_counter()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._started

    def add(self, kind: Kind, text: str, **parts: Any) -> None:
        self.events.append(event := Event(kind, self.seconds, text, **parts))
        if self._listener:
            self._listener(event)

    def add_plan(self, plan: Sequence[Move], state: State, why: str) -> None:
        """`why` is empty for a run's first."""
        steps = list(planned(plan, state))
        calls = f"{counted(len(steps), 'step')}: {listed([one.call for one in steps], _SHOWN)}"
        trials = [move.trial for move in plan if move.trial][:1]
        text = "; ".join(filter(None, [why, *trials, calls]))
        self.add("replan" if why else "plan", text, plan=steps)

    def add_step(self, entry: Entry, note: str = "", **parts: Any) -> Step:
        if earlier := self.steps.get(entry.id):
            parts = {"error": earlier.error, "seconds": earlier.seconds, "result": earlier.result}
        self.steps[entry.id] = step = Step(
            as_call(entry.given),
            entry.source,
            entry.confidence,
            as_changes(entry.predicted),
            entry.risk,
            tool=entry.call[0],
            arguments=dict(zip(entry.parameters, entry.call[1:], strict=False)),
            status=entry.status or "interrupted",
            observed=as_changes(entry.observed),
            **parts,
        )
        self.add("step", f"{step.call} {_ending(step)}{note}", step=step)
        return step


def planned(plan: Sequence[Move], state: State) -> Iterator[Planned]:
    now = set(state)
    for move in plan:
        belief = move.belief
        changes = changes_by(belief.action, move.call[1:], now)
        now.difference_update(atom for atom, holds in changes if not holds)
        now.update(atom for atom, holds in changes if holds)
        confidence = belief.confidence * belief.reliability
        yield Planned(
            as_call(move.given), belief.layer, confidence, as_changes(changes), move.tool.risk
        )


def in_brief(changes: Sequence[str]) -> str:
    return listed(changes, _SHOWN)


def _ending(step: Step) -> str:
    if step.status == "done":
        return f"did {in_brief(step.observed)}" + f", despite {step.error}" * bool(step.error)
    how = {
        "differed": "surprised",
        "no_effect": "had no effect",
        "error": f"raised {step.error or 'an error'}",
        "timeout": "timed out",
        "interrupted": "was cut short",
    }[step.status]
    parts = [("expected", step.missing), ("observed", step.unexpected)]
    detail = ", ".join(f"{verb} {in_brief(some)}" for verb, some in parts if some)
    return f"{how} ({detail})" if detail else how
