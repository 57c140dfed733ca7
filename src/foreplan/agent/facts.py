"""Conditions and changes as users write them, and matching them against a state."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from foreplan.core.errors import InputError
from foreplan.strips.facts import Fact, State, as_call, read_fact
from foreplan.strips.rules import Atom, Literal, bound

NEW_OBJECTS = tuple(f"<new {number}>" for number in range(1, 9))
"""In a plan, these stand for results that are not known yet."""

_NOT = re.compile(r"\s*(?:not\s+(.+)|\(?\s*not\s*(\(.*\))\s*\)|not\s*\((.+)\))\s*", re.DOTALL)


def read_literal(text: Fact) -> Literal:
    """A fact, or its absence as `not locked(db)`."""
    if not isinstance(text, str | tuple):
        raise InputError(f'expected a fact such as "tested(api)", not {text!r:.80}.')
    if isinstance(text, str) and (denied := _NOT.fullmatch(text)):
        return Literal(read_fact(denied[1] or denied[2] or denied[3]), False)
    return Literal(read_fact(text))


def as_condition(literal: Literal) -> str:
    return f"{'' if literal.holds else 'not '}{as_call(literal.atom)}"


def as_changes(literals: Iterable[Literal]) -> list[str]:
    return [f"{'+' if holds else '-'}{as_call(atom)}" for atom, holds in literals]


def is_variable(term: str) -> bool:
    return term.startswith("?")


def variables_in(literals: Iterable[Literal]) -> list[str]:
    return list(dict.fromkeys(t for atom, _ in literals for t in atom[1:] if is_variable(t)))


def match(
    literals: Sequence[Literal],
    state: State,
    is_open: Callable[[str], bool] = is_variable,
    among: State | None = None,
) -> dict[str, str] | None:
    """Objects for the open terms with which all the literals hold, taken from facts `among`."""
    patterns = [atom for atom, holds in literals if holds and any(map(is_open, atom[1:]))]

    pool = state if among is None else among

    @cache
    def index(name: str, known: tuple[int, ...]) -> dict[Atom, list[Atom]]:
        """The predicate's facts, by their terms in those places."""
        found: dict[Atom, list[Atom]] = {}
        for fact in sorted([fact for fact in pool if fact[0] == name]):
            found.setdefault(tuple([fact[at] for at in known if at < len(fact)]), []).append(fact)
        return found

    def extend(binding: dict[str, str], left: list[Atom]) -> Iterator[dict[str, str]]:
        if not left:
            yield binding
            return
        pattern = left[0]
        free = [at for at, t in enumerate(pattern) if at and is_open(t) and t not in binding]
        known = tuple([at for at in range(1, len(pattern)) if at not in free])
        key = tuple([binding.get(pattern[at], pattern[at]) for at in known])
        for fact in index(pattern[0], known).get(key, ()):
            if len(fact) == len(pattern):
                yield from extend(binding | {pattern[at]: fact[at] for at in free}, left[1:])

    for binding in extend({}, patterns):
        if all((bound(atom, binding) in state) == holds for atom, holds in literals):
            return binding
    return None
