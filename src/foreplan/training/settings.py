"""Everything that decides a training run, with the presets that fill it in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, Literal

from foreplan.core.errors import InputError, did_you_mean
from foreplan.system.settings import Spec, check_number, specs_of

ALGORITHMS: dict[str, dict[str, Any]] = {
    "wmact": {},
    "multi-turn": {"rescale": False, "anneal": False},
    "entire-plan": {"rescale": False, "anneal": False},
}


@dataclass(frozen=True)
class Settings:
    """The defaults train a tiny model on Maze."""

    algo: Annotated[str, Spec("what to train with", choices=tuple(ALGORITHMS))] = "wmact"
    seed: Annotated[int, Spec("the same seed gives the same run")] = 0
    iterations: Annotated[int, Spec("rounds of playing, then learning")] = 500
    episodes: Annotated[int, Spec("episodes in an iteration, over all processes", 1)] = 256
    warm_start: Annotated[int, Spec("supervised steps on the search's plans, before PPO")] = 400
    warm_episodes: Annotated[int, Spec("plans in each of those steps", 1)] = 64

    rescale: Annotated[bool, Spec("scale the outcome by the share of effective actions")] = True
    anneal: Annotated[bool, Spec("lower the turn limit as episodes get shorter")] = True
    anneal_every: Annotated[int, Spec("iterations between changes of the limit", 1)] = 10
    turns: Annotated[int, Spec("the first turn limit, and that of multi-turn tests", 1)] = 8
    turn_tokens: Annotated[int, Spec("the most tokens in a turn; twice as many to think", 2)] = 11
    thinking: Annotated[bool, Spec("think before acting")] = True
    history: Annotated[bool, Spec("keep earlier turns in the context")] = True
    penalty: Annotated[float, Spec("what a malformed turn costs")] = 0.1
    temperature: Annotated[float, Spec("the temperature of rollouts", 0.01)] = 1.0

    optimizer: Annotated[str, Spec("for the layers' matrices", choices=("muon", "adam"))] = "muon"
    learning_rate: Annotated[float, Spec("the first rate, which falls to 0")] = 1.5e-3
    warm_rate: Annotated[float, Spec("the same for the warm start")] = 1e-2
    epochs: Annotated[int, Spec("passes over an iteration's episodes", 1)] = 1
    minibatches: Annotated[int, Spec("updates in a pass", 1)] = 2
    clip: Annotated[float, Spec("how far the probability ratio may go from 1")] = 0.2
    entropy: Annotated[float, Spec("the weight of the entropy bonus")] = 0.01
    kl: Annotated[float, Spec("the weight of the KL from the model that PPO began with")] = 0.0
    value_weight: Annotated[float, Spec("the weight of the value loss")] = 0.5
    discount: Annotated[float, Spec("GAE's gamma, for each of the model's tokens")] = 1.0
    gae_lambda: Annotated[float, Spec("GAE's lambda")] = 0.95

    lora: Annotated[int, Spec("the rank of LoRA; 0 trains all weights")] = 0
    precision: Annotated[
        str, Spec("bfloat16 is mixed precision", choices=("auto", "float32", "bfloat16"))
    ] = "auto"
    width: Annotated[int, Spec("the tiny model's width, a multiple of 16", 16)] = 48
    depth: Annotated[int, Spec("the tiny model's layers", 1)] = 2
    context: Annotated[int, Spec("the most tokens in a context; then history is dropped", 8)] = 1024
    pass_tokens: Annotated[int, Spec("the most tokens in a backward pass: memory", 1)] = 1536
    playing: Annotated[int, Spec("the most episodes that play at once: memory", 1)] = 256

    test_levels: Annotated[int, Spec("unseen levels in the last test", 1)] = 1000
    checks: Annotated[int, Spec("how often in a run to test and save", 1)] = 20
    check_levels: Annotated[int, Spec("unseen levels in each of those tests", 1)] = 200


_PRETRAINED = {"optimizer": "adam", "turn_tokens": 48, "warm_episodes": 8, "pass_tokens": 1024}
PRESETS: dict[str, dict[str, Any]] = {
    "tiny": {},
    "lora": _PRETRAINED
    | {"lora": 16, "iterations": 30, "episodes": 32, "turns": 3, "anneal_every": 10}
    | {"learning_rate": 3e-4, "warm_rate": 2e-3, "warm_start": 20, "context": 2048}
    | {"playing": 64, "entropy": 0.0, "test_levels": 100, "checks": 5, "check_levels": 32},
    # The paper gives the batch, the temperature, the turns and the history. The rest is ours.
    "paper": _PRETRAINED
    | {"episodes": 256, "temperature": 1.0, "turns": 30, "anneal_every": 100, "warm_start": 0}
    | {"learning_rate": 1e-6, "warm_rate": 1e-5, "entropy": 0.001, "gae_lambda": 1.0, "playing": 8}
    | {"turn_tokens": 2048, "context": 16384, "pass_tokens": 16384, "test_levels": 256},
}
_TURN_TOKENS = {"maze": Settings.turn_tokens, "sokoban": 21, "taxi": 29}
Start = Literal["new", "tiny", "pretrained"]
"""The model that a run starts from."""


@cache
def specs() -> dict[str, tuple[type, Spec]]:
    return specs_of(Settings)


def settings_for(game: str, start: Start, preset: str | None, given: Mapping[str, Any]) -> Settings:
    """The preset, then the algorithm, then what was given. None gives nothing."""
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        _check(name, value)
    preset = preset or ("lora" if start == "pretrained" else "tiny")
    if preset not in PRESETS:
        raise InputError(f'unknown preset "{preset}". There are: {", ".join(PRESETS)}.')
    if start != "pretrained" and (preset != "tiny" or given.get("lora")):
        asked = "LoRA" if preset == "tiny" else "that preset"
        raise InputError(f"{asked} needs a --model that is pretrained.")
    if start != "new" and given.keys() & {"width", "depth"}:
        raise InputError("width and depth are for a new tiny model, not a --model.")
    settings = Settings(**PRESETS[preset])
    if preset == "tiny":
        settings = replace(settings, turn_tokens=_TURN_TOKENS.get(game, 33))
    if start == "tiny":
        settings = replace(settings, warm_start=0)
    if preset == "lora" and given.get("lora") == 0:
        settings = replace(settings, learning_rate=1e-5, warm_rate=1e-4)
    settings = replace(settings, **ALGORITHMS[given.get("algo", "wmact")] | given)
    if settings.algo == "entire-plan" and settings.anneal:
        raise InputError("entire-plan has one turn, so there is no limit to anneal.")
    if settings.width % 16:
        raise InputError(f"width must be a multiple of 16, not {settings.width}.")
    if max(settings.discount, settings.gae_lambda) > 1:
        raise InputError("discount and gae_lambda must be between 0 and 1.")
    return settings


def _check(name: str, value: Any) -> None:
    if name not in specs():
        raise InputError(f'unknown setting "{name}".{did_you_mean(name, specs())}')
    kind, spec = specs()[name]
    if kind in (int, float):
        check_number(name, value, kind(spec.least))
    elif value not in (choices := spec.choices or (True, False)):
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")
