"""Facts and calls as people write them, and states as sets of facts."""

import re
from collections.abc import Callable, Iterable, Sequence, Set
from functools import lru_cache

from foreplan.core.errors import InputError
from foreplan.strips.rules import Action, Atom, Literal, bound

Fact = str | Atom
State = frozenset[Atom]

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_WORD = rf"""(?:{_QUOTED}|[^\s(),"'][^\s(),]*+)"""
_PHRASE = rf"""(?:{_QUOTED}|[^\s(),"'][^(),]*+)"""
_APPLIED = re.compile(rf"([^\s(),]++)\s*+\(\s*+({_PHRASE}(?:\s*+,\s*+{_PHRASE})*+)?\s*+\)")
_LISTED = re.compile(rf"\s*+{_WORD}(?:\s++{_WORD})*+\s*+")


@lru_cache(maxsize=1 << 15)
def read_fact(fact: Fact) -> Atom:
    """The atom that `on(a, b)`, `(on a b)` or `on a b` names. Letter case is kept."""
    atom = _split(fact.strip()) if isinstance(fact, str) else tuple(map(str, fact))
    if not atom or not atom[0]:
        raise InputError(f'expected a name and its arguments, as in "on(a, b)", not {fact!r:.80}.')
    if atom[0] in ("not", "="):
        raise InputError(f"{fact!r:.80} is not a plain fact: a state lists only what is true.")
    return atom


def read_state(facts: Iterable[Fact], read: Callable[[Fact], Atom] = read_fact) -> State:
    if isinstance(facts, str):
        raise InputError(f"expected a list of facts, not the text {facts!r:.80}.")
    return frozenset(map(read, facts))


def as_call(atom: Atom) -> str:
    """The atom as `on(a, b)`, with quotes where `read_fact` needs them."""
    return f"{atom[0]}({', '.join(map(_quoted, atom[1:]))})" if atom[1:] else atom[0]


def changes_between(before: State, after: State) -> list[Literal]:
    lost = [Literal(fact, False) for fact in sorted(before - after)]
    return [*map(Literal, sorted(after - before)), *lost]


def changes_by(action: Action, arguments: Atom, state: Set[Atom]) -> list[Literal]:
    """What the rule says that a call changes here, whatever its preconditions say."""
    binding = action.binding(arguments)
    effect = {bound(atom, binding): False for atom, holds in action.effect if not holds}
    effect |= {bound(atom, binding): True for atom, holds in action.effect if holds}
    found = [Literal(fact, holds) for fact, holds in effect.items() if (fact in state) != holds]
    return sorted(found, key=lambda change: (not change.holds, change.atom))


def changed(state: State, changes: Sequence[Literal]) -> State:
    kept = state.difference([fact for fact, holds in changes if not holds])
    return kept.union([fact for fact, holds in changes if holds])


def _quoted(word: str) -> str:
    if word == word.strip() and re.fullmatch(r"""[^(),"'][^(),]*""", word):
        return word
    return f"'{word}'" if '"' in word else f'"{word}"'


def _split(text: str) -> Atom:
    if applied := _APPLIED.fullmatch(text):
        words = [applied[1], *map(str.rstrip, re.findall(_PHRASE, applied[2] or ""))]
    else:
        inner = text[1:-1] if text.startswith("(") and text.endswith(")") else text
        words = re.findall(_WORD, inner) if _LISTED.fullmatch(inner) else []
    return tuple([word[1:-1] if word[0] in "\"'" else word for word in words])
