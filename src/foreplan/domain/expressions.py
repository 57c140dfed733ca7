"""Numbers in rules as people write them: `stock(?item) >= 1`, `cash -= 2 * price(?item)`."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from fractions import Fraction

from foreplan.core.errors import InputError
from foreplan.domain.rules import (
    ANY,
    Assignment,
    Comparison,
    Condition,
    Expression,
    Formula,
    Literal,
    Number,
    Operation,
    Variables,
    decimal,
)
from foreplan.domain.syntax import as_call, read_literal, read_pattern
from foreplan.domain.terms import Atom, variables_of

MAX_TOKENS = 200

SIGNS = {"assign": "=", "increase": "+=", "decrease": "-=", "scale-up": "*=", "scale-down": "/="}
"""How each kind of assignment is written."""

_RELATIONS = {"<": "<", "<=": "<=", "=": "=", "==": "=", "!=": "=", ">=": ">=", ">": ">"}
_NUMBER = r"(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"
_ARGUMENTS = r"""\((?:"[^"]*"|'[^']*'|[^()])*+\)"""
_FLUENT = rf"[^\W\d]\w*+(?:[-.]\w++)*+(?:\s*+{_ARGUMENTS})?"
_TOKEN = re.compile(rf"{_NUMBER}(?![\w.])|{_FLUENT}|[-+*/<>=!]=|\??\w+|\S")
_PRECEDENCE = (("+", "-"), ("*", "/"))


def read_number(text: str) -> Number | None:
    """Exactly, so that `0.1` is a tenth. None if the text is no number."""
    if not re.fullmatch(rf"-?{_NUMBER}", text):
        return None
    value = Fraction(text)
    return value.numerator if value.denominator == 1 else value


def is_comparison(text: str) -> bool:
    """Whether the text has a relation outside the arguments of its facts."""
    return bool(re.search("[<>=]", text)) and not _RELATIONS.keys().isdisjoint(_TOKEN.findall(text))


def read_condition(text: str) -> Condition:
    """A fact or a comparison, with or without `not`."""
    if not is_comparison(text):
        return read_literal(text)
    denied = re.match(r"\s*not\s", text)
    parser = _Parser(text[denied.end() :] if denied else text)
    left = parser.expression()
    sign = parser.take(_RELATIONS, "a comparison such as >=")
    comparison = Comparison(_RELATIONS[sign], left, parser.last_expression())
    return Formula("not", (comparison,)) if bool(denied) != (sign == "!=") else comparison


def read_assignment(text: str) -> Assignment:
    """A change such as `stock(?item) -= 1`."""
    parser = _Parser(text)
    fluent = parser.fluent("a name and its arguments")
    sign = parser.take(SIGNS.values(), '"=", "+=" or "-="')
    operator = next(operator for operator in SIGNS if SIGNS[operator] == sign)
    return Assignment(operator, fluent, parser.last_expression())


def atoms_of(condition: Condition) -> Iterator[Atom]:
    """Its facts and its numeric fluents."""
    if isinstance(condition, Formula):
        for part in condition.parts:
            yield from atoms_of(part)
    else:
        yield from [condition.atom] if isinstance(condition, Literal) else condition.fluents


def with_none(conditions: Sequence[Condition], given: Collection[str]) -> list[Condition]:
    """A variable that is not `given`, and occurs only in denied facts, means "there is none"."""
    affirmed = [part for part in conditions if not _is_denial(part)]
    known = {*given, *variables_of(atom for part in affirmed for atom in atoms_of(part))}
    closed: list[Condition] = []
    for part in conditions:
        loose: Variables = tuple((v, ANY) for v in variables_of(atoms_of(part)) if v not in known)
        closed.append(Formula("forall", (part,), loose) if loose else part)
    return closed


def as_expression(
    expression: Expression, call: Callable[[Atom], str] = as_call, nested: bool = False
) -> str:
    """The expression with its signs between its operands. `call` writes each fluent."""
    if not isinstance(expression, Operation):
        return call(expression) if isinstance(expression, tuple) else decimal(expression)
    parts = [as_expression(operand, call, nested=True) for operand in expression.operands]
    text = f" {expression.operator} ".join(parts) if parts[1:] else f"-{parts[0]}"
    return f"({text})" if nested else text


def _is_denial(condition: Condition) -> bool:
    return isinstance(condition, Literal) and not condition.holds


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._waiting = text, _TOKEN.findall(text)[::-1]
        if len(self._waiting) > MAX_TOKENS:
            raise InputError(f"{text!r:.80} is past the limit of {MAX_TOKENS} words and signs.")

    def take(self, allowed: Collection[str], what: str) -> str:
        if self._next() not in allowed:
            raise self._expected(what)
        return str(self._waiting.pop())

    def last_expression(self) -> Expression:
        expression = self.expression()
        if self._waiting:
            raise self._expected("the end")
        return expression

    def expression(self, level: int = 0) -> Expression:
        if level == len(_PRECEDENCE):
            return self._operand()
        expression = self.expression(level + 1)
        while self._next() in _PRECEDENCE[level]:
            expression = Operation(self._waiting.pop(), (expression, self.expression(level + 1)))
        return expression

    def fluent(self, what: str) -> Atom:
        if not re.fullmatch(_FLUENT, self._next()):
            raise self._expected(what)
        return read_pattern(self._waiting.pop())

    def _operand(self) -> Expression:
        if (number := read_number(self._next())) is not None:
            self._waiting.pop()
            return number
        if self._next() not in ("-", "("):
            return self.fluent('a number, or a value such as "stock(?item)"')
        if self._waiting.pop() == "-":
            operand = self._operand()
            return -operand if isinstance(operand, Number) else Operation("-", (operand,))
        expression = self.expression()
        self.take([")"], '")"')
        return expression

    def _next(self) -> str:
        return str(self._waiting[-1]) if self._waiting else ""

    def _expected(self, what: str) -> InputError:
        found = f'"{self._next()}"' if self._waiting else "the end"
        return InputError(f"in {self._text!r:.80}, expected {what} at {found}.")
