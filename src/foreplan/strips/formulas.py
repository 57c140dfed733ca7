"""The parts of a PDDL file: typed lists, atoms, expressions, conditions and effects."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import counted
from foreplan.domain.rules import (
    ANY,
    TOTAL_COST,
    TOTAL_TIME,
    Assignment,
    Comparison,
    Compound,
    Condition,
    Effect,
    Expression,
    Formula,
    Literal,
    Number,
    Operation,
    Type,
    Variables,
    split,
)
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
    ":axiom": "the axioms of PDDL 1.2",
    ":durative-action": "durative actions",
    ":process": "processes",
    ":event": "events",
    ":constraints": "trajectory constraints",
}
_RELATIONS = ("<", "<=", "=", ">=", ">")
_ASSIGNMENTS = ("assign", "increase", "decrease", "scale-up", "scale-down")
_OPERANDS = {"+": "two or more", "*": "two or more", "-": "one or two", "/": "two"}
_NUMBER = re.compile(r"-?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(e[-+]?[0-9]{1,2})?")


def unsupported(form: Form, feature: str) -> InputError:
    return form.error(
        f'unsupported PDDL feature: {feature} ("{form.head}"). foreplan reads STRIPS and ADL, '
        "with types, action costs, numeric fluents and derived predicates."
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
    """Read exactly."""
    text = form.word(item, "a number")
    if not _NUMBER.fullmatch(text):
        raise form.error(f'expected a number, not "{text}".', item)
    value = int(text) if text.isdigit() else Fraction(text)
    return value.numerator if value.denominator == 1 else value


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


class Effects(NamedTuple):
    """An effect's parts, by kind."""

    changes: tuple[Literal, ...]
    assignments: tuple[Assignment, ...]
    conditional: tuple[Effect, ...]
    cost: tuple[Number | Atom, ...]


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
    derived: frozenset[str] = frozenset()
    """The predicates that axioms define."""

    def atom(self, form: Form, *, function: bool = False) -> Atom:
        what, known = ("function", self.functions) if function else ("predicate", self.predicates)
        name = form.head
        if name in ("at", "over") and len(form) == 3 and isinstance(form[2], Form):
            if form[1] in ("start", "end", "all"):
                raise unsupported(form, "durative actions")
            if name == "at":
                raise unsupported(form, "timed initial literals")
        if name not in known:
            if name in (*_RELATIONS, *_ASSIGNMENTS, *_OPERANDS) or (
                not function and name in self.functions
            ):
                raise form.error(f'"{name}" cannot stand here{self.where}: expected a {what}.')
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

    def conditions(self, form: Form) -> tuple[tuple[Literal, ...], tuple[Compound, ...]]:
        """What must all hold: the literals, and the rest."""
        return split([self._condition(part) for part in _conjuncts(form)])

    def effect(self, form: Form) -> Effects:
        changes: list[Literal] = []
        assignments: list[Assignment] = []
        conditional: list[Effect] = []
        cost: list[Number | Atom] = []
        for part in _conjuncts(form):
            if self._is_assignment(part):
                assignment = self._assignment(part)
                operator, fluent, amount = assignment
                is_cost = (operator, fluent) == ("increase", TOTAL_COST) and not self.depth
                if not is_cost or isinstance(amount, Operation) or amount == TOTAL_COST:
                    assignments.append(assignment)
                elif isinstance(amount, tuple) or amount >= 0:
                    cost.append(amount)
                else:
                    assignments.append(assignment)  # A gain makes `total-cost` a numeric fluent.
            elif self._connective(part) in ("forall", "when"):
                conditional += self._conditional(part)
            else:
                changes.append(self.basic_literal(part))
        return Effects(tuple(changes), tuple(assignments), tuple(conditional), tuple(cost))

    def basic_literal(self, form: Form) -> Literal:
        """One that an effect or the start may set."""
        literal = self.literal(form)
        if (name := literal.atom[0]) in self.derived:
            raise form.error(f'"{name}" is derived, so it cannot be set{self.where}.')
        return literal

    def expression(self, form: Form, item: int) -> Expression:
        if item >= len(form):
            raise form.error("expected a number or a function here.", item)
        if not isinstance(term := form[item], Form):
            return number(form, item) if _NUMBER.fullmatch(term) else self.fluent(form, item)
        if term.head not in _OPERANDS:
            return self.fluent(form, item)
        count = len(term) - 1
        if count < (1 if term.head == "-" else 2) or (count > 2 and term.head in "-/"):
            raise term.error(f'"{term.head}" takes {_OPERANDS[term.head]} operands, not {count}.')
        return Operation(term.head, tuple([self.expression(term, at + 1) for at in range(count)]))

    def fluent(self, form: Form, item: int) -> Atom:
        """A function and its arguments. One that takes none needs no brackets."""
        term = form[item]
        name = term.head if isinstance(term, Form) else term
        if name == TOTAL_TIME[0] and name not in self.functions:
            raise form.error('"total-time" belongs in the metric.', item)
        if name in ("#t", "?duration"):
            raise unsupported(form, "durative actions")
        if term in ("total-cost", ["total-cost"]):
            return TOTAL_COST
        if isinstance(term, Form):
            return self.atom(term, function=True)
        if self.functions.get(name) != ():
            raise form.error(f'expected a number or a function in brackets, not "{name}".', item)
        return (name,)

    def literal(self, form: Form, *, equality: bool = False) -> Literal:
        if form.head == "not":
            form.end(2)
            atom, holds = self.literal(form.form(1, "a fact"), equality=equality)
            return Literal(atom, not holds)
        if self._connective(form):
            raise form.error(f'"{form.head}" cannot stand here{self.where}: expected one fact.')
        if form.head != "=":
            return Literal(self.atom(form))
        if self._is_comparison(form):
            raise form.error(f"a comparison cannot stand here{self.where}: expected one fact.")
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

    def _is_comparison(self, form: Form) -> bool:
        if form.head != "=":
            return form.head in _RELATIONS and form.head not in self.predicates
        return any(
            isinstance(item, Form)
            or (item not in self.terms and (item in self.functions or _NUMBER.fullmatch(item)))
            for item in form[1:]
        )

    def _is_assignment(self, form: Form) -> bool:
        """A domain may have a predicate named `assign`."""
        if form.head not in _ASSIGNMENTS:
            return False
        return form.head not in self.predicates or any(isinstance(item, Form) for item in form)

    def _assignment(self, form: Form) -> Assignment:
        form.end(3)
        amount = self.expression(form, 2)
        return Assignment(form.head, self.fluent(form, 1), amount)

    def _condition(self, form: Form) -> Condition:
        if self._is_comparison(form):
            form.end(3)
            return Comparison(form.head, self.expression(form, 1), self.expression(form, 2))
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
        changes, assignments, inner, _ = scope.effect(_last(form, 2, "an effect"))
        return [
            part._replace(variables=declared + part.variables, condition=condition + part.condition)
            for part in (Effect((), (), changes, assignments), *inner)
            if part.changes or part.assignments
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
