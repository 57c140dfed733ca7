"""Facts, conditions and calls as people write them: `on(a, b)`, `not locked(?door)`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from foreplan.core.errors import InputError
from foreplan.domain.rules import Literal
from foreplan.domain.terms import Atom, Variable, is_variable, variables_of

Fact = str | Atom
"""As text, or as a tuple in which every term is an object's name."""

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_WORD = rf"""(?:{_QUOTED}|[^\s(),"'][^\s(),]*+)"""
_PHRASE = rf"""(?:{_QUOTED}|[^\s(),"'][^(),]*+)"""
_APPLIED = re.compile(rf"([^\s(),]++)\s*+\(\s*+({_PHRASE}(?:\s*+,\s*+{_PHRASE})*+)?\s*+\)")
_LISTED = re.compile(rf"\s*+{_WORD}(?:\s++{_WORD})*+\s*+")
_NOT = r"(?is)\s*(?:not\s+(.+)|\(?\s*not\s*(\(.*\))\s*\)|not\s*\((.+)\))\s*"
_ONE_FACT = r"(?is)\s*(not\s+)?([^\s()]+(\(.*\))?|\(.*\))\s*"


def read_fact(fact: Fact) -> Atom:
    """The atom that `on(a, b)`, `(on a b)` or `on a b` names. It has no variables."""
    return _read_text(fact) if isinstance(fact, str) else _checked(tuple(map(str, fact)), fact)


def read_pattern(fact: Fact) -> Atom:
    """Like `read_fact`, but in a text an unquoted `?name` is a variable."""
    atom = read_fact(fact)
    if not isinstance(fact, str):
        return atom
    terms = zip(atom[1:], _words(fact.strip())[1:], strict=True)
    return (atom[0], *[Variable(term) if word[0] == "?" else term for term, word in terms])


def read_literal(text: Fact | Literal) -> Literal:
    """A pattern, or its absence as `not locked(db)`."""
    if not isinstance(text, str | tuple):
        raise InputError(f'expected a fact such as "tested(api)", not {text!r:.80}.')
    if isinstance(text, Literal):
        return text
    if not isinstance(text, str):
        return Literal(read_fact(text))
    if denied := re.fullmatch(_NOT, text):
        return Literal(read_pattern(denied[1] or denied[2] or denied[3]), False)
    return Literal(read_pattern(text))


def check_distinct(literals: Iterable[Literal]) -> None:
    """Refuse conditions in which one text is both a variable and an object's name."""
    atoms = [atom for atom, _ in literals]
    variables = variables_of(atoms)
    for term in (term for atom in atoms for term in atom[1:]):
        if term in variables and not is_variable(term):
            raise InputError(f'"{term}" is both a variable and an object. Rename the variable.')


def is_prose(text: str) -> bool:
    """Whether a text is words, and not one fact."""
    return bool(text.strip()) and not re.fullmatch(_ONE_FACT, text)


def as_call(atom: Atom) -> str:
    """The atom as `on(a, b)`, with quotes where `read_pattern` needs them."""
    terms = [_quoted(term) if type(term) is str else term for term in atom[1:]]
    return f"{atom[0]}({', '.join(terms)})" if terms else atom[0]


def as_condition(literal: Literal) -> str:
    return f"{'' if literal.holds else 'not '}{as_call(literal.atom)}"


def as_changes(literals: Iterable[Literal]) -> list[str]:
    """Each as `+tested(api)` or `-locked(db)`."""
    return [f"{'+' if holds else '-'}{as_call(atom)}" for atom, holds in literals]


@lru_cache(maxsize=1 << 15)
def _quoted(name: str) -> str:
    if name == name.strip() and re.fullmatch(r"""[^(),"'?][^(),]*""", name):
        return name
    return f"'{name}'" if '"' in name else f'"{name}"'


@lru_cache(maxsize=1 << 15)
def _read_text(text: str) -> Atom:
    words = _words(text.strip())
    return _checked(tuple([word[1:-1] if word[0] in "\"'" else word for word in words]), text)


def _checked(atom: Atom, fact: Fact) -> Atom:
    if not atom or not atom[0]:
        raise InputError(f'expected a name and its arguments, as in "on(a, b)", not {fact!r:.80}.')
    if atom[0] in ("not", "="):
        raise InputError(f"{fact!r:.80} is not a plain fact: a state lists only what is true.")
    return atom


def _words(text: str) -> list[str]:
    """The name and the terms, with their quotes. Empty if the text is no fact."""
    if applied := _APPLIED.fullmatch(text):
        return [applied[1], *map(str.rstrip, re.findall(_PHRASE, applied[2] or ""))]
    inner = text[1:-1] if text.startswith("(") and text.endswith(")") else text
    return re.findall(_WORD, inner) if _LISTED.fullmatch(inner) else []
