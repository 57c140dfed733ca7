"""The parts of a PDDL file: typed lists, atoms, conditions and effects."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import counted
from foreplan.domain.rules import ANY, Condition, Effect, Formula, Literal, Number, Type, Variables
from foreplan.domain.terms import Atom, Variable, bound, is_variable
from foreplan.strips.sexpr import Form

Types = Mapping[str, frozenset[str]]
Signatures = Mapping[str, tuple[Type, ...]]

MAX_LEVELS = 64

_CONNECTIVES = frozenset("and or not imply exists forall when".split())
_UNSUPPORTED = {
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
        f'unsupported PDDL feature: {feature} ("{form.head}"). foreplan reads STRIPS and ADL, '
        "with types and action costs."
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
    found: list[tuple[str, Type]] = []
    for item, name, kind in typed_list(form, start, types):
        if not name.startswith("?") or name == "?":
            raise form.error(f'expected a variable such as "?x", not "{name}".', item)
        found.append((Variable(name), kind))
    return found


class Scope(NamedTuple):
    """The names that a formula may use."""

    predicates: Signatures
    functions: Signatures
    types: Types
    terms: Types
    """Each object or variable, with every type that its value may have."""
    where: str
    renamed: Mapping[str, str] = {}
    depth: int = 0

    def atom(self, form: Form, *, function: bool = False) -> Atom:
        what, known = ("function", self.functions) if function else ("predicate", self.predicates)
        name = form.head
        if name in ("at", "over") and len(form) == 3 and isinstance(form[2], Form):
            if form[1] in ("start", "end", "all"):
                raise unsupported(form, "durative actions")
            if name == "at":
                raise unsupported(form, "timed initial literals")
        if name not in known:
            nested = not function and any(isinstance(item, Form) for item in form)
            raise unknown(form, what, iter(_CONNECTIVES if nested else known), self.where)
        return self._applied(form, known[name])

    def _applied(self, form: Form, signature: tuple[Type, ...]) -> Atom:
        atom = [form.head]
        atom += [form.word(at, 'an argument or a ")"') for at in range(1, len(form))]
        if len(form) - 1 != len(signature):
            wanted = counted(len(signature), "argument")
            raise form.error(f'"{atom[0]}" takes {wanted}, not {len(form) - 1},{self.where}.')
        for item, kind in enumerate(signature, 1):
            if (term := atom[item]).startswith("?"):
                atom[item] = term = Variable(term)
            if term not in self.terms:
                what = "variable" if is_variable(term) else "object"
                hint = did_you_mean(term, self.terms)
                raise form.error(f'undeclared {what} "{term}"{self.where}.{hint}', item)
            if self.terms[term].isdisjoint(kind):
                raise form.error(
                    f'wrong type{self.where}: argument {item} of "{atom[0]}" must be of type '
                    f'{" or ".join(kind)}, and "{term}" is not.',
                    item,
                )
        return bound(tuple(atom), self.renamed) if self.renamed else tuple(atom)

    def conditions(self, form: Form) -> tuple[tuple[Literal, ...], tuple[Formula, ...]]:
        """What must all hold: the literals, and the rest."""
        parts = [self._condition(part) for part in _conjuncts(form)]
        literals = tuple([part for part in parts if isinstance(part, Literal)])
        return literals, tuple([part for part in parts if isinstance(part, Formula)])

    def effect(
        self, form: Form
    ) -> tuple[tuple[Literal, ...], tuple[Effect, ...], tuple[Number | Atom, ...]]:
        """The plain changes, the conditional ones, and the terms of the cost."""
        changes: list[Literal] = []
        conditional: list[Effect] = []
        cost: list[Number | Atom] = []
        for part in _conjuncts(form):
            if part.head == "increase" and part[1:2] == [["total-cost"]]:
                cost.append(self._cost(part))
            elif self._connective(part) in ("forall", "when"):
                conditional += self._conditional(part)
            else:
                changes.append(self.literal(part))
        return tuple(changes), tuple(conditional), tuple(cost)

    def literal(self, form: Form, *, equality: bool = False) -> Literal:
        if form.head == "not":
            form.end(2)
            atom, holds = self.literal(form.form(1, "a fact"), equality=equality)
            return Literal(atom, not holds)
        if self._connective(form):
            raise form.error(f'"{form.head}" cannot stand here{self.where}: expected one fact.')
        if form.head != "=":
            return Literal(self.atom(form))
        if any(isinstance(item, Form) for item in form):
            raise unsupported(form, "numeric fluents")
        if not equality:
            raise form.error('"=" between objects belongs in a precondition or goal.')
        return Literal(self._applied(form, (ANY, ANY)))

    def _connective(self, form: Form) -> str:
        """Empty for a fact. A domain may have a predicate named `exists`."""
        head = form.head
        if head not in _CONNECTIVES:
            return ""
        is_fact = head in self.predicates and all(isinstance(item, str) for item in form)
        return "" if is_fact else head

    def _condition(self, form: Form) -> Condition:
        connective = self._connective(form)
        if form and not connective:
            return self.literal(form, equality=True)
        if connective == "when":
            raise form.error('"when" belongs in an effect. In a condition, write "imply".')
        if connective in ("exists", "forall"):
            scope, declared = self._quantified(form)
            body = scope._condition(_last(form, 2, "a condition"))
            return Formula(connective, (body,), declared) if declared else body
        if connective in ("not", "imply"):
            _last(form, 1 + (connective == "imply"), "a condition")
        scope = self._deeper(form, 1)
        parts = [scope._condition(form.form(at, "a condition")) for at in range(1, len(form))]
        if connective == "not" and isinstance(parts[0], Literal):
            return Literal(parts[0].atom, not parts[0].holds)
        return Formula(connective or "and", tuple(parts))

    def _conditional(self, form: Form) -> list[Effect]:
        """Nested `forall` and `when`, as a flat list."""
        declared: Variables = ()
        condition: tuple[Condition, ...] = ()
        if form.head == "forall":
            scope, declared = self._quantified(form)
        else:
            scope = self._deeper(form, 1)
            condition = tuple(map(scope._condition, _conjuncts(form.form(1, "a condition"))))
        changes, inner, cost = scope.effect(_last(form, 2, "an effect"))
        if cost:
            raise unsupported(form, "costs that depend on a condition or a quantifier")
        return [
            Effect(declared + one.variables, condition + one.condition, one.changes)
            for one in (Effect((), (), changes), *inner)
            if one.changes
        ]

    def _quantified(self, form: Form) -> tuple["Scope", Variables]:
        """The scope inside, and its variables. One that hides another gets a name of its own."""
        listed = form.form(1, "the variables")
        declared = variables(listed, 0, self.types)
        if len(dict(declared)) < len(declared):
            raise listed.error(f"two variables have the same name{self.where}.")
        scope = self._deeper(form, max(len(declared), 1))
        # No name in a file has a "?" inside it.
        names = {v: Variable(f"{v}?{scope.depth}") if v in self.terms else v for v, _ in declared}
        terms = {name: possible(kind, self.types) for name, kind in declared}
        scope = scope._replace(terms={**self.terms, **terms}, renamed={**self.renamed, **names})
        return scope, tuple((names[name], kind) for name, kind in declared)

    def _deeper(self, form: Form, levels: int) -> "Scope":
        if self.depth + levels > MAX_LEVELS:
            raise form.error(
                f"this is past the limit of {MAX_LEVELS} nested connectives and variables."
            )
        return self._replace(depth=self.depth + levels)

    def _cost(self, form: Form) -> Number | Atom:
        form.end(3)
        if len(form) < 3 or not isinstance(term := form[2], Form):
            return number(form, 2)
        if term.head == "total-cost":
            raise unsupported(term, "numeric fluents")
        return self.atom(term, function=True)


def possible(kind: Type, types: Types) -> frozenset[str]:
    """Every type that a value of this type might have. Real files pass a supertype freely."""
    return frozenset().union(*[above for above in types.values() if not above.isdisjoint(kind)])


def _last(form: Form, item: int, what: str) -> Form:
    if len(form) > item + 1:
        raise form.error(
            f'"({form.head}" should end before this. Is a ")" missing, or an "(and ...)"?', item + 1
        )
    return form.form(item, what)


def _conjuncts(form: Form) -> Iterator[Form]:
    if form.head == "and":
        for item in range(1, len(form)):
            yield from _conjuncts(form.form(item, "a fact"))
    elif form:
        yield form
