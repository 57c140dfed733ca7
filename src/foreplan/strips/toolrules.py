"""The rules of a tool task whose facts have arguments, numbers or derivations."""

import re
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import counted
from foreplan.domain.axioms import Unstratified, strata
from foreplan.domain.expressions import (
    atoms_of,
    is_comparison,
    read_assignment,
    read_condition,
    read_number,
    with_none,
)
from foreplan.domain.rules import (
    ANY,
    TOTAL_COST,
    TOTAL_TIME,
    Assignment,
    Axiom,
    Condition,
    Formula,
    Literal,
    Number,
    Type,
    Variables,
    fluents_in,
)
from foreplan.domain.syntax import as_call, read_literal, read_pattern
from foreplan.domain.terms import Atom, Variable, is_variable, is_word, variables_of
from foreplan.system.files import Source
from foreplan.system.jsonfile import Path, error_at

T = TypeVar("T")

_ONE_WORD = re.compile(r"[^\s(),]+(\([^()]*\))?")
_BOUND = re.compile(r"[<>]=?-?[\d.]+$")


def is_plainly_numeric(text: str, supplied: Container[str]) -> bool:
    """Whether it is a comparison that, unlike `env=prod`, is not meant as the name of a fact."""
    word = text.removeprefix("not ")
    is_bound = _BOUND.search(word) is not None and word not in supplied
    return is_comparison(text) and (is_bound or not _ONE_WORD.fullmatch(word))


def names_compared(text: str) -> list[str]:
    """The functions that a comparison reads. Empty if the text cannot be read as one."""
    try:
        return [atom[0] for atom in atoms_of(read_condition(text))]
    except InputError:
        return []


def names_valued(texts: Sequence[str]) -> set[str]:
    """The functions that these entries of a start would give a value."""
    names = set()
    for text in texts:
        with suppress(InputError):
            names.add(_read_value(text, is_comparison(text))[0][0])
    return names


def _read_value(text: str, has_sign: bool) -> tuple[Atom, Number]:
    """From `stock(lamp) = 3`, or without the sign from `stock(lamp, 3)`."""
    if has_sign:
        operator, fluent, amount = read_assignment(text)
        if operator == "assign" and isinstance(amount, Number):
            return fluent, amount
    elif (atom := read_pattern(text))[1:] and (value := read_number(atom[-1])) is not None:
        return atom[:-1], value
    raise InputError(f'expected a value such as "stock(lamp, 3)", not {text!r:.80}.')


class RuleReader:
    """Facts such as `tested(?service)`. A variable that is named after a kind takes that kind.

    Read the start last, since only the rules say which of its facts are values. Unless the task
    `may_count`, a name such as `env=prod` is a fact.
    """

    def __init__(
        self,
        source: Source,
        objects: Mapping[str, Sequence[str]],
        facts: Sequence[str],
        may_count: bool,
    ) -> None:
        self._source, self._may_count = source, may_count
        self._lists_objects = bool(objects)
        self._arities: dict[str, int] = {}
        self._first_uses: dict[str, Path] = {}
        """Of each function."""
        self._assigned: set[str] = set()
        self._derived: set[str] = set()
        self.types = {"object": frozenset(ANY)}
        self.objects: dict[str, frozenset[str]] = {}
        self.mentioned: dict[str, tuple[Type, ...]] = {}
        self.functions: dict[str, tuple[Type, ...]] = {}
        for kind, names in objects.items():
            self.types[kind] = frozenset([kind, *ANY])
            for name in names:
                if not is_word(name):
                    raise error_at(source, ["objects", kind], f"{name!r} cannot name an object.")
                self.objects[name] = self.objects.get(name, frozenset()) | self.types[kind]
        for index, text in enumerate(facts):
            atom = self._parsed(read_pattern, text, ["facts", index])
            self._declare(atom, ["facts", index])
            self.mentioned[atom[0]] = tuple(kind for _, kind in self.parameters(atom[1:]))

    def parameters(self, names: Sequence[str]) -> Variables:
        bare = [name.removeprefix("?") for name in names]
        return tuple(
            (Variable(f"?{name}"), (name,) if name in self.types else ANY) for name in bare
        )

    def axioms(self, rules: Sequence[tuple[str, Sequence[str]]]) -> tuple[Axiom, ...]:
        """From each derived fact and its conditions. Their other variables mean "some"."""
        axioms = []
        for index, (text, when) in enumerate(rules):
            path: Path = ["derived", index, "name"]
            head = self._parsed(read_pattern, text, path)
            named = variables_of([head])
            self._declare(head, path)
            self._check_terms(head, path, named)
            self._derived.add(head[0])
            body = self.conditions(when, ["derived", index, "when"], named, some=True)
            parameters: list[str] = []
            for term in head[1:]:
                if not is_variable(term) or term in parameters:
                    # No variable in a file has a space in it.
                    body.append(Literal(("=", fresh := Variable(f"? {len(parameters)}"), term)))
                    term = fresh
                parameters.append(term)
            axioms.append(Axiom(head[0], self.parameters(parameters), Formula("and", tuple(body))))
        try:
            strata(axioms)
        except Unstratified as circle:
            raise error_at(self._source, ["derived", circle.place, "name"], str(circle)) from None
        return tuple(axioms)

    def conditions(
        self, texts: Sequence[str], path: Path, given: Sequence[str], some: bool = False
    ) -> list[Condition]:
        """With `some`, a variable that is not `given` stands for some object."""
        parts = [self._parsed(self._condition, text, [*path, at]) for at, text in enumerate(texts)]
        closed = with_none(parts, given)
        loose: dict[str, None] = {}
        for at, (part, whole) in enumerate(zip(parts, closed, strict=True)):
            inner = dict(whole.variables) if isinstance(whole, Formula) else {}
            for atom in atoms_of(part):
                free = [v for v in variables_of([atom]) if some and v not in (*given, *inner)]
                loose |= dict.fromkeys(free)
                self._declare(atom, [*path, at], function=not isinstance(part, Literal))
                self._check_terms(atom, [*path, at], [*given, *inner, *free])
        if not loose:
            return closed
        return [Formula("exists", (Formula("and", tuple(closed)),), self.parameters(list(loose)))]

    def facts(self, texts: Sequence[str], path: Path, given: Sequence[str]) -> list[Atom]:
        """Those that a tool adds or deletes."""
        return [self._fact(text, [*path, at], given) for at, text in enumerate(texts)]

    def assignments(
        self, texts: Sequence[str], path: Path, given: Sequence[str]
    ) -> tuple[Assignment, ...]:
        found = [self._parsed(read_assignment, text, [*path, at]) for at, text in enumerate(texts)]
        for at, (operator, fluent, amount) in enumerate(found):
            for atom in (fluent, *fluents_in(amount)):
                self._declare(atom, [*path, at], function=True)
                self._check_terms(atom, [*path, at], given)
            if operator == "assign":
                self._assigned.add(fluent[0])
        return tuple(found)

    def start(self, texts: Sequence[str]) -> tuple[list[Atom], dict[Atom, Number]]:
        """The facts, and the values: `stock(lamp, 3)` or `stock(lamp) = 3`."""
        facts, values = list[Atom](), dict[Atom, Number]()
        for at, text in enumerate(texts):
            path: Path = ["init", at]
            if (setting := self._parsed(self._setting, text, path)) is None:
                facts.append(self._fact(text, path, ()))
                continue
            fluent, value = setting
            self._declare(fluent, path, function=True)
            self._check_terms(fluent, path, ())
            if values.setdefault(fluent, value) != value:
                message = f"{as_call(fluent)} is given two different values."
                raise error_at(self._source, path, message)
        known = {fluent[0] for fluent in values} | self._assigned
        for name, path in self._first_uses.items():
            if name not in known:
                hint = did_you_mean(name, [*known, *[fact[0] for fact in facts]])
                raise error_at(self._source, path, f'"init" gives no value for "{name}".{hint}')
        return facts, values

    def _is_comparison(self, text: str) -> bool:
        return self._may_count and is_comparison(text)

    def _condition(self, text: str) -> Condition:
        return read_condition(text) if self._is_comparison(text) else read_literal(text)

    def _setting(self, text: str) -> tuple[Atom, Number] | None:
        has_sign = self._is_comparison(text)
        if has_sign or read_pattern(text)[0] in self.functions:
            return _read_value(text, has_sign)
        return None

    def _fact(self, text: str, path: Path, given: Sequence[str]) -> Atom:
        if self._is_comparison(text):
            raise error_at(self._source, path, f'{text!r:.80} belongs under "changes".')
        atom = self._parsed(read_pattern, text, path)
        if atom[0] in self._derived:
            raise error_at(self._source, path, f'"{atom[0]}" is derived, so it cannot be set.')
        self._declare(atom, path)
        self._check_terms(atom, path, given)
        return atom

    def _parsed(self, read: Callable[[str], T], text: str, path: Path) -> T:
        try:
            return read(text)
        except InputError as error:
            raise error_at(self._source, path, str(error)) from None

    def _declare(self, atom: Atom, path: Path, *, function: bool = False) -> None:
        """Hold each name to one use and one number of arguments."""
        name, count = atom[0], len(atom) - 1
        if name in self._arities and function != (name in self.functions):
            message = f'"{name}" is both a fact and a number. Use it as in "{name}(...) >= 1".'
        elif function and (name,) in (TOTAL_COST, TOTAL_TIME):
            message = f'"{name}" is reserved. Give this number another name.'
        elif (arity := self._arities.setdefault(name, count)) != count:
            message = f'"{name}" has {counted(arity, "argument")} elsewhere, not {count}.'
        else:
            if function:
                self.functions[name] = (ANY,) * count
                self._first_uses.setdefault(name, path)
            return
        raise error_at(self._source, path, message)

    def _check_terms(self, atom: Atom, path: Path, variables: Sequence[str]) -> None:
        """Any other term becomes an object."""
        for term in atom[1:]:
            if is_variable(term) and term not in variables:
                message = f'"{term}" is not a parameter here.{did_you_mean(term, variables)}'
            elif f"?{term}" in variables:
                message = f'write the parameter "{term}" as "?{term}".'
            elif term in variables or term in self.objects:
                continue
            elif self._lists_objects and path[0] in ("init", "goal"):
                hint = did_you_mean(term, self.objects)
                message = f'"{term}" is not listed under "objects".{hint}'
            elif is_word(term):
                self.objects[term] = frozenset(ANY)
                continue
            else:
                message = f"{term!r} cannot name an object."
            raise error_at(self._source, path, message)
