"""`tool`: a function with what its author knows of it."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from difflib import get_close_matches
from fractions import Fraction
from functools import partial, update_wrapper
from typing import Any, TypedDict, Unpack, overload

from foreplan.agent.facts import read_literal, variables_in
from foreplan.agent.values import Kind, kind_of
from foreplan.core.errors import InputError, did_you_mean, unknown
from foreplan.strips.facts import as_call
from foreplan.strips.rules import ANY, Action, Atom, Literal

RESULT = "?result"


class Marks(TypedDict, total=False):
    """What can be said of a tool. It has rules if any of the first three is given."""

    requires: Iterable[str]
    adds: Iterable[str]
    removes: Iterable[str]
    cost: float
    idempotent: bool
    irreversible: bool | None
    timeout: float | None
    name: str
    description: str


class Tool:
    """Calling it calls the function.

    Its action's parameters are the function's, then the variables that its requirements bind,
    then those that stand for its result.
    """

    def __init__(self, function: Callable[..., Any], marks: Marks) -> None:
        if not callable(function):
            raise InputError(f"a tool is a function, not {function!r:.80}.")
        update_wrapper(self, function, updated=())
        self.function = function
        self.name = str(marks.get("name") or getattr(function, "__name__", ""))
        if not self.name.isprintable() or self.name in ("", "<lambda>", "not", "="):
            raise InputError(f'{function!r:.80} needs a name, as in fp.tool(name="deploy").')
        try:
            _check(marks)
            self.idempotent = bool(marks.get("idempotent"))
            self.irreversible = marks.get("irreversible")
            self.cost = marks.get("cost", 1)
            self.timeout = marks.get("timeout")
            self._declare(marks)
        except InputError as error:
            raise InputError(f'the tool "{self.name}": {error}') from None

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool":
        """As a method, it is a tool of each instance."""
        if instance is None:
            return self
        bound = copy(self)
        bound.function = self.function.__get__(instance, owner)
        return bound

    def __repr__(self) -> str:
        return f"<Tool {as_call((self.name, *self.parameters))}>"

    @property
    def risk(self) -> str:
        """Why every call needs approval, if it does."""
        if self.irreversible:
            return "it is irreversible"
        in_doubt = self.irreversible is None and not self.action.has_rules
        return "it has no declared rules, so it may be irreversible" if in_doubt else ""

    @property
    def harmless(self) -> bool:
        """Whether it may be called only to see what happens."""
        return self.idempotent and not self.risk

    def given(self, call: Atom) -> Atom:
        """The call as the function sees it."""
        return call[: 1 + len(self.parameters)]

    def ready(self, call: Atom) -> Callable[[], Any]:
        """The call, with each argument of its parameter's type."""
        pairs = zip(self.parameters.items(), call[1:], strict=False)
        named = {name: kind.value(text) for (name, kind), text in pairs}
        return partial(self.function, *[named.pop(name) for name in self._positional], **named)

    def _declare(self, marks: Marks) -> None:
        has_rules = not marks.keys().isdisjoint(("requires", "adds", "removes"))
        needs = _literals(marks.get("requires", ()), "requires")
        effect = _literals(marks.get("adds", ()), "adds")
        effect += [Literal(a, False) for a, _ in _literals(marks.get("removes", ()), "removes")]
        named = variables_in(needs + effect)
        signature = _signature(self.function)
        self.parameters = _parameters(signature, named)
        declared = signature.parameters.values()
        self._positional = [
            p.name for p in declared if p.kind is p.POSITIONAL_ONLY and p.name in self.parameters
        ]
        own = {f"?{name}": kind.type for name, kind in self.parameters.items()}
        others = [name for name in named if name not in own]
        self.outputs = tuple(name for name in others if name.partition(".")[0] == RESULT)
        if not has_rules and signature.return_annotation in (int, str) and RESULT not in own:
            self.outputs = (RESULT,)
        bound = [name for name in others if name not in self.outputs]
        _check_terms(needs, effect, own, bound, self.outputs)
        for name, kind in self.parameters.items():
            if has_rules and f"?{name}" not in named and not kind.choices:
                raise InputError(
                    f'no rule names "?{name}", so any object would do for it. '
                    "Name it in a rule, or give the parameter a default."
                )
        parameters = (*own.items(), *[(name, ANY) for name in (*bound, *self.outputs)])
        described = self.function.func if isinstance(self.function, partial) else self.function
        description = marks.get("description", inspect.getdoc(described) or "")
        cost = Fraction(str(self.cost))
        self.action = Action(
            self.name, parameters, tuple(needs), tuple(effect), (cost,), description, has_rules
        )


@overload
def tool(function: Callable[..., Any], /, **marks: Unpack[Marks]) -> Tool: ...
@overload
def tool(**marks: Unpack[Marks]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, **marks: Unpack[Marks]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a sync or async function a tool for `Agent`.

    Args:
        requires: Facts such as `"built(?service)"` or `"not locked(?service)"`.
        adds: Facts that hold afterwards. `?result` and `?result.id` stand for what it returns.
        removes: Facts that no longer hold afterwards.
        cost: 1 by default.
        idempotent: Whether calling it twice is as good as calling it once.
        irreversible: If true, every call needs approval. With no rules, so it does unless false.
        timeout: Seconds, in place of the agent's.
    """
    return partial(Tool, marks=marks) if function is None else Tool(function, marks)


def _check(marks: Mapping[str, Any]) -> None:
    known = Marks.__annotations__
    for key, value in marks.items():
        number = isinstance(value, int | float) and not isinstance(value, bool)
        if key not in known:
            raise unknown("setting", key, known)
        if key in ("idempotent", "irreversible") and not isinstance(value, bool | None):
            raise InputError(f"{key} is True or False, not {value!r:.80}.")
        if key == "cost" and not (number and 0 <= value < math.inf):
            raise InputError(f"its cost must be 0 or more and finite, not {value!r:.80}.")
        if key == "timeout" and value is not None and not (number and value > 0):
            raise InputError(f"its timeout must be more than 0 seconds, not {value!r:.80}.")


def _literals(texts: Iterable[str], key: str) -> list[Literal]:
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise InputError(f"{key} is a list of facts, not {texts!r:.80}.")
    found = list(map(read_literal, texts))
    if key != "requires" and not all(holds for _, holds in found):
        raise InputError(f'"not" has no place in {key}: adds and removes list plain facts.')
    return found


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function, eval_str=True)
    except (NameError, ValueError) as error:
        raise InputError(f"cannot read its parameters: {error}.") from None


def _parameters(signature: inspect.Signature, named: list[str]) -> dict[str, Kind]:
    """Those that the planner fills. One with a default keeps it, unless a rule names it."""
    found = {}
    for name, one in signature.parameters.items():
        optional = one.default is not one.empty and f"?{name}" not in named
        if name == "self" or optional or one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            continue
        if (kind := kind_of(one.annotation)) is None:
            raise InputError(
                f'no fact can supply "{name}", of type {inspect.formatannotation(one.annotation)}. '
                "Take text, a number, a bool, a path, a date, a UUID, a Literal or an Enum."
            )
        found[name] = kind
    return found


def _check_terms(
    needs: list[Literal],
    effect: list[Literal],
    own: Mapping[str, object],
    bound: list[str],
    outputs: tuple[str, ...],
) -> None:
    terms = [term for atom, _ in needs + effect for term in atom[1:]]
    required = variables_in([need for need in needs if need.holds])
    if bare := [term for term in terms if f"?{term}" in own]:
        raise InputError(f'write the parameter "{bare[0]}" as "?{bare[0]}".')
    if early := [name for name in outputs if name in variables_in(needs)]:
        raise InputError(f'"{early[0]}" is known only after the call, so nothing can require it.')
    for name in bound:
        misspelt = terms.count(name) == 1 and get_close_matches(name, list(own), cutoff=0.8)
        if misspelt or name not in required:
            hint = did_you_mean(name, own) or f' What the tool returns is "{RESULT}".'
            raise InputError(f'"{name}" is not a parameter.{hint}')
