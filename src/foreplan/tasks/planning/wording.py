"""How a problem reads to a model, and the prompts that RAP makes of that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Generic, NamedTuple

from foreplan.core.model import Chat
from foreplan.core.world import A, S
from foreplan.system.resources import package_text

_NEXT = "Next step:"
_VERDICT = "Good step?"


class Example(NamedTuple):
    """A situation in words, a step that begins a best plan, and one that does not."""

    situation: str
    good: str
    bad: str
    thought: str


class Wording(ABC, Generic[S, A]):
    """Prompts depend on the state and not on the way to it, so equal states can be merged."""

    rules: str

    @property
    def examples(self) -> Sequence[Example]:
        return ()

    @property
    def plans(self) -> Sequence[tuple[str, Sequence[str]]]:
        """Worked examples of whole plans: a situation and its steps."""
        return ()

    @abstractmethod
    def situation(self, state: S) -> str:
        """The goal and the state."""

    @abstractmethod
    def step(self, action: A) -> str: ...

    def change(self, before: S, after: S) -> str:
        """What a step did."""
        return self.situation(after)

    def read_step(self, text: str, legal: Sequence[A]) -> A | None:
        return next((action for action in legal if plain(self.step(action)) == plain(text)), None)

    def instruction(self, name: str) -> str:
        return f"{self.rules}\n\n{package_text(__package__, name)}".strip()

    def next_step_prompt(self, state: S) -> Chat:
        shown = tuple((one.situation, f"{_NEXT} {one.good}.") for one in self.examples)
        return Chat(self.situation(state), self.instruction("next_step.txt"), shown, _NEXT)

    def as_next_step(self, action: A) -> str:
        # With the full stop, "tool 1" does not also collect the likelihood of "tool 12".
        return f" {self.step(action)}."

    def judge_prompts(self, state: S, actions: Sequence[A]) -> list[Chat]:
        # Yes, No, No, Yes: a plain alternation would teach the model what comes next.
        shown = tuple(
            (f"{one.situation}\nStep: {one.good}.", f"{_VERDICT} Yes")
            if index % 4 in (0, 3)
            else (f"{one.situation}\nStep: {one.bad}.", f"{_VERDICT} No")
            for index, one in enumerate(self.examples)
        )
        situation, instruction = self.situation(state), self.instruction("judge_step.txt")
        return [
            Chat(f"{situation}\nStep: {self.step(action)}.", instruction, shown, _VERDICT)
            for action in actions
        ]


class OwnWording(Wording[Any, Any]):
    """A user's problem class, in the words of its `instruction` or docstring, and `describe`."""

    def __init__(self, problem: Any) -> None:
        self.rules = _dedented(getattr(problem, "instruction", None) or type(problem).__doc__ or "")
        self._describe = getattr(problem, "describe", in_stable_order)

    def situation(self, state: Any) -> str:
        return f"State: {self._describe(state)}"

    def step(self, action: Any) -> str:
        return in_stable_order(action)


@lru_cache(maxsize=64)
def _dedented(text: str) -> str:
    from inspect import cleandoc

    return cleandoc(text)


def plain(text: str) -> str:
    """The text without its letter case, spacing, emphasis or full stop."""
    return " ".join(text.lower().strip(" \t.*`").split())


def in_stable_order(value: object) -> str:
    """`str`, except that a set's order, which changes from process to process, stays out."""
    if type(value) is str:
        return value
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(in_stable_order, value)))}}}"
    if type(value) is tuple or type(value) is list:
        return f"({', '.join(map(in_stable_order, value))})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {in_stable_order(v)}' for key, v in value.items())}}}"
    return str(value)
