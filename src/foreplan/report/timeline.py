"""The page of an agent's run."""

from typing import Any

from foreplan.agent.outcome import Outcome
from foreplan.core.result import cost_in_words
from foreplan.core.words import counted
from foreplan.report.shell import page

_HEADLINES = {
    "solved": "Solved",
    "planned": "Planned; no tool was called",
    "needs_approval": "Waiting for approval",
    "needs_input": "Waiting for a value",
    "denied": "Approval was refused",
    "not_found": "No way to the goal was found",
    "loop": "Stopped in a loop",
    "budget": "Out of budget",
    "error": "Stopped by an error",
}


def run_verdict(outcome: Outcome) -> dict[str, Any]:
    done = [counted(len(outcome.steps), "tool call"), counted(outcome.replans, "replan")]
    waiting = outcome.status in ("planned", "needs_approval", "needs_input")
    return {
        "headline": _HEADLINES.get(outcome.status, outcome.status),
        "tone": "good" if outcome.verified else "" if waiting else "bad",
        "reason": outcome.reason,
        "steps": [step.call for step in outcome.steps]
        + [f"{step.call} (not taken)" for step in outcome.plan],
        "cost": " · ".join([*done, *cost_in_words(vars(outcome))]),
    }


def run_page(outcome: Outcome, framed: bool = False) -> str:
    title = f"Goal: {', '.join(outcome.goal)}"
    shown = run_verdict(outcome)
    return page(
        "run", [], None, title=title, verdict=shown, outcome=outcome.for_report(), framed=framed
    )
