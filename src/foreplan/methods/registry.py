"""The methods by name, with the options that each can use."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Literal, NamedTuple

from foreplan.core.errors import InputError, unknown

Grounds = Literal["every step", "a best plan", "some plan"]
"""What a method needs the ground task to have."""


class Method(NamedTuple):
    place: str
    """`module.function` in this package, imported only when it is used."""
    options: str = ""
    budget: str = ""
    """The option that buys more search."""
    needs: str = ""
    """What it asks of a model: nothing, "scores" or "text"."""
    grounds: Grounds = "every step"

    @property
    def usable(self) -> frozenset[str]:
        return frozenset([*self.options.split(), "max_calls", "max_tokens"])

    def load(self) -> Callable[[Any], Any]:
        module, _, name = self.place.partition(".")
        function: Callable[[Any], Any] = getattr(import_module(f"{__package__}.{module}"), name)
        return function


_WORDS = "max_depth example_steps"
_GUIDED = f"{_WORDS} world samples temperature"
_VOTES = "samples temperature"
_TREE = f"max_depth proposals {_VOTES}"
_MCTS = "iterations exploration rewards pick"
_GATS = "max_depth iterations exploration distance_work order penalty"
LAYER_OPTIONS = (
    "layers logs knowledge logs_threshold model_threshold drafts per_state propose past_runs"
)

FOR_PLANS = {
    "auto": Method("classic.auto", "max_depth optimal", grounds="some plan"),
    "astar": Method("classic.astar", "max_depth optimal", grounds="a best plan"),
    "bfs": Method("classic.breadth_first", "max_depth"),
    "beam": Method("classic.beam", "max_depth width", "width"),
    "gats": Method("gats.gats", f"{_GATS} {LAYER_OPTIONS}", "iterations"),
    "greedy": Method("gats.greedy", "max_depth distance_work"),
    "rap": Method("rap.plan", f"{_GUIDED} {_MCTS}", "iterations", "scores"),
    "cot": Method("chains.plan_once", _WORDS, "", "text"),
    "sc": Method("chains.plan_by_vote", f"{_WORDS} {_VOTES}", "samples", "text"),
    "pass@k": Method("chains.plan_until_valid", f"{_WORDS} {_VOTES}", "samples", "text"),
    "tot-bfs": Method("tot.plan_in_breadth", f"{_GUIDED} width", "width", "scores"),
    "tot-dfs": Method("tot.plan_in_depth", f"{_GUIDED} iterations", "iterations", "scores"),
    "react": Method("acting.react", _WORDS, "", "text"),
    "lats": Method(
        "acting.lats",
        f"{_WORDS} iterations exploration proposals temperature",
        "iterations",
        "text",
    ),
    "single-turn": Method("playing.single_turn", "temperature turn_tokens", "", "text"),
    "multi-turn": Method("playing.multi_turn", "turns temperature turn_tokens", "turns", "text"),
}
_GUIDED_BEAM = Method("tot.guided_beam", f"{_GUIDED} width rewards", "width", "scores")

FOR_QUESTIONS = {
    "rap": Method("rap.answer", f"{_TREE} {_MCTS}", "iterations", "text"),
    "cot": Method("chains.answer_once", "", "", "text"),
    "sc": Method("chains.answer_by_vote", _VOTES, "samples", "text"),
    "pass@k": Method("chains.answer_by_vote", _VOTES, "samples", "text"),
    "ltm": Method("chains.least_to_most", "max_depth", "", "text"),
    "ltm-sc": Method("chains.least_to_most_by_vote", f"max_depth {_VOTES}", "samples", "text"),
    "tot-bfs": Method("tot.answer_in_breadth", f"{_TREE} width", "width", "text"),
    "tot-dfs": Method("tot.answer_in_depth", f"{_TREE} iterations", "iterations", "text"),
}


def find_method(name: str, among: Mapping[str, Method], has_model: bool) -> Method:
    if name in among:
        method = _GUIDED_BEAM if name == "beam" and has_model else among[name]
        if method.needs and not has_model:
            control = ', or "uniform" for the control' * (method.needs == "scores")
            raise InputError(
                f'the method "{name}" needs a model: give --model (model= in Python){control}.'
            )
        return method
    others = f" There are: {', '.join(among)}."
    if name in FOR_PLANS:
        raise InputError(f'the method "{name}" needs a world to act in, not a question.{others}')
    if name in FOR_QUESTIONS:
        raise InputError(f'the method "{name}" needs a question to split, not a world.{others}')
    raise unknown("method", name, among)
