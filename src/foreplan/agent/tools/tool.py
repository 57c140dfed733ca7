"""`tool`: a function with what its author knows of it."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from difflib import get_close_matches
from fractions import Fraction
from functools import cached_property, partial, update_wrapper
from typing import Any, TypedDict, Unpack, overload

from foreplan.agent.tools.parameters import Parameter, read_parameter
from foreplan.core.errors import InputError, did_you_mean, unknown
from foreplan.core.seeds import stable_seed
from foreplan.domain.rules import ANY, Action, Literal
from foreplan.domain.secrets import is_secret_name
from foreplan.domain.syntax import as_call, check_distinct, read_literal
from foreplan.domain.terms import UNSPECIFIED, Atom, Variable, variables_of
from foreplan.system.settings import check_number

RESULT = Variable("?result")


class ToolOptions(TypedDict, total=False):
    """What can be said of a tool. It has rules if any of the first three is given."""

    requires: Iterable[str]
    adds: Iterable[str]
    removes: Iterable[str]
    cost: float
    idempotent: bool
    irreversible: bool | None
    timeout: float | None
    within: float | None
    name: str
    description: str


class Tool:
    """Calling it calls the function.

    Its action's parameters are the function's, then the variables that its requirements bind,
    then those that stand for its result.
    """

    def __init__(self, function: Callable[..., Any], options: ToolOptions) -> None:
        if not callable(function):
            raise InputError(f"a tool is a function, not {function!r:.80}.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InputError(f"{function!r:.80} is a generator, so calling it would do nothing.")
        update_wrapper(self, function, updated=())
        self.function = function
        self.name = str(options.get("name") or getattr(function, "__name__", ""))
        if not self.name.isprintable() or self.name in ("", "<lambda>", "not", "="):
            raise InputError(f'{function!r:.80} needs a name, as in fp.tool(name="deploy").')
        self.timeout, self.within = options.get("timeout"), options.get("within")
        self.parameters: dict[str, Parameter] = {}
        """Those that a plan gives a value."""
        self.optional: dict[str, Parameter] = {}
        """Those that keep their default, unless the run's `arguments` set them."""
        try:
            _check(options)
            self.action = self._read_rule(options)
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

    @cached_property
    def version(self) -> int:
        """Changes with the tool's rules or schema, and with it what has been learned of it."""
        action = self.action
        rule = action.parameters, sorted(action.precondition), sorted(action.effect)
        return stable_seed(repr((rule, self._schema())))

    @cached_property
    def takes_any_text(self) -> bool:
        """Whether no object can be a misfit for it."""
        return all(parameter.type == ANY for parameter in self.parameters.values())

    def prepare(self, objects: Atom, given: Mapping[str, Any]) -> partial[Any]:
        """The call, with the plan's objects and the run's own arguments converted and checked.

        Raises:
            ValueError: An argument does not fit its parameter.
        """
        planned = zip(self.parameters, objects, strict=False)
        values = {name: text for name, text in planned if text is not UNSPECIFIED} | dict(given)
        named = {name: self.argument(name, value) for name, value in values.items()}
        first = [named.pop(p.name, p.default) for p in self._positional]
        return partial(self.function, *first, **named)

    def argument(self, name: str, value: object) -> Any:
        """The value as that parameter takes it. Raises `ValueError` if it does not fit."""
        parameter = self.parameters.get(name) or self.optional[name]
        try:
            return parameter.convert(value)
        except ValueError as error:
            why = "" if parameter.is_secret else f" as {value!r:.80}: {_complaint(error)}"
            raise ValueError(f'{self.name} cannot take "{name}"{why}') from None

    def _schema(self) -> object:
        return [(name, parameter.type) for name, parameter in self.optional.items()]

    def _read_rule(self, options: ToolOptions) -> Action:
        has_rules = not options.keys().isdisjoint(("requires", "adds", "removes"))
        needs = _literals(options.get("requires", ()), "requires")
        effect = _literals(options.get("adds", ()), "adds")
        effect += [Literal(a, False) for a, _ in _literals(options.get("removes", ()), "removes")]
        check_distinct(needs + effect)
        signature = _signature(self.function)
        atoms = [atom for atom, _ in needs + effect]
        self._read_parameters(signature, atoms)
        own = {Variable(f"?{name}"): parameter.type for name, parameter in self.parameters.items()}
        others = [name for name in variables_of(atoms) if name not in own]
        results = tuple(name for name in others if name.partition(".")[0] == RESULT)
        if not has_rules and signature.return_annotation in (int, str) and RESULT not in own:
            results = (RESULT,)
        bound = [name for name in others if name not in results]
        _check_terms(needs, effect, list(own), bound, results)
        described = self.function.func if isinstance(self.function, partial) else self.function
        return Action(
            self.name,
            (*own.items(), *[(name, ANY) for name in (*bound, *results)]),
            tuple(needs),
            tuple(effect),
            (Fraction(str(options.get("cost", 1))),),
            options.get("description", inspect.getdoc(described) or ""),
            has_rules,
            derived=len(bound) + len(results),
            results=results,
            idempotent=bool(options.get("idempotent")),
            irreversible=options.get("irreversible"),
        )

    def _read_parameters(self, signature: inspect.Signature, atoms: list[Atom]) -> None:
        named = variables_of(atoms)
        secrets = [atom[-1] for atom in atoms if len(atom) > 2 and is_secret_name(atom[0])]
        self._positional: list[inspect.Parameter] = []
        for name, declared in signature.parameters.items():
            if name == "self" or declared.kind in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD):
                continue
            if declared.kind is declared.POSITIONAL_ONLY:
                self._positional.append(declared)
            parameter = read_parameter(declared)
            if f"?{name}" in secrets:
                parameter = parameter._replace(is_secret=True)
            if parameter.default is not None and f"?{name}" not in named:
                self.optional[name] = parameter
            elif parameter.is_simple:
                self.parameters[name] = parameter
            else:
                kind = inspect.formatannotation(declared.annotation)
                raise InputError(
                    f'no fact can supply "{name}", of type {kind}. '
                    "Take text, a number, a bool, a path, a date, a UUID, a Literal or an Enum."
                )


@overload
def tool(function: Callable[..., Any], /, **options: Unpack[ToolOptions]) -> Tool: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a sync or async function a tool for `Agent`.

    Args:
        requires: Facts such as `"built(?service)"` or `"not locked(?service)"`.
        adds: Facts that hold afterwards. `?result` and `?result.id` stand for what it returns.
        removes: Facts that no longer hold afterwards.
        cost: 1 by default.
        idempotent: Whether calling it twice is as good as calling it once.
        irreversible: If true, every call needs approval. If false, what it takes away may go.
            With no rules, every call needs approval unless this is false.
        timeout: Seconds for one call, in place of the agent's.
        within: Seconds that its effect may take to show, in place of the agent's.
    """
    return partial(Tool, options=options) if function is None else Tool(function, options)


def _check(options: Mapping[str, Any]) -> None:
    known = ToolOptions.__annotations__
    for key, value in options.items():
        if key not in known:
            raise unknown("setting", key, known)
        if key in ("idempotent", "irreversible") and not isinstance(value, bool | None):
            raise InputError(f"{key} is True or False, not {value!r:.80}.")
        if key == "cost" or (key == "within" and value is not None):
            check_number(f"its {key}", value, 0.0)
        if key == "timeout" and value is not None:
            check_number("its timeout", value, 0.0, above=True, endless=True)


def _literals(texts: Iterable[str], key: str) -> list[Literal]:
    if isinstance(texts, str | Mapping) or not isinstance(texts, Iterable):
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


def _check_terms(
    needs: list[Literal],
    effect: list[Literal],
    own: list[Variable],
    bound: list[str],
    results: tuple[str, ...],
) -> None:
    terms = [term for atom, _ in needs + effect for term in atom[1:]]
    required = variables_of(atom for atom, holds in needs if holds)
    if bare := [term for term in terms if f"?{term}" in own]:
        raise InputError(f'write the parameter "{bare[0]}" as "?{bare[0]}".')
    if early := [name for name in results if name in variables_of(atom for atom, _ in needs)]:
        raise InputError(f'"{early[0]}" is known only after the call, so nothing can require it.')
    for name in bound:
        misspelt = terms.count(name) == 1 and get_close_matches(name, own, cutoff=0.8)
        if misspelt or name not in required:
            hint = did_you_mean(name, own) or f' What the tool returns is "{RESULT}".'
            raise InputError(f'"{name}" is not a parameter.{hint}')


def _complaint(error: ValueError) -> str:
    """pydantic's message takes several lines, of which one says what is wrong."""
    text = error.errors()[0]["msg"] if hasattr(error, "errors") else str(error)
    return f"{text[:1].lower()}{text[1:]}"
