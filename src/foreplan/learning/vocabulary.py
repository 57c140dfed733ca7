"""The names that observations may use: declared by a signature, or collected as they come."""

from collections.abc import Iterable
from dataclasses import replace

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import counted
from foreplan.domain.rules import ANY, LEARNED, Domain, Type
from foreplan.domain.syntax import Fact, read_fact
from foreplan.domain.terms import Atom, Facts, Variable

MAX_ACTIONS = 10_000
_MAX_PREDICATES = 20_000
_MAX_CHECKED = 1 << 15


class Vocabulary:
    """A signature that declares predicates is closed: its names, in any letter case, are all."""

    def __init__(self, signature: Domain | None) -> None:
        self.signature = replace(signature or Domain(LEARNED, {}), actions={})
        actions = signature.actions.values() if signature else ()
        self.parameters = {action.name: action.parameters for action in actions}
        self.predicates = dict(self.signature.predicates)
        self.closed = bool(self.predicates)
        self.skipped: set[str] = set()
        """Predicates in the logs that a closed signature lacks."""
        self._checked: set[Atom] = set()

    def read(self, fact: Fact) -> Atom:
        return (fact,) if self.signature.verbatim and isinstance(fact, str) else read_fact(fact)

    def call(self, call: Fact) -> Atom:
        atom = self.read(call)
        if self.closed:
            atom = tuple(map(str.lower, atom))
        name, arity = atom[0], len(atom) - 1
        if name not in self.parameters:
            if self.closed:
                hint = did_you_mean(name, self.parameters)
                raise InputError(f'the signature has no action "{name}".{hint}')
            if len(self.parameters) >= MAX_ACTIONS:
                raise InputError(f'"{name}" is past the limit of {MAX_ACTIONS:,} actions.')
            self.parameters[name] = tuple((Variable(f"?x{n + 1}"), ANY) for n in range(arity))
        self._require(name, len(self.parameters[name]), arity)
        return atom

    def state(self, facts: Iterable[Fact]) -> Facts:
        # A fact that was checked before is an atom already, so a repeated state costs one pass.
        if isinstance(facts, frozenset) and facts <= self._checked:
            return facts
        if isinstance(facts, str):
            raise InputError(f"expected a list of facts, not the text {facts!r:.80}.")
        state = frozenset(map(self.read, facts))
        if new := state - self._checked:
            if len(self._checked) > _MAX_CHECKED:
                self._checked.clear()
            accepted = set(filter(None, map(self._accept, sorted(new))))
            self._checked |= accepted
            if accepted != new:
                state = state - new | accepted
        return state

    def fits(self, term: Type, wanted: Type, *, always: bool) -> bool:
        """Whether a value of the first type is of the second: always, or possibly."""
        types = self.signature.types
        if always:
            return all(not types[one].isdisjoint(wanted) for one in term)
        return any(not of.isdisjoint(term) and not of.isdisjoint(wanted) for of in types.values())

    def _accept(self, atom: Atom) -> Atom | None:
        if self.closed:
            atom = tuple(map(str.lower, atom))
        name = atom[0]
        if name in self.predicates:
            self._require(name, len(self.predicates[name]), len(atom) - 1)
        elif self.closed:
            if len(self.skipped) < _MAX_PREDICATES:
                self.skipped.add(name)
            return None
        elif len(self.predicates) < _MAX_PREDICATES:
            self.predicates[name] = (ANY,) * (len(atom) - 1)
        return atom

    def _require(self, name: str, wanted: int, given: int) -> None:
        if wanted != given:
            where = "in the signature" if self.closed else "elsewhere"
            raise InputError(f'"{name}" has {counted(wanted, "argument")} {where}, not {given}.')
