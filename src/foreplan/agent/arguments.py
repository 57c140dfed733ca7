"""Promise 2: every argument comes from somewhere.

A search fills a parameter with any object that fits. Here each is traced back along the facts that
steps hand to each other. One that leads to no source keeps its field's value, or takes its default.
"""

import os
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import PurePath

from foreplan.agent.plans import Move, Rejection
from foreplan.agent.tools.tool import Tool
from foreplan.agent.tools.toolbox import Inputs, Toolbox
from foreplan.domain.rules import Action, Literal
from foreplan.domain.state import State
from foreplan.domain.syntax import as_call
from foreplan.domain.terms import (
    UNSPECIFIED,
    Atom,
    Binding,
    Facts,
    Variable,
    bound,
    is_new,
    is_variable,
    variables_of,
)

_ANY_VALUE = Variable("?")


class MissingInput(Exception):
    """A call needs a value that nothing gives. The message names the parameter."""

    def __init__(self, move: Move, variable: str) -> None:
        tool, name = move.action.name, variable.removeprefix("?")
        super().__init__(
            f'{tool} needs a value for "{name}", and neither the goal nor a rule gives one. '
            f'Name it in the goal, or pass arguments={{"{name}": ...}}'
        )
        self.rule = move.rule


def free_parameters(action: Action) -> list[str]:
    """Those that the tool takes, and that no fact in its preconditions binds."""
    required = variables_of(atom for atom, holds in action.precondition if holds and atom[0] != "=")
    return [name for name, _ in action.parameters[: action.arity] if name not in required]


def traced_parameters(action: Action) -> list[str]:
    """Those that need a source. A learned precondition gives no leave to pick any object."""
    if action.has_rules:
        return free_parameters(action)
    return [name for name, _ in action.parameters[: action.arity]]


class Provenance:
    """Where the objects in one plan come from.

    A variable of a step or of the goal is linked to each place that it fills in a fact. So whatever
    fills the same place of the same fact, in any step, shares its source.
    """

    def __init__(self, start: State, suppliable: set[str], results: Container[str]) -> None:
        """`suppliable` are the predicates that some tool adds. `results` are the run's so far."""
        self._start, self._suppliable, self._results = start, suppliable, results
        self._links: dict[Hashable, list[Hashable]] = {}
        self._fixed: list[Hashable] = []
        """What has the only value that will do."""
        self._chosen: list[Hashable] = []
        """What has one of several observed values that would do."""

    def add_goal(self, literals: Sequence[Literal], binding: Binding) -> None:
        for literal in literals:
            fact = literal.under(binding)
            is_picked = fact.holds and fact.atom in self._start.facts
            self._link("goal", literal, fact)
            self._fixed += [("goal", term) for term in literal.atom if is_picked]

    def add_step(self, at: int, move: Move, given: Mapping[str, str]) -> None:
        binding, action = move.binding, move.action
        self._fixed += [(at, f"?{name}") for name in given]
        self._fixed += [(at, n) for n, v in binding.items() if is_new(v) or v in self._results]
        for effect in action.effect:
            self._link(at, effect, effect.under(binding))
        for need in action.precondition:
            if need.atom[0] != "=":
                self._link(at, need, fact := need.under(binding))
                if fact.holds and fact.atom in self._start.facts:
                    for place, term in enumerate(need.atom):
                        if is_variable(term):
                            sole = self._is_sole(fact.atom, place)
                            (self._fixed if sole else self._chosen).append((at, term))

    def unfounded(self, plan: Sequence[Move]) -> list[list[str]]:
        """For each step, the parameters whose value nothing accounts for."""
        fixed, chosen = self._reached(self._fixed), self._reached(self._chosen)
        return [
            [
                name
                for name in traced_parameters(move.action)
                if (at, name) not in fixed
                and not ((at, name) in chosen and _may_be_chosen(name, move.action))
            ]
            for at, move in enumerate(plan)
        ]

    def _link(self, owner: Hashable, pattern: Literal, fact: Literal) -> None:
        for place, term in enumerate(pattern.atom[1:], 1):
            if is_variable(term):
                self._links.setdefault((owner, term), []).append((fact, place))
                self._links.setdefault((fact, place), []).append((owner, term))
            else:
                self._fixed.append((fact, place))

    def _is_sole(self, fact: Atom, place: int) -> bool:
        """Whether no other object can take that place. Any item could be put `in_stock`."""
        if len(fact) == 2 and fact[0] in self._suppliable:
            return False
        return len(self._start.instances((*fact[:place], _ANY_VALUE, *fact[place + 1 :]))) == 1

    def _reached(self, sources: list[Hashable]) -> set[Hashable]:
        reached, waiting = set(sources), sources.copy()
        while waiting:
            new = [node for node in self._links.get(waiting.pop(), ()) if node not in reached]
            reached.update(new)
            waiting += new
        return reached


def completed(
    plan: Sequence[Move], unfounded: Sequence[Sequence[str]], start: State, toolbox: Toolbox
) -> list[Move]:
    """The plan with each unfounded argument replaced by its field's value or its default."""
    moves, state = [], start
    for move, names in zip(plan, unfounded, strict=True):
        action, binding = move.action, move.binding
        for name in names:
            value = _current_value(name, names, move, state, start, toolbox.vocabulary.fields)
            if value is None:
                value = toolbox.tools[action.name].parameters[name.removeprefix("?")].default
            if value is None:
                raise MissingInput(move, name)
            binding[name] = value
        # A variable that `requires` binds may have stood for an argument that is now another.
        if not state.allows(action, tuple(binding.values())):
            own = dict(list(binding.items())[: action.arity])
            binding |= state.match([need.under(own) for need in action.precondition]) or {}
        moves.append(move := move._replace(values=tuple(binding.values()), filled=names))
        state = state.apply(state.changes_by(action, move.values))
    return moves


def check_arguments(
    plan: Sequence[Move], states: Sequence[State], toolbox: Toolbox, inputs: Inputs
) -> None:
    """Reject a step whose arguments are not those given, do not fit, or hide what they are."""
    real = cache(os.path.realpath)
    for move, state in zip(plan, states, strict=False):
        tool = toolbox.tools[move.action.name]
        given = inputs.objects.get(tool.name, {})
        if (tool.takes_any_text and not given) or any(map(is_new, move.call)):
            continue
        for name, value in zip(tool.parameters, move.values, strict=False):
            if given.get(name, value) != value:
                raise Rejection(move, f'is not given "{name}" as the arguments say')
        try:
            tool.prepare(move.values, inputs.values.get(tool.name, {}))
        except ValueError as error:
            raise Rejection(move, f"is not possible: {error}") from None
        for meant, fact in _aliases(move, tool, state.facts, real):
            raise Rejection(move, f"names {as_call(meant)}, which is observed as {as_call(fact)}")


def _may_be_chosen(name: str, action: Action) -> bool:
    """Whether any object that a later step could use will do: not so for the item of an order."""
    return variables_of(atom for atom, _ in action.effect if name in atom) == [name]


def _current_value(
    name: str,
    unfounded: Sequence[str],
    move: Move,
    state: State,
    start: State,
    fields: Container[str],
) -> str | None:
    """The one value of the field that the parameter sets, if it has one."""
    values, replaced = set(), [atom[0] for atom, holds in move.action.effect if not holds]
    for atom, holds in move.action.effect:
        # `refunded(3)` is no field, though it may be the only fact of its kind.
        is_field = (
            len(atom) > 2 or atom[0] in fields or atom[0] in replaced or f"?{atom[0]}" == name
        )
        if holds and is_field and atom[-1] == name and set(atom[:-1]).isdisjoint(unfounded):
            now = state.values(field := bound(atom[:-1], move.binding))
            # A rule need not remove the old value, so one that the plan has set comes first.
            values.update([value for value in now if (*field, value) not in start.facts] or now)
    return values.pop() if len(values) == 1 and UNSPECIFIED not in values else None


def _aliases(
    move: Move, tool: Tool, facts: Facts, real: Callable[[str], str]
) -> Iterator[tuple[Atom, Atom]]:
    """The facts that a guard or an effect means, under another path to the same file."""
    paths = {f"?{name}" for name in tool.parameters if _is_path(tool, name, move.binding)}
    atoms = [atom for atom, _ in move.action.literals if not paths.isdisjoint(atom)]
    for fact in facts if atoms else ():
        for atom in (atom for atom in atoms if atom[0] == fact[0] and len(atom) == len(fact)):
            meant = bound(atom, move.binding)
            if meant != fact and all(
                mine == its or (term in paths and real(mine) == real(its))
                for term, mine, its in zip(atom, meant, fact, strict=True)
            ):
                yield meant, fact


def _is_path(tool: Tool, name: str, binding: Binding) -> bool:
    value = binding[f"?{name}"]
    return value is not UNSPECIFIED and isinstance(tool.argument(name, value), PurePath)
