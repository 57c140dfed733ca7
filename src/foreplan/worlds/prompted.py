"""A language model as the world model, as in RAP."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Protocol, TypeVar

from foreplan.core.model import Generate, Prompt
from foreplan.core.world import A, NoState, Prediction, S, World
from foreplan.lm.judging import majority
from foreplan.lm.meter import Meter
from foreplan.lm.sampling import read_replies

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
        (states,) = read_replies(self.model, [request], partial(self.narrator.read_outcome, state))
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
