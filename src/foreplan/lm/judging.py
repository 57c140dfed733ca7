"""From a model's replies to numbers: shares of likelihood, verdicts and votes."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

from foreplan.core.model import LanguageModel, Prompt, Reply, Request, Score

H = TypeVar("H", bound=Hashable)


def softmax(logprobs: Sequence[float]) -> list[float]:
    top = max(logprobs)
    odds = [1.0 if logprob == top else math.exp(logprob - top) for logprob in logprobs]
    total = math.fsum(odds)
    return [one / total for one in odds]


def yes_or_no(prompt: Prompt) -> Score:
    """For a prompt that ends in a word or colon, so that the verdict begins with a space."""
    return Score(prompt, (" Yes", " No"))


def share_of_yes(reply: Reply) -> float:
    return softmax(reply.logprobs)[0]


def majority(votes: Sequence[H | None]) -> tuple[H, float] | None:
    """The commonest vote, the earliest on a tie, and its share. None is a spoilt vote.

    Spoilt votes count against the share, and if all are spoilt there is no winner.
    """
    ranked = Counter(vote for vote in votes if vote is not None).most_common(1)
    return (ranked[0][0], ranked[0][1] / len(votes)) if ranked else None


def sibling_rewards(
    model: LanguageModel,
    weights: Mapping[str, float],
    count: int,
    verdicts: Callable[[], list[Request]],
    likelihood: Callable[[], Score],
) -> list[dict[str, float]]:
    """Each sibling's likelihood and self-evaluation, in one batch. One with no weight is free."""
    requests = verdicts() if weights["self_evaluation"] else []
    if compare := weights["likelihood"] and count > 1:
        requests.append(likelihood())
    replies = model.answer(requests)
    shares = softmax(replies.pop().logprobs) if compare else [1 / count] * count
    rewards = [{"likelihood": share} for share in shares]
    for reward, verdict in zip(rewards, replies, strict=False):
        reward["self_evaluation"] = share_of_yes(verdict)
    return rewards
