"""What `observe` returns, read as a state: a list of facts, or a JSON-like value."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, is_dataclass
from typing import Any, NamedTuple

from foreplan.agent.tools.parameters import name_of
from foreplan.agent.vocabulary import Vocabulary
from foreplan.core.errors import InputError
from foreplan.domain.secrets import has_secret, is_secret_name
from foreplan.domain.state import State
from foreplan.domain.syntax import read_fact
from foreplan.domain.terms import Atom, Secret

MAX_FACTS = 1_000_000

_KEYS = ("id", "name")


class Unread(ABC):
    """An observation that can be told from a failure only by the names that the agent uses."""

    @abstractmethod
    def read_into(self, reader: "StateReader") -> None: ...


class _Record(NamedTuple):
    table: str
    fields: Mapping[str, object]
    is_secret: bool


class StateReader:
    """Reads one observation, which may come in several parts."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.partial: set[str] = set()
        self.names: set[str] = set()
        """Every predicate that the observation names, even if only as false or empty."""
        self.secrets: set[Secret] = set()
        self._facts: set[Atom] = set()
        self._records: dict[str, list[_Record]] = {}
        self._has_secrets = False

    def read(self, observation: object) -> None:
        try:
            if isinstance(observation, Unread):
                observation.read_into(self)
            elif isinstance(observation := _plain(observation), Mapping):
                self._facts.update(self._top(observation))
            elif _is_collection(observation):
                self._facts.update(map(self._fact, observation))
            else:
                raise InputError(f"observe must return facts or a dict, not {observation!r:.80}.")
        except RecursionError:
            raise InputError("observe returned a state that contains itself.") from None

    def state(self, *, is_first: bool) -> State:
        """All that was read. In a run's first, the names of the rules must have their arities."""
        if len(self._facts) > MAX_FACTS:
            raise InputError(f"the observation is past the limit of {MAX_FACTS:,} facts.")
        self._separate_tables()
        vocabulary, facts = self.vocabulary, self._facts
        shapes = {(fact[0], len(fact) - 1) for fact in facts}
        if is_first:
            vocabulary.check_arities(shapes)
        vocabulary.known.update(self.names, [name for name, _ in shapes])
        marked = [fact for fact in facts if has_secret(fact)] if self._has_secrets else []
        changed = vocabulary.normal_form.changes_to(facts.difference(marked) if marked else facts)
        facts.difference_update(marked, changed)
        facts.update(self._without_secrets([*marked, *changed.values()]))
        arity_of = vocabulary.arities.setdefault
        if odd := {(name, n) for name, n in sorted(shapes) if arity_of(name, n) != n}:
            facts = {
                (f"{fact[0]}/{len(fact) - 1}", *fact[1:])
                if (fact[0], len(fact) - 1) in odd
                else fact
                for fact in facts
            }
        return State(frozenset(facts), frozenset(self.partial))

    def _without_secrets(self, facts: Iterable[Atom]) -> Iterator[Atom]:
        """A fact with a secret stays only if a rule or the goal names it."""
        for fact in facts:
            self.secrets.update(term for term in fact if isinstance(term, Secret))
            if fact[0] in self.vocabulary.used or not has_secret(fact):
                yield fact

    def _fact(self, fact: object) -> Atom:
        if isinstance(fact, str):
            return read_fact(fact)
        if not isinstance(fact, list | tuple):
            raise InputError(f'observe must return facts such as "tested(api)", not {fact!r:.80}.')
        for term in fact:
            if type(term) is not str:
                fact = [self._name(term, False) for term in fact]
                break
        if not fact or fact[0] in ("", "not", "="):
            read_fact(tuple(fact))  # It says what is wrong.
        return tuple(fact)

    def _top(self, state: Mapping[object, object]) -> Iterator[Atom]:
        for key, value in state.items():
            if isinstance(value, bool) and isinstance(key, str) and key.endswith(")"):
                self.names.add((fact := read_fact(key))[0])
                yield from [fact] if value else ()
            else:
                yield from self._field(_predicate(key), (), value, False)

    def _field(self, name: str, about: Atom, value: object, is_secret: bool) -> Iterator[Atom]:
        self.names.add(name)
        if not about and isinstance(value, str | int | float):
            self.vocabulary.fields.add(name)
        return self._values((name, *about), value, is_secret or self._is_secret(name))

    def _is_secret(self, predicate: str) -> bool:
        return is_secret_name(predicate) and predicate not in self.vocabulary.normal_form.public

    def _values(self, head: Atom, value: object, is_secret: bool) -> Iterator[Atom]:
        value = _plain(value)
        if isinstance(value, bool | None):
            yield from [head] if value else ()
        elif isinstance(value, Mapping):
            for key, item in value.items():
                name = name_of(key)
                if isinstance(record := _plain(item), Mapping):
                    yield from self._record(head, name, record, is_secret or is_secret_name(name))
                else:
                    yield from self._values((*head, name), item, is_secret or is_secret_name(name))
        elif _is_collection(value):
            for place, item in enumerate(map(_plain, value)):
                if isinstance(item, Mapping):
                    key = next((key for key in _KEYS if key in item), None)
                    name = self._name(item[key] if key else place, False)
                    rest = {field: part for field, part in item.items() if field != key}
                    yield from self._record(head, name, rest, is_secret or is_secret_name(name))
                else:
                    yield from self._row(head, item if _is_collection(item) else [item], is_secret)
        else:
            yield from self._row(head, [value], is_secret)

    def _row(self, head: Atom, values: Iterable[object], is_secret: bool) -> Iterator[Atom]:
        values = list(values)
        if all(map(_has_name, values)):
            yield (*head, *[self._name(value, is_secret) for value in values])
        elif head[0] in self.vocabulary.used:
            kinds = ", ".join(type(value).__name__ for value in values)
            raise InputError(f'in the observation, "{head[0]}" holds no plain value, but: {kinds}.')

    def _name(self, value: object, is_secret: bool) -> str:
        name = Secret(name_of(value)) if is_secret else name_of(value)
        self._has_secrets |= isinstance(name, Secret)
        return name

    def _record(
        self, head: Atom, name: str, fields: Mapping[object, object], is_secret: bool
    ) -> Iterator[Atom]:
        record = _Record(head[0], {_predicate(key): v for key, v in fields.items()}, is_secret)
        self._records.setdefault(name, []).append(record)
        yield (*head, name)
        for field, value in record.fields.items():
            yield from self._field(field, (name,), value, is_secret)
            if (qualified := f"{record.table}.{field}") in self.vocabulary.used:
                yield from self._field(qualified, (name,), value, is_secret)

    def _separate_tables(self) -> None:
        """Where records share an id, a field that could be either's becomes `table.field`."""
        if not (shared := {name: some[:] for name, some in self._records.items() if some[1:]}):
            return
        tables: dict[str, set[str]] = {}
        for record in (record for some in self._records.values() for record in some):
            for field in record.fields:
                tables.setdefault(field, set()).add(record.table.removesuffix("s"))
        for field in self.vocabulary.used.intersection(tables):
            tables[field] |= self.vocabulary.tables_of(field)
        for name, records in shared.items():
            firsts = {record.table: record for record in records}
            for record in records:
                for field, value in record.fields.items():
                    rivals = [
                        table
                        for table, other in firsts.items()
                        if table.removesuffix("s") in tables[field]
                        and (table != record.table or other.fields.get(field, value) != value)
                    ]
                    if rivals:
                        self._qualify(name, record, field, rivals[0])

    def _qualify(self, name: str, record: _Record, field: str, rival: str) -> None:
        table, value = record.table, record.fields[field]
        if field in self.vocabulary.used:
            advice = f"Write {table}.{field} or {rival}.{field} in the rules and the goal"
            raise InputError(
                f'"{field}" is ambiguous: a record of "{table}" and one of "{rival}" are both '
                f'called "{name}". {advice if rival != table else "Give each an id of its own"}.'
            )
        self._facts.difference_update(list(self._field(field, (name,), value, record.is_secret)))
        self._facts.update(self._field(f"{table}.{field}", (name,), value, record.is_secret))


def _predicate(key: object) -> str:
    name = name_of(key)
    return f"{name}_" if name in ("", "not", "=") else name


def _plain(value: object) -> Any:
    """Dataclasses and pydantic models as mappings, and arrays and their numbers as Python's."""
    if value is None or isinstance(value, str | int | list | dict):
        return value
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def _is_collection(value: object) -> bool:
    return not isinstance(value, str | int | bytes) and isinstance(value, Iterable)


def _has_name(value: object) -> bool:
    """Whether its text is a value, and not just a description such as `<Lock at 0x7f3a>`."""
    if value is None or isinstance(value, str | int | float):
        return True
    return type(value).__str__ is not object.__str__ and not isinstance(value, bytes)
