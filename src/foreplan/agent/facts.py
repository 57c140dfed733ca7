"""Observations and goals as facts."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from functools import cache

from foreplan.agent.values import name_of
from foreplan.core.errors import InputError
from foreplan.core.words import counted
from foreplan.strips.facts import Fact, State, as_call, read_fact
from foreplan.strips.rules import Atom, Literal, bound

MAX_FACTS = 100_000
NEW_OBJECTS = tuple(f"<new {number}>" for number in range(1, 9))
"""In a plan, these stand for results that are not known yet."""

_SEEN = "the observations"
_NOT = re.compile(r"\s*(?:not\s+(.+)|\(?\s*not\s*(\(.*\))\s*\)|not\s*\((.+)\))\s*", re.DOTALL)
_KEYS = ("id", "name")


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


def facts_of(observation: object) -> State:
    """What `observe` returned: facts, or a JSON-like state."""
    observation = _plain(observation)
    facts: Iterable[Atom]
    if isinstance(observation, Mapping):
        facts = _fields(observation, ())
    elif isinstance(observation, Iterable) and not isinstance(observation, str | bytes):
        facts = map(_fact, observation)
    else:
        raise InputError(f"observe must return facts or a dict, not {observation!r:.80}.")
    try:
        state = frozenset(facts)
    except RecursionError:
        raise InputError("observe returned a state that contains itself.") from None
    if len(state) > MAX_FACTS:
        raise InputError(f"the observation is past the limit of {MAX_FACTS:,} facts.")
    return state


def _fact(fact: object) -> Atom:
    if isinstance(fact, str):
        return read_fact(fact)
    if isinstance(fact, list | tuple):
        return read_fact(tuple(map(name_of, fact)))
    raise InputError(f'observe must return facts such as "tested(api)", not {fact!r:.80}.')


def _plain(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.model_dump() if hasattr(value, "model_dump") else value


def _fields(record: Mapping[object, object], about: Atom) -> Iterator[Atom]:
    for key, value in record.items():
        name = name_of(key)
        # No fact can have these names, and the journal could not be read back.
        yield from _values((f"{name}_" if name in ("", "not", "=") else name, *about), value)


def _values(head: Atom, value: object) -> Iterator[Atom]:
    if isinstance(value, bool | None):
        yield from [head] * bool(value)
    elif isinstance(value := _plain(value), Mapping):
        for key, item in value.items():
            if isinstance(record := _plain(item), Mapping):
                yield from _record(head, name_of(key), record)
            else:
                yield from _values((*head, name_of(key)), item)
    elif isinstance(value, list | tuple | set | frozenset):
        for place, item in enumerate(map(_plain, value)):
            if isinstance(item, Mapping):
                key = next((key for key in _KEYS if key in item), None)
                rest = {name: one for name, one in item.items() if name != key}
                yield from _record(head, name_of(item[key] if key else place), rest)
            else:
                yield (*head, *map(name_of, item if isinstance(item, list | tuple) else [item]))
    else:
        yield (*head, name_of(value))


def _record(head: Atom, name: str, fields: Mapping[object, object]) -> Iterator[Atom]:
    yield (*head, name)
    yield from _fields(fields, (name,))


class Predicates:
    """Each name's number of arguments, which planning and learning need to be one."""

    def __init__(self) -> None:
        self.widths: dict[str, int] = {}
        self.declared: dict[str, str] = {}
        self._checked: State = frozenset()

    def declare(self, atoms: Iterable[Atom], where: str) -> None:
        for name, *terms in atoms:
            if self.widths.setdefault(name, len(terms)) != len(terms):
                there = self.declared.get(name, _SEEN)
                has = counted(self.widths[name], "argument")
                raise InputError(f'"{name}" has {has} in {there}, but {len(terms)} in {where}.')
            self.declared.setdefault(name, where)

    def check(self, state: State) -> None:
        """Refuse an observation that writes a declared name only in another way."""
        right = {fact[0] for fact in state if self.widths.get(fact[0]) == len(fact) - 1}
        self.declare(sorted(f for f in state if f[0] in self.declared and f[0] not in right), _SEEN)

    def regular(self, state: State) -> State:
        """A name that comes with another number of arguments becomes `name/N`."""
        odd = [
            fact
            for fact in sorted(state - self._checked)
            if self.widths.setdefault(fact[0], len(fact) - 1) != len(fact) - 1
        ]
        if odd:
            state = state.difference(odd).union([(f"{f[0]}/{len(f) - 1}", *f[1:]) for f in odd])
        self._checked = state
        return state
