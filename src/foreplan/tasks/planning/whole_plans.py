"""A whole plan in one reply, as chain of thought writes it."""

import re
from typing import Any

from foreplan.core.model import Chat, Generate
from foreplan.core.world import Prediction, World
from foreplan.tasks.planning.wording import Wording
from foreplan.tasks.questions.question import without_thinking

_TOKENS_A_STEP = 24


def plan_request(
    world: World[Any, Any], wording: Wording[Any, Any], max_depth: int, temperature: float, n: int
) -> Generate:
    shown = tuple(
        (situation, "\n".join(["Plan:", *steps, "Done."])) for situation, steps in wording.plans
    )
    instruction = wording.instruction("whole_plan.txt")
    prompt = Chat(wording.situation(world.start()), instruction, shown, "Plan:\n")
    return Generate(prompt, ("\nDone", "\nGoal:"), _TOKENS_A_STEP * (max_depth + 2), temperature, n)


def read_plan(world: World[Any, Any], wording: Wording[Any, Any], reply: str) -> list[Any] | None:
    """Talk before or after the steps is passed over. Among them it makes the plan unreadable."""
    state, found = world.start(), []
    for line in filter(str.strip, without_thinking(reply).splitlines()):
        text = re.sub(r"(?i)^\s*(?:[-*] |(?:step )?\d+[.):] )", "", line)
        found.append(action := wording.read_step(text, world.actions(state)))
        if action is not None and isinstance(after := world.predict(state, action), Prediction):
            state = after.state
    known = [at for at, action in enumerate(found) if action is not None]
    plan = found[known[0] : known[-1] + 1] if known else []
    return plan if len(plan) == len(known) > 0 else None
