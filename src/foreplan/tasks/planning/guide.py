"""RAP's four rewards for a step of a plan."""

from collections.abc import Callable, Mapping, Sequence

from foreplan.core.model import LanguageModel, Request, Score
from foreplan.core.world import A, Guide, Prediction, Rewards, S
from foreplan.lm.judging import share_of_yes, softmax, yes_or_no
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
        requests: list[Request] = []
        if self.weights["self_evaluation"]:
            requests += map(yes_or_no, wording.judge_prompts(state, actions))
        if compare := self.weights["likelihood"] and len(actions) > 1:
            steps = tuple(map(wording.as_next_step, actions))
            requests.append(Score(wording.next_step_prompt(state), steps))
        replies = self.model.answer(requests)
        shares = softmax(replies.pop().logprobs) if compare else [1 / len(actions)] * len(actions)
        rewards = [{"likelihood": s, "confidence": 1.0, "heuristic": _UNVISITED} for s in shares]
        for reward, verdict in zip(rewards, replies, strict=False):
            reward["self_evaluation"] = share_of_yes(verdict)
        return rewards

    def after(self, state: S, action: A, prediction: Prediction) -> Rewards:
        score = goal_score(self.is_goal(prediction.state), self.progress(prediction.state))
        return {"confidence": prediction.confidence, "heuristic": score}
