"""What can be asked of a method: each option's type, bounds and meaning, written once."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any, TypedDict, cast

from foreplan.core.errors import InputError, did_you_mean, unknown
from foreplan.system.files import FilePath
from foreplan.system.settings import Spec, check_number, specs_of

REWARDS = ("likelihood", "confidence", "self_evaluation", "heuristic")


class Options(TypedDict, total=False):
    """Keyword arguments of `solve` and `ask`. One that the method cannot use is an error."""

    optimal: Annotated[bool, Spec("return a plan only if it is proved the cheapest")]
    world: Annotated[str, Spec("what predicts states (rules)", choices=("rules", "model"))]
    iterations: Annotated[int, Spec("iterations of a tree search; GATS's picks a step", 1)]
    max_depth: Annotated[int, Spec("the most steps in a plan or a trace")]
    width: Annotated[int, Spec("the width of a beam", 1)]
    exploration: Annotated[float, Spec("the weight of exploration in UCT and UCB1 (1)")]
    proposals: Annotated[int, Spec("next steps to sample at a state", 1)]
    samples: Annotated[int, Spec("sampled replies to vote over", 1)]
    temperature: Annotated[float, Spec("the temperature of all sampling")]
    pick: Annotated[
        str,
        Spec("how RAP picks its answer", choices=("aggregate", "best", "iteration", "visits")),
    ]
    example_steps: Annotated[int, Spec("the plan length of Blocksworld's examples (mixed)", 1)]
    distance_work: Annotated[int, Spec("units of work for each of GATS's distances", 1)]
    order: Annotated[
        str,
        Spec("which untried action GATS picks first (promising)", choices=("promising", "listed")),
    ]
    layers: Annotated[str, Spec("the layers that GATS may ask (rules+logs+model)")]
    penalty: Annotated[float, Spec("what GATS charges for doubt (1)")]
    logs_threshold: Annotated[float, Spec("the least confidence at which logs answer (0)")]
    model_threshold: Annotated[float, Spec("the least confidence at which a draft answers (0)")]
    drafts: Annotated[int, Spec("the most drafts of one tool; a second only if need be (3)", 1)]
    per_state: Annotated[bool, Spec("ask the model about each state, as the paper does")]
    propose: Annotated[bool, Spec("let the model propose tools outside the declared set")]
    past_runs: Annotated[int, Spec("make up logs from this many runs on the declared rules")]
    turns: Annotated[int, Spec("the most turns of play (as the model was trained, or 8)", 1)]
    turn_tokens: Annotated[int, Spec("the most tokens in a turn (as trained, or 256)", 1)]
    max_calls: Annotated[int, Spec("the most model calls for one problem")]
    max_tokens: Annotated[int, Spec("no call starts once one problem has spent this many tokens")]
    rewards: Mapping[str, float]
    """Weights by name. 0 switches a reward off."""
    logs: FilePath | Sequence[FilePath]
    """Files of past calls, oldest first."""
    knowledge: Any
    """An `fp.Knowledge`, which keeps logs and drafts from one call to the next."""


@cache
def specs() -> dict[str, tuple[type, Spec]]:
    """The options that are one number, word or switch."""
    return specs_of(Options)


def checked(given: Mapping[str, Any], usable: frozenset[str], method: str) -> Options:
    """The options without those that are None or False, which ask for nothing."""
    options = {}
    for name, value in given.items():
        if name not in Options.__optional_keys__:
            raise InputError(f'unknown option "{name}".{did_you_mean(name, specs())}')
        if value is None or value is False or (name, value) == ("world", "rules"):
            continue
        if name not in usable:
            raise InputError(f'{name} has no meaning for the method "{method}".')
        if name == "rewards":
            _check_weights(value)
        elif name in specs():
            kind, spec = specs()[name]
            if spec.choices and value not in spec.choices:
                raise InputError(f'{name} must be one of {", ".join(spec.choices)}, not "{value}".')
            if kind in (int, float):
                check_number(name, value, kind(spec.least))
        options[name] = value
    return cast(Options, options)


def _check_weights(weights: Mapping[str, float]) -> None:
    for name, weight in weights.items():
        if name not in REWARDS:
            raise unknown("reward", name, REWARDS)
        check_number(f"the weight of {name}", weight, 0.0)


def weights(options: Options, defaults: Mapping[str, float]) -> dict[str, float]:
    """`defaults` has every reward that the task can give, with 0 for those it leaves off."""
    given = options.get("rewards", {})
    if foreign := [name for name, weight in given.items() if weight and name not in defaults]:
        raise InputError(f'this task has no reward "{foreign[0]}". It has: {", ".join(defaults)}.')
    return {**dict.fromkeys(REWARDS, 0.0), **defaults, **given}
