"""A language model as the world model, as in RAP."""

from collections.abc import Hashable, Sequence
from typing import Protocol, TypeVar

from foreplan.core.model import Generate, Prompt
from foreplan.core.world import A, NoState, Prediction, S, World
from foreplan.lm.judging import majority
from foreplan.lm.meter import Meter

Action = TypeVar("Action", contravariant=True)


class Narrator(Protocol[S, Action]):
    """Asks what an action does, and reads the answer."""

    reply_tokens: int

    def outcome_prompt(self, state: S, action: Action) -> Prompt: ...

    def read_outcome(self, state: S, reply: str) -> S | None:
        """The next state, or None if the reply is unusable."""


class PromptedWorld(World[S, A]):
    """Legal moves and the goal are as `rules` has them. Only the outcomes are the model's."""

    exact = False

    def __init__(
        self,
        rules: World[S, A],
        narrator: Narrator[S, A],
        model: Meter,
        *,
        samples: int,
        temperature: float,
    ) -> None:
        self.rules, self.narrator, self.model = rules, narrator, model
        self.samples, self.temperature = samples, temperature if samples > 1 else 0.0

    def predict(self, state: S, action: A) -> Prediction | NoState:
        prompt = self.narrator.outcome_prompt(state, action)
        request = Generate(
            prompt, ("\n",), self.narrator.reply_tokens, self.temperature, self.samples
        )
        (reply,) = self.model.answer([request])
        cut_off = reply.cut_off or [False] * len(reply.texts)
        states = [
            None if cut else self.narrator.read_outcome(state, text)
            for text, cut in zip(reply.texts, cut_off, strict=True)
        ]
        self.model.unusable_replies += states.count(None)
        winner = majority(states)
        return Prediction(*winner, layer="model") if winner else NoState.UNKNOWN

    def start(self) -> S:
        return self.rules.start()

    def actions(self, state: S) -> Sequence[A]:
        return self.rules.actions(state)

    def is_goal(self, state: S) -> bool:
        return self.rules.is_goal(state)

    def key(self, state: S) -> Hashable | None:
        return self.rules.key(state)

    def cost(self, state: S, action: A) -> float:
        return self.rules.cost(state, action)
