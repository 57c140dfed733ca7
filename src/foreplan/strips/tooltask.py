"""The reader of JSON tool tasks."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import islice
from typing import Annotated

import msgspec

from foreplan.core.notices import notify
from foreplan.core.words import printable
from foreplan.domain.rules import Action, Domain, Literal, RuleProblem, Type, Variables, split
from foreplan.domain.terms import Atom, is_word
from foreplan.system.files import Source
from foreplan.system.jsonfile import error_at, read_json

Name = Annotated[str, msgspec.Meta(min_length=1)]

_RELATION = re.compile("[<>=]")


class _Tool(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt key would change the plan, so none is passed over."""

    name: str
    pre: tuple[Name, ...] | msgspec.UnsetType = msgspec.UNSET
    add: tuple[Name, ...] | msgspec.UnsetType = msgspec.UNSET
    delete: tuple[Name, ...] | msgspec.UnsetType = msgspec.field(default=msgspec.UNSET, name="del")
    changes: tuple[Name, ...] | msgspec.UnsetType = msgspec.UNSET
    cost: float = 1.0
    parameters: tuple[Name, ...] = ()
    description: str | None = None

    @property
    def has_rules(self) -> bool:
        return not (self.pre is self.add is self.delete is self.changes is msgspec.UNSET)


class _Derived(msgspec.Struct, forbid_unknown_fields=True):
    name: Name
    when: tuple[Name, ...]


class _Task(msgspec.Struct):
    """Other keys are labels."""

    init: tuple[Name, ...]
    goal: tuple[Name, ...]
    actions: tuple[_Tool, ...]
    derived: tuple[_Derived, ...] = ()
    id: object = "task"


class _Vocabulary(msgspec.Struct):
    objects: dict[Name, tuple[Name, ...]] = {}
    facts: tuple[Name, ...] = ()


def read_tool_task(source: Source) -> RuleProblem:
    """Facts are plain names, unless the task has parameters, changes, derived facts or values."""
    task = read_json(source, _Task)
    has_changes = any(tool.changes for tool in task.actions)
    has_parameters = any(tool.parameters for tool in task.actions)
    if has_changes or task.derived or has_parameters or _compares_values(source, task):
        return _structured(source, task, has_changes)
    mentioned: dict[str, tuple[Type, ...]] = {}
    if not all(tool.has_rules for tool in task.actions):
        mentioned = dict.fromkeys(read_json(source, _Vocabulary).facts, ())
    actions: dict[str, Action] = {}
    for index, tool in enumerate(task.actions):
        _check(source, index, tool, actions)
        pre, add, delete = (
            [(text,) for text in texts or ()] for texts in (tool.pre, tool.add, tool.delete)
        )
        actions[tool.name] = _action(tool, (), tuple(map(Literal, pre)), add, delete)
    init = tuple([(text,) for text in dict.fromkeys(task.init)])
    goal = tuple([Literal((text,)) for text in task.goal])
    domain = Domain("tools", actions, mentioned=mentioned, verbatim=True)
    return RuleProblem(str(task.id), domain, init, goal, source=source.name)


def _compares_values(source: Source, task: _Task) -> bool:
    """Whether a condition compares values that the start gives.

    A text that the start or a tool supplies word for word is a fact, whatever it looks like.
    """
    needed = [*task.goal, *[text for tool in task.actions for text in tool.pre or ()]]
    if not _RELATION.search("".join(needed)):
        return False
    from foreplan.strips.toolrules import is_plainly_numeric, names_compared, names_valued

    supplied, valued = _supplied(task), names_valued(task.init)
    comparisons = {
        text: names
        for text in needed
        if text not in supplied and is_plainly_numeric(text, supplied)
        if (names := names_compared(text))
    }
    if any(map(valued.issuperset, comparisons.values())):
        return True
    for text, names in islice(comparisons.items(), 1):
        lacking = next(name for name in names if name not in valued)
        notify(
            f'{source.name}: {text!r:.80} is taken as the name of a fact, since "init" gives no '
            f'value for "{lacking}".'
        )
    return False


def _supplied(task: _Task) -> set[str]:
    return {*task.init, *[text for tool in task.actions for text in tool.add or ()]}


def _structured(source: Source, task: _Task, has_changes: bool) -> RuleProblem:
    from foreplan.strips.toolrules import RuleReader, is_plainly_numeric

    vocabulary = read_json(source, _Vocabulary)
    texts = [*task.init, *task.goal, *[text for tool in task.actions for text in tool.pre or ()]]
    supplied = _supplied(task)
    compares = any(is_plainly_numeric(text, supplied) for text in texts)
    may_count = has_changes or bool(task.derived) or compares
    reader = RuleReader(source, vocabulary.objects, vocabulary.facts, may_count)
    axioms = reader.axioms([(rule.name, rule.when) for rule in task.derived])
    actions: dict[str, Action] = {}
    for index, tool in enumerate(task.actions):
        _check(source, index, tool, actions)
        parameters = reader.parameters(tool.parameters)
        names, path = list(dict(parameters)), ("actions", index)
        pre, formulas = split(reader.conditions(tool.pre or (), [*path, "pre"], names))
        add = reader.facts(tool.add or (), [*path, "add"], names)
        delete = reader.facts(tool.delete or (), [*path, "del"], names)
        assignments = reader.assignments(tool.changes or (), [*path, "changes"], names)
        action = _action(tool, parameters, pre, add, delete)
        actions[tool.name] = action._replace(formulas=formulas, assignments=assignments)
    goal, formulas = split(reader.conditions(task.goal, ["goal"], ()))
    init, values = reader.start(task.init)
    domain = Domain(
        "tools", actions, functions=reader.functions, types=reader.types,
        mentioned=reader.mentioned, axioms=axioms,
    )  # fmt: skip
    return RuleProblem(
        str(task.id), domain, tuple(dict.fromkeys(init)), goal, reader.objects, values,
        source=source.name, goal_formulas=formulas,
    )  # fmt: skip


def _action(
    tool: _Tool,
    parameters: Variables,
    pre: tuple[Literal, ...],
    add: Sequence[Atom],
    delete: Sequence[Atom],
) -> Action:
    effect = (*map(Literal, add), *[Literal(atom, False) for atom in delete])
    # By way of its text, 0.1 is a tenth and not the nearest binary fraction.
    cost = int(tool.cost) if tool.cost.is_integer() else Fraction(repr(tool.cost))
    return Action(
        tool.name, parameters, pre, effect, (cost,), tool.description or "", tool.has_rules
    )


def _check(source: Source, index: int, tool: _Tool, earlier: dict[str, Action]) -> None:
    if complaint := _complaint(tool, earlier):
        raise error_at(source, ["actions", index, complaint[0]], complaint[1])


def _complaint(tool: _Tool, earlier: dict[str, Action]) -> tuple[str, str] | None:
    """The key at fault, and what is wrong with it."""
    name, names = tool.name, [one.removeprefix("?") for one in tool.parameters]
    # A name has to survive being written as a line of a plan and read again.
    if not name or name != name.strip() or ";" in name or not _shows_as_it_is(name):
        return "name", (
            f"{name!r} cannot name a tool: a name is printable text "
            'with no ";" and no space at its ends.'
        )
    if names and not is_word(name):
        return "name", f"{name!r} has parameters, so its name must be one word."
    if len(set(names)) < len(names) or not all(map(is_word, names)):
        return "parameters", f'the parameters of "{name}" must be different words.'
    if name in earlier:
        return "name", f'two tools are named "{name}".'
    if not 0 <= tool.cost < math.inf:
        return "cost", f'the cost of "{name}" must be 0 or more and finite, not {tool.cost:g}.'
    return None


def _shows_as_it_is(name: str) -> bool:
    return name.isprintable() or ("\n" not in name and printable(name) == name)
