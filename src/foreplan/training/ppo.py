"""PPO on whole episodes. Time advances with the model's own tokens, never with an observation's."""

from collections.abc import Mapping, Sequence
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.func import functional_call

from foreplan.training.descent import Batch, Descent
from foreplan.training.policy import Reading
from foreplan.training.rollout import Rollout
from foreplan.training.settings import Settings
from foreplan.training.wmact import rescaled_reward

Numbers = NDArray[np.float32]


def rewards_of(rollout: Rollout, settings: Settings) -> list[float]:
    """For each own token: a penalty where a malformed turn ends, and the outcome at the end."""
    episode, rewards = rollout.episode, [0.0] * len(rollout.logprobs)
    for turn, end in zip(episode.turns, rollout.turn_ends, strict=True):
        if turn.names is None:
            rewards[end - 1] -= settings.penalty
    outcome = float(episode.solved)
    if settings.rescale:
        outcome = rescaled_reward(outcome, len(episode.effective), episode.actions)
    rewards[-1] += outcome
    return rewards


def advantages_of(
    rewards: Numbers, values: Numbers, lengths: Sequence[int], discount: float, gae_lambda: float
) -> Numbers:
    """GAE on episodes laid end to end. The turn limit ends the task, so nothing follows it."""
    real = np.arange(max(lengths) + 1) < np.array(lengths)[:, None]
    reward, value, advantage = np.zeros((3, *real.shape), np.float32)
    reward[real], value[real] = rewards, values
    errors = reward[:, :-1] + discount * value[:, 1:] - value[:, :-1]
    for at in reversed(range(max(lengths))):
        advantage[:, at] = errors[:, at] + discount * gae_lambda * advantage[:, at + 1]
    found: Numbers = advantage[real]
    return found


def update(
    descent: Descent,
    rollouts: Sequence[Rollout],
    settings: Settings,
    rate: float,
    reference: Mapping[str, Tensor],
    random: Random,
) -> dict[str, float]:
    """Learn from one batch. `reference` holds the weights that the KL term keeps the model near."""
    policy, device = descent.policy, descent.policy.value.weight.device
    contexts = [context for rollout in rollouts for context in rollout.contexts]
    batch = Batch(contexts, settings.pass_tokens, device)
    rewards = np.array([r for one in rollouts for r in rewards_of(one, settings)], np.float32)
    values = np.array([value for one in rollouts for value in one.values], np.float32)
    lengths = [len(one.values) for one in rollouts]
    raw = advantages_of(rewards, values, lengths, settings.discount, settings.gae_lambda)
    returns = torch.from_numpy(raw + values).to(device)
    advantages = torch.from_numpy((raw - raw.mean()) / (raw.std() + 1e-6)).to(device)

    @torch.no_grad()
    def logprobs_under(weights: Mapping[str, Tensor]) -> Tensor:
        found = torch.empty_like(returns)
        for group, numbers in batch.passes(range(len(contexts))):
            reading = functional_call(policy, dict(weights), (group, settings.temperature))
            found[numbers] = reading.logprobs
        return found

    if policy.plays_as_it_learns:
        old = torch.tensor([p for one in rollouts for p in one.logprobs], device=device)
    else:
        old = logprobs_under({})
    anchor = logprobs_under(reference) if settings.kl else None
    seen: list[Tensor] = []

    def loss(new: Reading, numbers: Tensor) -> Tensor:
        log_ratio = new.logprobs - old[numbers]
        ratio, advantage = log_ratio.exp(), advantages[numbers]
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        total = -torch.minimum(ratio * advantage, clipped * advantage)
        total += settings.value_weight * (new.values - returns[numbers]) ** 2
        total -= settings.entropy * new.entropies
        if anchor is not None:
            total += settings.kl * _kl(anchor[numbers] - new.logprobs)
        seen.append(torch.stack([_kl(log_ratio), ratio != clipped, new.entropies]).detach())
        return total

    order = list(range(len(contexts)))
    for _ in range(settings.epochs):
        random.shuffle(order)
        for part in range(settings.minibatches):
            chosen = order[part :: settings.minibatches]
            descent.step(batch, chosen, loss, rate, settings.temperature)
    kl, clip_fraction, entropy = torch.cat(seen, 1).mean(1).tolist()
    spread = float(np.var(raw + values))
    return {
        "reward": float(rewards.sum()) / len(rollouts),
        "kl": kl,
        "clip_fraction": clip_fraction,
        "entropy": entropy,
        "explained_variance": 1 - float(np.var(raw)) / spread if spread else 0.0,
    }


def _kl(log_ratio: Tensor) -> Tensor:
    """Schulman's estimator, which is unbiased and never negative."""
    return log_ratio.exp() - 1 - log_ratio
