"""What an action changes: each change that happens more often than not when it could."""

from typing import NamedTuple

from foreplan.learning.lifting import Lifted, constants_of, generality
from foreplan.learning.table import WRONG_TWICE, Claim, Rows, Table, union


class Outcomes(NamedTuple):
    """The calls, judged against an action's effects."""

    worked: Rows
    """The calls that show where the action applies."""
    failed: Rows
    """With an error, or silently."""
    complete: Rows
    """Every effect holds afterwards."""
    odd: Rows
    """Successes that changed something else, or only a part."""


def find_effects(table: Table, rows: Rows, noisy: bool) -> list[Claim]:
    # A call that changed nothing may have failed silently, so it has no vote.
    active = rows & table.succeeded & table.changed
    effects = _usual(table, rows, active, noisy)
    if active and not effects:
        # With several outcomes and no majority, the commonest one is the effect.
        commonest = max(changes(table), key=lambda c: table.weight(table.changes(c) & active))
        if table.weight(active := table.changes(commonest) & active) > 1:
            effects = _usual(table, rows, active, noisy)
    return effects


def changes(table: Table) -> list[Claim]:
    """Every change seen, the most general first."""
    claims = [(atom, True) for atom in table.gained] + [(atom, False) for atom in table.lost]
    return sorted(claims, key=lambda claim: generality(claim[0]))


def missed(table: Table, claim: Claim, adds: list[Lifted]) -> Rows:
    """Where the effect does not hold afterwards. An add of the same fact wins over a delete."""
    atom, holds = claim
    return table.all & ~table.after(atom) if holds else table.after(atom) & ~table.among(atom, adds)


def unexplained(table: Table, claim: Claim, effects: list[Claim]) -> Rows:
    """Where the change happened, and is not one of these effects under another name."""
    alike = [atom for atom, holds in effects if holds == claim[1]]
    return table.changes(claim) & ~table.among(claim[0], alike)


def judge(table: Table, rows: Rows, effects: list[Claim]) -> Outcomes:
    adds = [atom for atom, holds in effects if holds]
    lacking = union(missed(table, claim, adds) for claim in effects)
    happened = union(map(table.changes, effects))
    other = union(unexplained(table, claim, effects) for claim in changes(table))
    succeeded = rows & table.succeeded
    silent = succeeded & lacking & ~happened
    # A call that reports an error after doing its work, as on a time-out, was not refused.
    complete = rows & (succeeded | happened) & ~lacking
    return Outcomes(
        # Once a tool has failed silently, a call with nothing left to do proves nothing.
        worked=succeeded & happened if silent else succeeded,
        failed=rows & ~succeeded & ~complete | silent,
        complete=complete,
        odd=succeeded & (table.stray | other | lacking & happened),
    )


def _usual(table: Table, rows: Rows, active: Rows, noisy: bool) -> list[Claim]:
    seen = changes(table)
    effects: list[Claim] = []
    for holds in (True, False):
        adds = [atom for atom, _ in effects]
        merit: dict[Claim, tuple[float, int, int]] = {}
        for claim in seen:
            if claim[1] == holds and (made := table.changes(claim) & active):
                lacking = missed(table, claim, adds) & rows & table.succeeded
                against = lacking & active
                votes, objections = table.weight(made), table.weight(against)
                # Later rows are higher bits, so a tie goes to the newer evidence.
                if (votes, made) > (objections, against) and _real(table, claim, active, noisy):
                    merit[claim] = (objections / votes, -votes, table.weight(lacking))
        # Repeated arguments give one change several names. The best supported one stays.
        kept = sorted(merit, key=merit.__getitem__)
        for claim in kept[::-1]:
            others = [other for other in kept if other != claim]
            if not unexplained(table, claim, others) & active:
                kept = others
        effects += kept
    return effects


def _real(table: Table, claim: Claim, active: Rows, noisy: bool) -> bool:
    """Whether a change is more than a wrong fact in a few states."""
    atom, holds = claim
    made = table.changes(claim) & active
    # A missing delete makes false plans, and a needless one seldom costs a plan.
    on_arguments = len(atom) > 1 and not constants_of(atom)
    if not holds and on_arguments and table.weight(made) >= WRONG_TWICE * table.weight(active):
        return True
    return not table.excusable(made, active, table.all if noisy else None)
