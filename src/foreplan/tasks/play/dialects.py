"""How a state and a turn are written: in prose for a pretrained model, in words for a tiny one."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, Protocol, Self

from foreplan.core.errors import InputError
from foreplan.core.world import Simulator
from foreplan.system.resources import package_text
from foreplan.tasks.planning.wording import Wording, plain
from foreplan.worlds.rules import RulesWorld

VERSION = 1
"""Of what a trained model's config.json says under "foreplan"."""


class Level(Protocol):
    @property
    def world(self) -> Simulator[Any, Any]: ...

    @property
    def wording(self) -> Wording[Any, Any]: ...


@dataclass(frozen=True)
class Dialect(ABC):
    thinking: bool = True
    history: bool = True
    turn_tokens: int = 256
    turns: int = 8

    stop: ClassVar[tuple[str, ...]] = ()
    """Text that ends a turn, besides the model's own end token."""

    @abstractmethod
    def instruction(self, level: Level) -> str: ...

    @abstractmethod
    def observation(self, level: Level, state: Any) -> str: ...

    @abstractmethod
    def name(self, level: Level, action: Any) -> str:
        """As `read` gives it."""

    @abstractmethod
    def read(self, reply: str) -> list[str] | None:
        """The names of a turn's actions, or None if the turn is malformed."""

    @abstractmethod
    def write(self, notes: Sequence[str], names: Sequence[str]) -> str: ...

    @abstractmethod
    def split(self, reply: str) -> str:
        """A turn up to where its first action would begin."""

    @abstractmethod
    def first(self, name: str) -> str:
        """What continues `split` if the action comes first."""

    def worked(self, level: Level, state: Any, actions: Sequence[Any]) -> str:
        """A turn that takes these actions."""
        notes, start = list[str](), state
        for action in actions:
            before, state = state, level.world.step(state, action)
            notes += notes_on(level, start, before, state) if self.thinking else ()
        return self.write(notes, [self.name(level, action) for action in actions])

    def roomy(self) -> Self:
        """For harder levels, whose plans may not fit in a turn of training."""
        return replace(self, turn_tokens=2 * self.turn_tokens)

    def traits(self) -> dict[str, Any]:
        return {"version": VERSION, "dialect": type(self).__name__.lower(), **asdict(self)}


@dataclass(frozen=True)
class Prose(Dialect):
    """Not `<think>`, which some chat templates fill in themselves, and strip from the history."""

    stop = ("</answer>",)

    def instruction(self, level: Level) -> str:
        return _instruction(level.wording.rules, self.thinking)

    def observation(self, level: Level, state: Any) -> str:
        return level.wording.situation(state)

    def name(self, level: Level, action: Any) -> str:
        return _spoken(level.wording.step(action))

    def read(self, reply: str) -> list[str] | None:
        _, opened, rest = reply.rpartition("</thought>")[2].rpartition("<answer>")
        names = map(_spoken, re.split("[;\n]", rest.partition("</answer>")[0]))
        return (opened and [name for name in names if name]) or None

    def write(self, notes: Sequence[str], names: Sequence[str]) -> str:
        thought = f"<thought>{' '.join(notes)}</thought>" if self.thinking else ""
        return f"{thought}<answer> {'; '.join(names)}</answer>"

    def split(self, reply: str) -> str:
        return reply.partition("<answer>")[0] + "<answer>"

    def first(self, name: str) -> str:
        return f" {name}"


@dataclass(frozen=True)
class Words(Dialect):
    """A word to a token. A turn is its notes, then its actions, each of which begins with `!`."""

    def instruction(self, level: Level) -> str:
        return ""

    def observation(self, level: Level, state: Any) -> str:
        return " ".join(words_of(level, state))

    def name(self, level: Level, action: Any) -> str:
        return as_word(level.wording.step(action))

    def read(self, reply: str) -> list[str] | None:
        thought = self.split(reply)
        actions = reply[len(thought) :].split()
        if (thought.strip() and not self.thinking) or any(one[0] != "!" for one in actions):
            return None
        return [action[1:] for action in actions] or None

    def write(self, notes: Sequence[str], names: Sequence[str]) -> str:
        return " ".join(notes) + "".join(map(self.first, names))

    def split(self, reply: str) -> str:
        return reply[: max(f" {reply} !".index(" !") - 1, 0)]

    def first(self, name: str) -> str:
        return f" !{name}"


def dialect_of(traits: Mapping[str, Any]) -> Dialect:
    """The one that a model was trained in. Any other model is spoken to in prose."""
    if not (plays := traits.get("plays")):
        return Prose()
    try:
        fields = dict(plays)
        if fields.pop("version") == VERSION:
            return {"prose": Prose, "words": Words}[fields.pop("dialect")](**fields)
    except (LookupError, TypeError, ValueError):
        pass
    raise InputError('"foreplan" in the model\'s config.json is damaged, or from a newer foreplan.')


def own_problem(level: Level) -> Any:
    """The instance of a problem class, whose optional parts shape the play; or else None."""
    return getattr(level.world, "problem", None)


def words_of(level: Level, state: Any) -> list[str]:
    """A problem's own `words(state)`, or else its facts, or else the words of its description."""
    world = level.world
    if isinstance(world, RulesWorld):
        rules = world.task.problem
        if rules.is_numeric:
            raise InputError("a model that was trained on words cannot be shown numeric fluents.")
        goal = [f"goal:{part}" for part in (*rules.goal, *rules.goal_formulas)]
        return [*map(as_word, goal), *[as_word(" ".join(atom)) for atom in world.atoms(state)]]
    if hasattr(problem := own_problem(level), "words"):
        return list(map(as_word, problem.words(state)))
    return re.findall(r"\w+|[^\w\s!]", level.wording.situation(state))


def notes_on(level: Level, start: Any, before: Any, after: Any) -> list[str]:
    """What a worked example thinks about one step: the problem's own `note`, or what is new."""
    if hasattr(problem := own_problem(level), "note"):
        return [as_word(problem.note(start, after))]
    old = set(words_of(level, before))
    return [word for word in words_of(level, after) if word not in old]


@lru_cache(maxsize=4096, typed=True)
def as_word(text: object) -> str:
    return "_".join(str(text).split()).lstrip("!")


@lru_cache(maxsize=4096)
def _spoken(text: str) -> str:
    return plain(text.replace(";", " "))


def _instruction(rules: str, thinking: bool) -> str:
    form = package_text(__package__, "turn.txt" if thinking else "short_turn.txt")
    return f"{rules}\n\n{form}".strip()
