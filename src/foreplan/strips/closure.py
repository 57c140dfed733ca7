"""The plan checker's derived facts, worked out backwards from those that are asked about."""

from collections.abc import Callable, Container, Iterable
from functools import cache
from typing import NamedTuple

from foreplan.core.errors import InputError
from foreplan.domain.axioms import strata
from foreplan.domain.rules import (
    Axiom,
    Comparison,
    Condition,
    Formula,
    Literal,
    RuleProblem,
    Variables,
)
from foreplan.domain.terms import Atom, Binding, bound
from foreplan.strips.truth import MAX_CASES, Compare


class _Group(NamedTuple):
    some: bool
    """Whether one part is enough, or all must hold."""
    parts: list["_Residue"]


class _Test(NamedTuple):
    comparison: Comparison
    wanted: bool


_Residue = bool | Literal | _Test | _Group
"""What is left of a ground condition once the facts that never change are put in."""


class Closure:
    """The least fixed point of the axioms, one stratum at a time, over a state that changes."""

    def __init__(self, problem: RuleProblem, state: Container[Atom], compare: Compare) -> None:
        self._problem, self._state, self._compare = problem, state, compare
        self._strata = strata(problem.domain.axioms)
        self._axioms: dict[str, list[Axiom]] = {}
        for axiom in problem.domain.axioms:
            self._axioms.setdefault(axiom.name, []).append(axiom)
        self._fluents = problem.domain.fluents
        self._fixed = {*problem.init, *[("=", name, name) for name in problem.objects]}
        self._members = cache(lambda kind: dict.fromkeys(problem.members(kind)))
        self._body, self._index = cache(self._body_of), cache(self._index_of)
        self._known: dict[Atom, bool] = {}
        self._cases = 0

    def forget(self) -> None:
        """Call this when the state has changed."""
        self._known, self._cases = {}, 0

    def holds(self, atom: Atom) -> bool:
        """Whether a fact holds, be it derived or not."""
        if atom[0] not in self._strata:
            return atom in self._state
        if atom not in self._known:
            try:
                self._settle(atom)
            except RecursionError:
                source = self._problem.source
                raise InputError(f"{source}: the derived rules have too many strata.") from None
        return self._known[atom]

    def _settle(self, asked: Atom) -> None:
        """Take the stratum's facts for false, and judge each again when one that it read turns."""
        stratum, waiting, true = self._strata[asked[0]], [asked], set[Atom]()
        readers: dict[Atom, list[Atom]] = {asked: []}

        def so_far(atom: Atom) -> bool:
            if self._strata.get(atom[0]) != stratum or atom in self._known:
                return self.holds(atom)
            if atom not in readers:
                waiting.append(atom)
            readers.setdefault(atom, []).append(current)
            return atom in true

        while waiting:
            current = waiting.pop()
            if current not in true and self._is_met(self._body(current), so_far):
                true.add(current)
                waiting += readers[current]
        self._known.update((atom, atom in true) for atom in readers)

    def _is_met(self, residue: _Residue, holds: Callable[[Atom], bool]) -> bool:
        if isinstance(residue, Literal):
            return holds(residue.atom) == residue.holds
        if isinstance(residue, _Group):
            for part in residue.parts:
                if self._is_met(part, holds) == residue.some:
                    return residue.some
            return not residue.some
        return self._compare(*residue) if isinstance(residue, _Test) else residue

    def _body_of(self, atom: Atom) -> _Residue:
        ways = []
        for _, parameters, body in self._axioms[atom[0]]:
            pairs = list(zip(parameters, atom[1:], strict=True))
            if all(value in self._members(kind) for (_, kind), value in pairs):
                ways.append(self._residue(body, {name: value for (name, _), value in pairs}, True))
        return _group(True, ways)

    def _residue(self, condition: Condition, binding: Binding, wanted: bool) -> _Residue:
        if isinstance(condition, Literal):
            atom, holds = bound(condition.atom, binding), condition.holds == wanted
            if atom[0] in self._fluents:
                return Literal(atom, holds)
            return (atom in self._fixed) == holds
        if isinstance(condition, Comparison):
            return _Test(condition.under(binding), wanted)
        if condition.variables:
            return self._quantified(condition, condition.variables, binding, wanted)
        parts = (self._residue(part, binding, sign == wanted) for part, sign in condition.signed)
        return _group(condition.is_choice == wanted, parts)

    def _quantified(
        self, formula: Formula, variables: Variables, binding: Binding, wanted: bool
    ) -> _Residue:
        if not variables:
            return self._residue(formula.parts[0], binding, wanted)
        name, kind = variables[0]
        members = self._members(kind)
        # Only a case that meets the body decides `exists`, and only one that fails it `forall`.
        deciding = self._narrowed(name, formula.parts[0], binding, formula.is_choice)
        values = members if deciding is None else [value for value in deciding if value in members]
        self._cases += len(values)
        if self._cases > MAX_CASES:
            raise InputError(
                f"{self._problem.source}: the derived facts of one state are past the limit of "
                f"{MAX_CASES:,} cases."
            )
        cases = ({**binding, name: value} for value in values)
        parts = (self._quantified(formula, variables[1:], case, wanted) for case in cases)
        return _group(formula.is_choice == wanted, parts)

    def _narrowed(
        self, name: str, condition: Condition, binding: Binding, wanted: bool
    ) -> dict[str, None] | None:
        """The only values of a variable with which the condition can be as `wanted`, if known."""
        if isinstance(condition, Comparison):
            return None
        if isinstance(condition, Literal):
            atom = condition.atom
            if condition.holds != wanted or atom[0] in self._fluents or name not in atom[1:]:
                return None
            values, objects = bound(atom, binding), self._problem.objects
            known = tuple([at for at in range(1, len(atom)) if values[at] in objects])
            index = self._index(atom[0], known, atom.index(name, 1))
            return index.get(tuple([values[at] for at in known]), {})
        some = condition.is_choice == wanted
        if condition.variables and not some:
            return None  # Over a type with no objects it holds whatever its body says.
        found = [
            self._narrowed(name, part, binding, sign == wanted) for part, sign in condition.signed
        ]
        limited = [values for values in found if values is not None]
        if not some:
            return min(limited, key=len, default=None)
        if len(limited) < len(found):
            return None
        return {value: None for values in limited for value in values}

    def _index_of(
        self, predicate: str, known: tuple[int, ...], place: int
    ) -> dict[Atom, dict[str, None]]:
        index: dict[Atom, dict[str, None]] = {}
        for fact in sorted([fact for fact in self._fixed if fact[0] == predicate]):
            index.setdefault(tuple([fact[at] for at in known]), {})[fact[place]] = None
        return index


def _group(some: bool, parts: Iterable[_Residue]) -> _Residue:
    kept: list[_Residue] = []
    for part in parts:
        if part is some:
            return some
        if not isinstance(part, bool):
            kept.append(part)
    if len(kept) > 1:
        return _Group(some, kept)
    return kept[0] if kept else not some
