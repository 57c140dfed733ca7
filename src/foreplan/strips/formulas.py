"""The parts of a PDDL file: typed lists, atoms, conditions and effects."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import counted
from foreplan.strips.rules import ANY, Atom, Literal, Number, Type
from foreplan.strips.sexpr import Form

Types = Mapping[str, frozenset[str]]
Signatures = Mapping[str, tuple[Type, ...]]

_UNSUPPORTED = {
    "or": "disjunctive conditions",
    "imply": "disjunctive conditions",
    "exists": "quantifiers",
    "forall": "quantifiers",
    "when": "conditional effects",
    "preference": "preferences",
    "probabilistic": "probabilistic effects",
    "oneof": "nondeterministic effects",
    ":derived": "derived predicates",
    ":axiom": "derived predicates",
    ":durative-action": "durative actions",
    ":process": "processes",
    ":event": "events",
    ":constraints": "trajectory constraints",
    **dict.fromkeys(["<", ">", "<=", ">=", "+", "-", "*", "/"], "numeric fluents"),
    **dict.fromkeys(
        ["increase", "decrease", "assign", "scale-up", "scale-down"], "numeric fluents"
    ),
}
_NUMBER = re.compile(r"-?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(e[-+]?[0-9]{1,2})?")


def unsupported(form: Form, feature: str) -> InputError:
    return form.error(
        f'unsupported PDDL feature: {feature} ("{form.head}"). foreplan reads STRIPS with types, '
        "constants, negative preconditions, equality and action costs."
    )


def unknown(form: Form, what: str, known: Iterator[str], where: str = "") -> InputError:
    """The error for a form whose first word means nothing here."""
    name = form.word(0, f"the name of a {what}")
    if name in _UNSUPPORTED:
        return unsupported(form, _UNSUPPORTED[name])
    if name.startswith(":") and what != "section":
        return form.error(f'"{name}" cannot stand here. Is a ")" missing before it?')
    return form.error(f'unknown {what} "{name}"{where}.{did_you_mean(name, known)}', 0)


def number(form: Form, item: int) -> Number:
    """A cost, read exactly."""
    text = form.word(item, "a number")
    if not _NUMBER.fullmatch(text):
        raise form.error(f'expected a number, not "{text}".', item)
    value = int(text) if text.isdigit() else Fraction(text)
    if value < 0:
        raise form.error(f"a cost cannot be negative, and this one is {text}.", item)
    return value


def typed_list(form: Form, start: int, types: Types | None) -> Iterator[tuple[int, str, Type]]:
    """Each name of `a b - t c`, with its place and type. Types must be in `types`, if given."""
    waiting: list[int] = []
    item = start
    while item < len(form):
        word = form.word(item, "a name")
        if word.startswith(":"):
            raise form.error(f'"{word}" cannot stand here. Is a ")" missing before it?', item)
        if not word.startswith("-"):
            waiting.append(item)
        else:
            item += word == "-"  # Some files write "?x -block".
            kind = _type(form, item, types)
            yield from ((place, form.word(place, "a name"), kind) for place in waiting)
            waiting = []
        item += 1
    yield from ((place, form.word(place, "a name"), ANY) for place in waiting)


def _type(form: Form, item: int, types: Types | None) -> Type:
    if item < len(form) and isinstance(either := form[item], Form):
        if either.head != "either" or len(either) < 2:
            raise either.error('expected a type, or "(either" and some types.')
        return tuple(name for at in range(1, len(either)) for name in _type(either, at, types))
    name = form.word(item, 'a type after "-"').removeprefix("-")
    if types is not None and name not in types:
        hint = did_you_mean(name, types) or ' Declare it under ":types".'
        raise form.error(f'unknown type "{name}".{hint}', item)
    return (name,)


def variables(form: Form, start: int, types: Types) -> list[tuple[str, Type]]:
    """The variables of a declaration, with their types."""
    found = []
    for item, name, kind in typed_list(form, start, types):
        if not name.startswith("?") or name == "?":
            raise form.error(f'expected a variable such as "?x", not "{name}".', item)
        found.append((name, kind))
    return found


@dataclass(frozen=True)
class Scope:
    """The names that a formula may use."""

    predicates: Signatures
    functions: Signatures
    terms: Types
    """Each object or variable, with every type that its value may have."""
    where: str

    def atom(self, form: Form, *, function: bool = False) -> Atom:
        what, known = ("function", self.functions) if function else ("predicate", self.predicates)
        name = form.head
        if name not in known:
            raise unknown(form, what, iter(known), self.where)
        if name == "at" and len(form) == 3 and isinstance(form[2], Form):
            raise unsupported(form, "timed initial literals")
        return self._applied(form, known[name])

    def _applied(self, form: Form, signature: tuple[Type, ...]) -> Atom:
        atom = [form.head]
        atom += [form.word(at, 'an argument or a ")"') for at in range(1, len(form))]
        if len(form) - 1 != len(signature):
            wanted = counted(len(signature), "argument")
            raise form.error(f'"{atom[0]}" takes {wanted}, not {len(form) - 1},{self.where}.')
        for item, kind in enumerate(signature, 1):
            term = atom[item]
            if term not in self.terms:
                what = "variable" if term.startswith("?") else "object"
                hint = did_you_mean(term, self.terms)
                raise form.error(f'undeclared {what} "{term}"{self.where}.{hint}', item)
            if self.terms[term].isdisjoint(kind):
                raise form.error(
                    f'wrong type{self.where}: argument {item} of "{atom[0]}" must be of type '
                    f'{" or ".join(kind)}, and "{term}" is not.',
                    item,
                )
        return tuple(atom)

    def condition(self, form: Form) -> tuple[Literal, ...]:
        return tuple(self.literal(part, equality=True) for part in _conjuncts(form))

    def effect(self, form: Form) -> tuple[tuple[Literal, ...], tuple[Number | Atom, ...]]:
        """The changes, and the terms of the cost."""
        changes: list[Literal] = []
        cost: list[Number | Atom] = []
        for part in _conjuncts(form):
            if part.head == "increase" and part[1:2] == [["total-cost"]]:
                part.end(3)
                if len(part) == 3 and isinstance(term := part[2], Form):
                    if term.head == "total-cost":
                        raise unsupported(term, "numeric fluents")
                    cost.append(self.atom(term, function=True))
                else:
                    cost.append(number(part, 2))
            else:
                changes.append(self.literal(part))
        return tuple(changes), tuple(cost)

    def literal(self, form: Form, *, equality: bool = False) -> Literal:
        if form.head == "not":
            form.end(2)
            inner = form.form(1, "a fact")
            if inner.head == "and":
                raise unsupported(inner, "negated conjunctions")
            atom, holds = self.literal(inner, equality=equality)
            return Literal(atom, not holds)
        if form.head != "=":
            return Literal(self.atom(form))
        if any(isinstance(item, Form) for item in form):
            raise unsupported(form, "numeric fluents")
        if not equality:
            raise form.error('"=" between objects belongs in a precondition or goal.')
        return Literal(self._applied(form, (ANY, ANY)))


def _conjuncts(form: Form) -> Iterator[Form]:
    if form.head == "and":
        for item in range(1, len(form)):
            yield from _conjuncts(form.form(item, "a fact"))
    elif form:
        yield form
