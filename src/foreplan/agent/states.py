"""What `observe` returns, as a state in which each name has one number of arguments."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, is_dataclass

from foreplan.agent.values import name_of
from foreplan.core.errors import InputError
from foreplan.core.words import counted
from foreplan.strips.facts import State, read_fact
from foreplan.strips.rules import Atom

MAX_FACTS = 100_000

_SEEN = "the observations"
_KEYS = ("id", "name")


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
