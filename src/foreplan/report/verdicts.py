"""The short form of a result or an answer, as pages and notebooks head it."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from foreplan.core.result import cost_in_words
from foreplan.core.words import counted


def verdict(result: Mapping[str, Any]) -> dict[str, Any]:
    """From `to_dict()`, or from a benchmark's row."""
    status, reason = result["status"] or "error", result.get("error") or result["reason"]
    steps = result.get("plan") or [
        " ".join(filter(None, [step["action"], step["outcome"]]))
        for step in result.get("steps", ())
    ]
    if status == "solved":
        checked = "verified" if result["verified"] else "predicted, not verified"
        size = f"{counted(len(steps), 'step')} and cost {_in_brief(result['cost'] or 0)}"
        headline = f"A plan of {size}, {checked}"
    elif status == "answered":
        headline = f"Answer: {result['answer']} (the model's; not verified)"
        votes = ", ".join(f"{one} ({share:.0%})" for one, share in (result["votes"] or {}).items())
        reason = "; ".join(filter(None, [f"vote: {votes}", reason]))
    else:
        wanted = "plan" if result.get("votes") is None else "answer"
        headline = f"No {wanted} ({status.replace('_', ' ')})"
    tone = "good" if result.get("verified") else "" if status in ("solved", "answered") else "bad"
    cost = [result.get("method", ""), *cost_in_words(result)]
    return {
        "headline": headline,
        "tone": tone,
        "reason": reason,
        "steps": steps,
        "cost": " · ".join(filter(None, cost)),
    }


def _in_brief(cost: float) -> str:
    """A whole number may be too large for a float."""
    return format(Decimal(cost) if isinstance(cost, int) else cost, ".12g")
