"""From one action's history to its rule."""

from fractions import Fraction
from functools import partial
from typing import NamedTuple

from foreplan.domain.rules import Action, Literal, Number, Type
from foreplan.learning.change import since_change
from foreplan.learning.effects import Outcomes, changes, find_effects, judge, missed, unexplained
from foreplan.learning.history import History
from foreplan.learning.lifting import Lifted, constants_of
from foreplan.learning.preconditions import (
    Context,
    applicable,
    failure_conditions,
    usual_conditions,
)
from foreplan.learning.rule import Rule
from foreplan.learning.table import Claim, Rows, Table, each
from foreplan.learning.vocabulary import Vocabulary

Parameters = tuple[tuple[str, Type], ...]

_MAX_TRIES = 1000


class _Fit(NamedTuple):
    effects: list[Claim]
    conditions: list[Claim]
    outcomes: Outcomes


def induce(name: str, history: History, vocabulary: Vocabulary, context: Context) -> Rule:
    parameters = vocabulary.parameters[name]
    typed = partial(_typed, vocabulary, parameters)
    constants = vocabulary.signature.constants if vocabulary.closed else None
    table = Table(history, constants, partial(typed, always=False))

    def fit(rows: Rows) -> _Fit:
        effects = find_effects(table, rows, context.noisy)
        outcomes = judge(table, rows, effects)
        if not outcomes.worked:
            return _Fit([], [], outcomes)
        known = usual_conditions(table, outcomes, effects, context, partial(typed, always=True))
        known += failure_conditions(table, outcomes, known, context)
        # Failures can name an object that a closed signature lacks, as in (not (= ?x b1)).
        if constants is not None:
            known = [c for c in known if all(one in constants for one in constants_of(c[0]))]
        return _Fit(effects, known, outcomes)

    rows, current = table.all, fit(table.all)
    while True:
        outcomes, allowed = current.outcomes, applicable(table, current.conditions)
        # A world that starts to change by itself gives odd calls too, but no new effect.
        later = since_change(table, rows, outcomes.odd)
        if not later or set((newer := fit(later)).effects) == set(current.effects):
            surprises = outcomes.failed & allowed | outcomes.worked & ~allowed
            if not (later := since_change(table, rows, surprises)):
                break
            newer = fit(later)
        rows = later
        # A tool that has stopped working keeps its rule, and loses its reliability.
        if not newer.outcomes.worked or (current.effects and not later & table.changed):
            break
        current = newer
    return _rule(name, parameters, history, table, rows, current)


def _typed(vocabulary: Vocabulary, parameters: Parameters, atom: Lifted, *, always: bool) -> bool:
    """Whether a rule can say this. A constant that begins with "?" would read as a variable."""
    if not vocabulary.closed:
        return len(atom) == 1 or not any(name.startswith("?") for name in constants_of(atom))
    constants = vocabulary.signature.constants
    for term, wanted in zip(atom[1:], vocabulary.predicates.get(str(atom[0]), ()), strict=False):
        if isinstance(term, str):
            if constants[term].isdisjoint(wanted):
                return False
        elif not vocabulary.fits(parameters[term][1], wanted, always=always):
            return False
    return True


def _rule(
    name: str, parameters: Parameters, history: History, table: Table, rows: Rows, fit: _Fit
) -> Rule:
    def literal(claim: Claim) -> Literal:
        atom = tuple([parameters[t][0] if isinstance(t, int) else t for t in claim[0]])
        return Literal(atom, claim[1])

    effects, conditions, outcomes = fit
    tries = rows & applicable(table, conditions)
    reliability = table.weight(tries & outcomes.complete) / max(table.weight(tries), 1)
    adds = [atom for atom, holds in effects if holds]
    frequencies = {}
    for claim in changes(table):
        if claim in effects or table.weight(unexplained(table, claim, effects) & tries) > 1:
            made = table.weight(table.changes(claim) & tries)
            chances = made + table.weight(missed(table, claim, adds) & tries)
            frequencies[literal(claim)] = made / max(chances, 1)
    precondition = tuple(map(literal, conditions))
    held = list(map(table.holds, conditions))
    lacked = dict.fromkeys(
        frozenset(
            [one for one, where in zip(precondition, held, strict=True) if not where >> row & 1]
        )
        for row in each(outcomes.failed & ~applicable(table, conditions))
    )
    return Rule(
        Action(
            name, parameters, precondition, tuple(map(literal, effects)), (_tries(reliability),)
        ),
        observations=history.calls,
        failures=history.failures,
        support=table.weight(outcomes.worked),
        reliability=reliability,
        frequencies=frequencies,
        suspects=tuple(one for one in lacked if not any(other < one for other in lacked)),
        odd=table.weight(outcomes.odd),
        changed=rows != table.all,
    )


def _tries(reliability: float) -> Number:
    if reliability == 1:
        return 1
    return Fraction(round(100 / max(reliability, 1 / _MAX_TRIES)), 100)
