"""The reader of JSON tool tasks."""

import math
from fractions import Fraction
from typing import Annotated

import msgspec

from foreplan.core.files import Source
from foreplan.core.words import printable
from foreplan.strips.jsonfile import error_at, read_json
from foreplan.strips.rules import Action, Domain, Literal, RuleProblem

Fact = Annotated[str, msgspec.Meta(min_length=1)]


class _Tool(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt key would change the plan, so none is passed over."""

    name: str
    pre: tuple[Fact, ...] = ()
    add: tuple[Fact, ...] = ()
    delete: tuple[Fact, ...] = msgspec.field(default=(), name="del")
    cost: float = 1.0


class _Task(msgspec.Struct):
    """Other keys are labels."""

    init: tuple[Fact, ...]
    goal: tuple[Fact, ...]
    actions: tuple[_Tool, ...]
    id: object = "task"


def read_tool_task(source: Source) -> RuleProblem:
    """A task whose facts and tools are names with no arguments. Letter case matters."""
    task = read_json(source, _Task)
    actions: dict[str, Action] = {}
    for index, tool in enumerate(task.actions):
        if complaint := _complaint(tool, actions):
            raise error_at(source, ["actions", index, complaint[0]], complaint[1])
        effect = [Literal((fact,)) for fact in tool.add]
        effect += [Literal((fact,), False) for fact in tool.delete]
        precondition = tuple([Literal((fact,)) for fact in tool.pre])
        # By way of its text, 0.1 is a tenth and not the nearest binary fraction.
        cost = int(tool.cost) if tool.cost.is_integer() else Fraction(repr(tool.cost))
        actions[tool.name] = Action(tool.name, (), precondition, tuple(effect), (cost,))
    init = tuple((fact,) for fact in dict.fromkeys(task.init))
    goal = tuple(Literal((fact,)) for fact in task.goal)
    return RuleProblem(str(task.id), Domain("tools", actions), init, goal, source=source.name)


def _complaint(tool: _Tool, earlier: dict[str, Action]) -> tuple[str, str] | None:
    """The key at fault, and what is wrong with it."""
    name = tool.name
    # A name has to survive being written as a line of a plan and read again.
    if not name or name != name.strip() or ";" in name or not _shows_as_it_is(name):
        return "name", (
            f"{name!r} cannot name a tool: a name is printable text "
            'with no ";" and no space at its ends.'
        )
    if name in earlier:
        return "name", f'two tools are named "{name}".'
    if not 0 <= tool.cost < math.inf:
        return "cost", f'the cost of "{name}" must be 0 or more and finite, not {tool.cost:g}.'
    return None


def _shows_as_it_is(name: str) -> bool:
    return name.isprintable() or ("\n" not in name and printable(name) == name)
