"""A trained player as a search's prior."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from foreplan.core.model import Chat, Generate, LanguageModel, Score
from foreplan.core.world import Guide, Prediction, Rewards
from foreplan.lm.judging import softmax
from foreplan.tasks.planning.guide import goal_score
from foreplan.tasks.play.dialects import Level, dialect_of


class Prior(Guide[Any, Any]):
    """An action's likelihood is the chance that the model would begin a turn with it."""

    def __init__(self, level: Level, model: LanguageModel, progress: Callable[[Any], float]):
        self.level, self.model, self.progress = level, model, progress
        self.dialect = dialect_of(model.traits)

    def before(self, state: Any, actions: Sequence[Any]) -> Sequence[Rewards]:
        level, dialect, shares = self.level, self.dialect, [1.0]
        if len(actions) > 1:
            chat, thought = Chat(dialect.observation(level, state), dialect.instruction(level)), ""
            if dialect.thinking:
                turn = Generate(chat, dialect.stop, dialect.turn_tokens)
                thought = self.model.answer([turn])[0].texts[0]
            choices = tuple(dialect.first(dialect.name(level, action)) for action in actions)
            request = Score(replace(chat, reply=dialect.split(thought)), choices)
            shares = softmax(self.model.answer([request])[0].logprobs)
        return [{"likelihood": share, "heuristic": goal_score(False, 0)} for share in shares]

    def after(self, state: Any, action: Any, prediction: Prediction) -> Rewards:
        after = prediction.state
        return {"heuristic": goal_score(self.level.world.is_goal(after), self.progress(after))}
