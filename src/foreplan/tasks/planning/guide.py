"""RAP's four rewards for a step of a plan."""

from collections.abc import Callable, Mapping, Sequence

from foreplan.core.model import LanguageModel, Request, Score
from foreplan.core.world import A, Guide, Prediction, Rewards, S
from foreplan.lm.judging import sibling_rewards, yes_or_no
from foreplan.tasks.planning.wording import Wording

_UNVISITED = 0.5


def goal_score(at_goal: bool, share_met: float) -> float:
    return 100.0 if at_goal else share_met + _UNVISITED


class PlanGuide(Guide[S, A]):
    """Asks the model only for the rewards that have a weight."""

    def __init__(
        self,
        wording: Wording[S, A],
        model: LanguageModel,
        weights: Mapping[str, float],
        is_goal: Callable[[S], bool],
        progress: Callable[[S], float],
    ) -> None:
        self.wording, self.model, self.weights = wording, model, weights
        self.is_goal, self.progress = is_goal, progress

    def before(self, state: S, actions: Sequence[A]) -> Sequence[Rewards]:
        wording = self.wording

        def verdicts() -> list[Request]:
            return list(map(yes_or_no, wording.judge_prompts(state, actions)))

        def likelihood() -> Score:
            return Score(wording.next_step_prompt(state), tuple(map(wording.as_next_step, actions)))

        rewards = sibling_rewards(self.model, self.weights, len(actions), verdicts, likelihood)
        return [reward | {"confidence": 1.0, "heuristic": _UNVISITED} for reward in rewards]

    def after(self, state: S, action: A, prediction: Prediction) -> Rewards:
        score = goal_score(self.is_goal(prediction.state), self.progress(prediction.state))
        return {"confidence": prediction.confidence, "heuristic": score}
