"""Acting in turns against a simulator: the prompts of ReAct and LATS."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from foreplan.core.model import Chat, Generate
from foreplan.core.world import Simulator
from foreplan.tasks.planning.wording import Example, Wording, plain

_TURN_TOKENS = 128
# For a task with no worked examples: without any, a small model does not keep to the form.
_FORM = (
    Example(
        "Goal: tea made.\nState: kettle full.", "boil kettle", "wash cup", "Tea needs hot water."
    ),
    Example(
        "Goal: door open.\nState: key held.", "turn key", "drop key", "The door is still locked."
    ),
)


class Turn(NamedTuple):
    thought: str
    step: str
    """As the model wrote it."""
    action: Any
    """None if the step is not possible."""


class Episode(NamedTuple):
    state: Any
    history: tuple[tuple[Turn, str], ...] = ()
    """Each turn with what was seen after it."""


class Turns:
    def __init__(self, world: Simulator[Any, Any], wording: Wording[Any, Any]) -> None:
        self.world, self.wording = world, wording
        self.lessons: list[str] = []

    def request(self, episode: Episode, temperature: float, n: int) -> Generate:
        wording = self.wording
        steps = "; ".join(map(wording.step, self.world.actions(episode.state)))
        lessons = [f"Lesson from an earlier attempt: {lesson}" for lesson in self.lessons]
        lines = [*lessons, self._transcript(episode), f"Possible steps: {steps}."]
        shown = tuple(
            (
                f"{one.situation}\nPossible steps: {'; '.join(sorted([one.good, one.bad]))}.",
                f"Thought: {one.thought}\nStep: {one.good}.",
            )
            for one in wording.examples or _FORM
        )
        prompt = Chat("\n".join(lines), wording.instruction("act.txt"), shown, "Thought:")
        return Generate(
            prompt, ("\nResult:", "\nThought:", "\nGoal:"), _TURN_TOKENS, temperature, n
        )

    def read(self, state: Any, reply: str) -> Turn | None:
        found = re.search(r"(?im)^\W*(?:step|action)\W*:\s*(.+)$", reply)
        if not found:
            return None
        legal = {plain(self.wording.step(action)): action for action in self.world.actions(state)}
        return Turn(
            " ".join(reply[: found.start()].split()), found[1].strip(), legal.get(plain(found[1]))
        )

    def take(self, episode: Episode, turn: Turn) -> Episode:
        state, seen = episode.state, "That step is not possible now. Nothing changed."
        if turn.action is not None:
            state = self.world.step(episode.state, turn.action)
            seen = self.wording.change(episode.state, state)
        return Episode(state, (*episode.history, (turn, seen)))

    def reflecting(self, episode: Episode) -> Generate:
        prompt = Chat(
            self._transcript(episode), self.wording.instruction("reflect.txt"), (), "Lesson:"
        )
        return Generate(prompt, ("\n",), _TURN_TOKENS)

    def _transcript(self, episode: Episode) -> str:
        turns = (
            f"Thought: {t.thought}\nStep: {t.step}\nResult: {seen}" for t, seen in episode.history
        )
        return "\n".join([self.wording.situation(self.world.start()), *turns])


def actions_taken(episode: Episode) -> Sequence[Any]:
    return [turn.action for turn, _ in episode.history if turn.action is not None]
