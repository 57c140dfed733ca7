"""Playing a batch of episodes on the engine, keeping the token ids as they were sampled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import torch
from torch import Tensor

from foreplan.core.errors import ModelError, PromptTooLong
from foreplan.tasks.play.dialects import Dialect, Level
from foreplan.tasks.play.episode import Episode
from foreplan.training.policy import Context, Player, Policy

_TAIL = 12  # Tokens enough to hold a stop string.


@dataclass
class Rollout:
    episode: Episode
    contexts: list[Context] = field(default_factory=list)
    """One, if the history is kept and fits."""
    logprobs: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    turn_ends: list[int] = field(default_factory=list)
    """How many tokens the model had written at the end of each turn."""


def prompt(policy: Policy, episode: Episode, contexts: list[Context]) -> list[int]:
    """Add the next observation to the contexts. Returns the tokens that the model has yet to read.

    A turn that might not fit begins a new context: nothing is ever cut from an old one.
    """
    dialect, text = episode.dialect, policy.text
    instruction, room = dialect.instruction(episode.level), policy.context - dialect.turn_tokens
    if contexts and dialect.history:
        tokens, new = contexts[-1].tokens, text.follow_up(instruction, episode.observation)
        last = tokens[-1]
        if last in policy.end_tokens and last in new[:2]:
            new = new[new.index(last) + 1 :]  # The model has closed its turn itself.
        if len(tokens) + len(new) <= room:
            tokens += new
            return [last, *new]
    tokens = text.opening(instruction, episode.observation)
    if len(tokens) > room:
        raise PromptTooLong(
            f"a level takes {len(tokens):,} tokens and a turn up to {dialect.turn_tokens:,}, but "
            f"the context holds {policy.context:,}. Raise --context, or lower --turn-tokens."
        )
    contexts.append(Context(list(tokens)))
    return tokens


@torch.inference_mode()
def play(
    policy: Policy,
    levels: Sequence[Level],
    dialect: Dialect,
    temperatures: Sequence[float],
    seed: int,
    at_once: int = 256,
) -> list[Rollout]:
    """An episode on each level, of at most one turn for each temperature."""
    rollouts = [Rollout(Episode(level, dialect)) for level in levels]
    player = policy.player(min(len(rollouts), at_once))
    random = torch.Generator(policy.value.weight.device).manual_seed(seed)
    batches = [rollouts[at : at + at_once] for at in range(0, len(rollouts), at_once)]
    for batch, temperature in product(batches, temperatures):
        unread = {}
        for row, rollout in enumerate(batch):
            if not rollout.episode.solved:
                unread[row] = prompt(policy, rollout.episode, rollout.contexts)
                if not rollout.contexts[-1].own:
                    player.streams.forget(row)
        _turn(policy, player, batch, unread, temperature, random)
    return rollouts


def _turn(
    policy: Policy,
    player: Player,
    rollouts: Sequence[Rollout],
    unread: dict[int, list[int]],
    temperature: float,
    random: torch.Generator,
) -> None:
    dialect, decode = rollouts[0].episode.dialect, policy.text.decode
    for written in range(1, dialect.turn_tokens + 1):
        if not (rows := list(unread)):
            return
        hidden = player.streams.extend(rows, list(unread.values()))
        chosen, logprobs = _sample(player.logits(hidden), temperature, random)
        values, unread = policy.values(hidden).tolist(), {}
        for row, token, logprob, value in zip(rows, chosen, logprobs, values, strict=True):
            rollout = rollouts[row]
            context = rollout.contexts[-1]
            context.own.append(len(tokens := context.tokens))
            tokens.append(token)
            rollout.logprobs.append(logprob)
            rollout.values.append(value)
            closed = ended = token in policy.end_tokens
            if dialect.stop and not closed:
                tail = decode(tokens[-min(written, _TAIL) :])
                ended = any(stop in tail for stop in dialect.stop)
            if ended or written == dialect.turn_tokens:
                reply = decode(tokens[-written : len(tokens) - closed])
                rollout.episode.take(reply, cut_off=not ended)
                rollout.turn_ends.append(len(rollout.logprobs))
            else:
                unread[row] = [token]


def _sample(
    logits: Tensor, temperature: float, random: torch.Generator
) -> tuple[list[int], list[float]]:
    logprobs = (logits.float() / (temperature or 1)).log_softmax(-1)
    sums = logprobs.exp().cumsum(-1)
    if not sums[:, -1].isfinite().all():
        raise ModelError("the model's logits are not finite.")
    if temperature:
        points = torch.rand(len(sums), 1, generator=random, device=sums.device) * sums[:, -1:]
        chosen = torch.searchsorted(sums, points, right=True).clamp_(max=sums.shape[1] - 1)
    else:
        chosen = logprobs.argmax(-1, keepdim=True)
    return chosen[:, 0].tolist(), logprobs.gather(1, chosen)[:, 0].tolist()
