"""A whole plan in one reply, as chain of thought writes it."""

import re
from typing import Any

from foreplan.core.model import Chat, Generate
from foreplan.core.world import Prediction, World
from foreplan.tasks.planning.wording import Wording
from foreplan.tasks.questions.question import without_thinking

_TOKENS_A_STEP = 24
_TALK = re.compile(r"^(\W*|(?i:done)\W*)$|[:!?]\**$|^(I|This|That|These|The|Here|Let|Now|Sure)\b")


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
    """Talk is passed over. Any other line that is no step makes the plan unreadable."""
    state, plan = world.start(), []
    for line in map(str.strip, without_thinking(reply).splitlines()):
        text = re.sub(r"(?i)^(?:[-*] |(?:step )?\d+[.):] )", "", line)
        action = wording.read_step(text, world.actions(state))
        if action is not None:
            plan.append(action)
            after = world.predict(state, action)
            state = after.state if isinstance(after, Prediction) else state
        elif text != line or not _TALK.search(line):
            return None
    return plan or None
