"""Derived facts in a state: the least fixed point of their rules, one stratum after another."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import Lists, drop, ints, inverted, members, put, span
from foreplan.strips.kernels.machine import Ints, Longs
from foreplan.strips.kernels.table import STRATA, cells, records


class Axioms(NamedTuple):
    """The rules that add derived facts, and those for the choices in their conditions."""

    table: Longs
    fact_of: Ints
    facts: int
    rules: int
    heads: Ints
    needs: Lists
    users: Lists
    lacking: Ints
    holds: Ints
    waiting: Ints


def new_axioms(
    arena: Longs, table: Longs, fact_of: Ints, pre: Lists, makers: Lists, stored: int, facts: int
) -> Axioms:
    if records(table, STRATA) == 0:
        facts = 0
    most = makers.start[facts]
    holds, waiting, size = ints(arena, facts), ints(arena, facts), 0
    for stratum in range(records(table, STRATA)):
        for at in cells(table, STRATA, stratum, 1):
            if fact_of[table[at]] != 0:
                waiting[size] = fact_of[table[at]]
                size += 1
    heads, sources, rules, entries = ints(arena, most), ints(arena, most), 0, 0
    while size > 0:
        size -= 1
        head = waiting[size]
        for at in span(makers, head):
            heads[rules], sources[rules] = head, makers.items[at]
            rules += 1
            for place in span(pre, makers.items[at]):
                entries += 1
                if pre.items[place] >= stored and holds[pre.items[place]] == 0:
                    holds[pre.items[place]], waiting[size] = 1, pre.items[place]
                    size += 1
    needs = Lists(ints(arena, rules + 1), ints(arena, entries))
    for rule in range(rules):
        needs.start[rule + 1] = needs.start[rule]
        for place in span(pre, sources[rule]):
            needs.items[needs.start[rule + 1]] = pre.items[place]
            needs.start[rule + 1] += 1
    users = inverted(arena, needs, rules, facts)
    return Axioms(table, fact_of, facts, rules, heads, needs, users, sources, holds, waiting)


def derive(axioms: Axioms, state: Longs, words: int, first: int, end: int, stored: int) -> None:
    """Set the bits from `first` to `end`: those of derived facts, and of their absences."""
    table, holds, waiting, lacking = axioms.table, axioms.holds, axioms.waiting, axioms.lacking
    for fact in range(first, end):
        drop(state, fact)
    for fact in range(first, axioms.facts):
        holds[fact] = 0
    for rule in range(axioms.rules):
        lacking[rule] = len(span(axioms.needs, rule))
    size = members(state, words, waiting)
    for stratum in range(records(table, STRATA)):
        while size > 0:
            size -= 1
            for at in span(axioms.users, waiting[size]):
                rule = axioms.users.items[at]
                lacking[rule] -= 1
                if lacking[rule] == 0 and holds[axioms.heads[rule]] == 0:
                    head = axioms.heads[rule]
                    holds[head], waiting[size] = 1, head
                    size += 1
                    if head < stored:
                        put(state, head)
        for at in cells(table, STRATA, stratum, 1):
            absence = axioms.fact_of[table[at] + 1]
            if absence != 0 and holds[axioms.fact_of[table[at]]] == 0:
                put(state, absence)
                waiting[size] = absence
                size += 1
