"""Rollouts on the engine, beside a batched `generate` loop that reads the history again each turn.

python benchmarks/rollouts.py model     # the 135M model, both ways, on the same mazes
python benchmarks/rollouts.py tiny      # the tiny model: playing, and playing with learning
"""

import argparse
from dataclasses import replace
from time import perf_counter

import torch

from foreplan.methods.subject import Subject
from foreplan.tasks.play.dialects import Prose, dialect_of
from foreplan.tasks.play.episode import Episode
from foreplan.training.environment import environment_of
from foreplan.training.models import policy_for
from foreplan.training.rollout import play
from foreplan.training.settings import Settings
from foreplan.training.trainer import Trainer


@torch.inference_mode()
def generate_loop(module, tokenizer, levels: list[Subject], dialect, turns):
    """What most trainers do. Returns the tokens written and the turns taken."""
    episodes, written = [Episode(level, dialect) for level in levels], 0
    chats = {
        one: [{"role": "system", "content": dialect.instruction(one.level)}] for one in episodes
    }
    tokenizer.padding_side = "left"
    for _ in range(turns):
        if not (active := [one for one in episodes if not one.solved]):
            break
        for one in active:
            chats[one].append({"role": "user", "content": one.observation})
        batch = tokenizer.apply_chat_template(
            [chats[one] for one in active], add_generation_prompt=True, padding=True,
            return_tensors="pt",
        ).to(module.device)  # fmt: skip
        replies = module.generate(
            **batch, do_sample=True, top_k=0, top_p=1.0, temperature=1.0, tokenizer=tokenizer,
            max_new_tokens=dialect.turn_tokens, stop_strings=list(dialect.stop),
            pad_token_id=tokenizer.pad_token_id,
        )[:, batch["input_ids"].shape[1] :]  # fmt: skip
        written += int((replies != tokenizer.pad_token_id).sum())
        for one, reply in zip(active, tokenizer.batch_decode(replies, True), strict=True):
            chats[one].append({"role": "assistant", "content": reply})
            one.take(reply)
    return written, sum(len(one.turns) for one in episodes)


def model(given):
    maze, device = (
        environment_of("maze"),
        torch.device("cuda" if torch.cuda.is_available() else "cpu"),
    )
    settings = Settings(lora=16, context=4096, precision=given.precision)
    policy, levels = policy_for(given.model, maze, settings, device), maze.levels(given.episodes, 0)
    traits = {"plays": getattr(policy.module.config, "foreplan", None)}
    dialect = dialect_of(traits) if traits["plays"] else Prose(turn_tokens=given.turn_tokens)
    stock = policy.merged(torch.bfloat16 if policy.mixed else torch.float32)

    def engine(levels, turns):
        rollouts = play(policy, levels, dialect, [1.0] * turns, 0)
        return sum(len(one.logprobs) for one in rollouts), sum(len(r.turn_ends) for r in rollouts)

    def loop(levels, turns):
        torch.manual_seed(0)
        return generate_loop(stock, policy.tokenizer, levels, dialect, turns)

    speeds = []
    print(f"{given.episodes} episodes of up to {given.turns} turns, {stock.dtype}, {device}")
    for way in (engine, loop):
        way(levels[:1], 1)
        started = perf_counter()
        tokens, turns = way(levels, given.turns)
        speeds.append(tokens / (seconds := perf_counter() - started))
        print(f"{way.__name__}: {seconds:.1f} s, {turns} turns, {tokens:,} tokens written")
    print(f"{speeds[0] / speeds[1]:.1f} times as many tokens a second")


def tiny(given):
    settings = Settings(test_levels=1, check_levels=1, seed=given.seed)
    trainer = Trainer(environment_of("maze"), None, settings, lambda *_: None)
    trainer.begin()
    for turns in (1, settings.turns):
        trainer.settings, trainer.state.turn_limit = replace(settings, anneal=False), turns

        def playing(turns=turns):
            levels = trainer.environment.levels(settings.episodes, perf_counter().hex())
            play(trainer.policy, levels, trainer.dialect, [1.0] * turns, 0)

        for name, work in (("playing", playing), ("playing and learning", trainer.iterate)):
            work()
            started = perf_counter()
            for _ in range(given.batches):
                work()
            speed = given.batches * settings.episodes / (perf_counter() - started)
            print(f"turn limit {turns}, {name}: {speed:,.0f} episodes a second")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["model", "tiny"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--episodes", type=int, default=16)
    parser.add_argument("--turns", type=int, default=8)
    parser.add_argument("--turn-tokens", type=int, default=32)
    parser.add_argument("--batches", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    {"model": model, "tiny": tiny}[given.what](given)
