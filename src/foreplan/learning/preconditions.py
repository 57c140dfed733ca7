"""What an action needs: all that held whenever it worked, and what sets its failures apart."""

from collections.abc import Callable
from math import lgamma, log
from typing import NamedTuple

from foreplan.domain.terms import Atom
from foreplan.learning.change import MIN_CALLS
from foreplan.learning.effects import Outcomes
from foreplan.learning.lifting import Lifted, constants_of, generality
from foreplan.learning.table import WRONG_LINES, Claim, Rows, Table, each, union

_SIGNIFICANT = log(0.05)
_MAX_TIED = 3
_MIN_STATES = 5


class Context(NamedTuple):
    """What the logs as a whole say about any one action."""

    noisy: bool = False
    constants: frozenset[str] = frozenset()
    """Declared, or named by some action's effect."""
    unchanging: frozenset[Atom] = frozenset()
    """True in every state so far. Empty under a closed signature."""
    varied: bool = False
    """Whether the logs show enough for an unchanging fact to count as mere background."""


def usual_conditions(
    table: Table,
    outcomes: Outcomes,
    effects: list[Claim],
    context: Context,
    well_typed: Callable[[Lifted], bool],
) -> list[Claim]:
    """The facts that held whenever the action worked, a few wrong lines aside."""
    worked = outcomes.worked
    held = []
    for atom, rows in table.before.items():
        if rows & worked and not (context.varied and atom in context.unchanging):
            deleted = (atom, False) in effects
            # No later state gives away the wrong absence of a fact that the call deletes.
            doubtful = (table.all if deleted else outcomes.odd) if context.noisy else None
            if table.excusable(worked & ~rows, worked, doubtful) and (deleted or well_typed(atom)):
                held.append(atom)
    general = [atom for atom in held if not constants_of(atom)]

    def wanted(atom: Lifted) -> bool:
        constants = constants_of(atom)
        if atom[0] == "=":
            # An effect on two parameters that never differed could belong to either.
            named = {term for effect, _ in effects for term in effect[1:]}
            return not constants and not named.isdisjoint(atom[1:])
        if not constants or (atom, False) in effects:
            return True
        if atom in context.unchanging:
            return False
        if context.constants.issuperset(constants):
            return True
        return not table.among(atom, general) & worked and _is_setting(table, atom, worked)

    return [(atom, True) for atom in sorted(filter(wanted, held), key=generality)]


def _is_setting(table: Table, atom: Lifted, worked: Rows) -> bool:
    """Whether a fact reads like `status(?order, paid)`: one value, the same in varied calls."""
    places = [term for term in atom[1:] if isinstance(term, int)]
    if _is_argument(table, atom, worked) or worked.bit_count() < _MIN_STATES:
        return False
    rivals = (o for o, rows in table.before.items() if o[0] == atom[0] and rows & worked)
    if any(other != atom and _shape(other) == _shape(atom) for other in rivals):
        return False
    samples = [table.samples[row] for row in each(worked)]
    calls = {tuple(s.arguments[place] for place in places) or s.arguments for s in samples}
    states = {frozenset(sample.before) for sample in samples}
    return len(states) >= _MIN_STATES and (len(calls) > 1 or calls == {()})


def _shape(atom: Lifted) -> list[int | None]:
    return [term if isinstance(term, int) else None for term in atom[1:]]


def _is_argument(table: Table, atom: Lifted, rows: Rows) -> bool:
    """Whether one of its constants was the same parameter's value in all these calls."""
    places = range(len(table.samples[0].arguments))
    return any(not rows & ~table.equal(p, name) for name in constants_of(atom) for p in places)


def failure_conditions(
    table: Table, outcomes: Outcomes, known: list[Claim], context: Context
) -> list[Claim]:
    """Further conditions, for the failures that the known ones allow. The rest is flakiness."""
    worked, left = outcomes.worked, outcomes.failed & applicable(table, known)
    if not left:
        return []
    successes = table.weight(worked)
    broken = {
        claim: table.all & ~table.holds(claim)
        for atom in table.before
        for claim in ((atom, True), (atom, False))
        if left & ~table.holds(claim) and not _is_argument(table, atom, worked)
    }
    broken = {c: rows for c, rows in broken.items() if not _hasty(table, c, rows & left, context)}
    tried = log(max(len(set(broken.values())), 1))
    exceptions = {claim: table.weight(rows & worked) for claim, rows in broken.items()}
    claims = [claim for claim in broken if exceptions[claim] <= WRONG_LINES * successes]

    def remoteness(claim: Claim) -> int:
        return 2 * len(set(constants_of(claim[0])) - context.constants) + (claim[0][0] == "=")

    # Where some failure has no explanation, the others may be chance too, and need statistics.
    # So do silent ones in a log with errors.
    plain = union(broken[c] for c in claims if not exceptions[c] and remoteness(c) < 2)
    believed = not (context.noisy and left & table.succeeded)
    found: list[Claim] = []
    while claims := [claim for claim in claims if broken[claim] & left]:
        rank = {c: (exceptions[c] - table.weight(broken[c] & left), remoteness(c)) for c in claims}
        best = min(claims, key=lambda claim: (rank[claim], generality(claim[0]), claim[1]))
        hit = broken[best] & left
        tied = [c for c in claims if rank[c] == rank[best] and broken[c] & left == hit]
        count = table.weight(hit)
        whole = not left & ~plain if remoteness(best) < 2 else hit == left and count > 1
        simple = believed and whole and not exceptions[best] and len(tied) <= _MAX_TIED
        chance = _log_chance(count, exceptions[best], table.weight(left), successes)
        if not simple and (chance + tried > _SIGNIFICANT or count < 4 * exceptions[best]):
            break
        found += sorted(tied, key=lambda claim: generality(claim[0]))[:_MAX_TIED]
        left &= ~hit
    return found


def _hasty(table: Table, claim: Claim, hit: Rows, context: Context) -> bool:
    """Whether it only names the object that the failures were on, as a few retries all are."""
    atom = claim[0]
    if context.constants.issuperset(constants_of(atom)) or not _is_argument(table, atom, hit):
        return False
    return atom[0] != "=" or table.weight(hit) < MIN_CALLS


def applicable(table: Table, conditions: list[Claim]) -> Rows:
    return table.all & ~union(~table.holds(claim) for claim in conditions)


def _log_chance(hit: int, exceptions: int, failures: int, successes: int) -> float:
    """Of a fact unrelated to the outcome falling on this many failures and so few successes."""

    def ways(n: int, k: int) -> float:
        return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)

    together = ways(failures + successes, hit + exceptions)
    return ways(failures, hit) + ways(successes, exceptions) - together
