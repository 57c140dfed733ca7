"""Facts that every plan must make true, and a count of those still to come.

Landmarks come from label propagation (Zhu and Givan, 2003) and are counted as in LAMA (Richter
and Westphal, 2010). A goal that holds too early, because something still to come must undo it,
counts again.
"""

from typing import NamedTuple

from foreplan.strips.kernels.arena import (
    STOP,
    WORK,
    Lists,
    copy,
    drop,
    has,
    ints,
    longs,
    members,
    put,
    span,
)
from foreplan.strips.kernels.machine import Ints, Longs, bit, lowest_bit
from foreplan.strips.kernels.pairs import (
    Matrix,
    analysis_limit,
    effort_due,
    new_matrix,
    possible_after,
    row,
)
from foreplan.strips.kernels.task import DONE, Task


class Landmarks(NamedTuple):
    facts: Longs
    goals: Longs
    needs: Lists
    """For each landmark, the preconditions that all of its makers share."""
    undoes: Matrix
    """For each landmark, the goals that cannot hold just after it is made."""
    watched: Longs
    """All the facts that the count depends on."""
    required: Longs
    waiting: Ints


def find_landmarks(arena: Longs, task: Task, pairs: Matrix) -> Landmarks:
    goals, facts = longs(arena, task.words), longs(arena, task.words)
    for at in span(task.pre, task.goal):
        if task.pre.items[at] < task.stored:
            put(goals, task.pre.items[at])
    copy(facts, goals, task.words)
    labels = new_matrix(arena, task)
    if labels.stride != 0 and _propagate(arena, task, labels):
        copy(facts, row(labels, DONE), task.words)
        facts[0] &= ~bit(DONE)

    entries = 0
    for fact in range(task.stored):
        longest = 0
        for at in span(task.makers, fact) if has(facts, fact) else range(0):
            longest = max(longest, len(span(task.pre, task.makers.items[at])))
        entries += longest
    if arena[STOP] != 0 or entries > 4 * task.pre.start[task.goal + 1]:
        entries = 0
    needs = Lists(ints(arena, task.facts + 1), ints(arena, entries))
    undoes = new_matrix(arena, task)
    after, shared = longs(arena, task.words), ints(arena, task.facts)
    basic_goals = longs(arena, task.words)
    copy(basic_goals, goals, task.words)
    for fact in range(task.basic, task.stored):
        drop(basic_goals, fact)
    effort, limit = 0, analysis_limit(task)
    for fact in range(task.stored):
        needs.start[fact + 1] = needs.start[fact]
        if entries == 0 or not has(facts, fact) or effort > limit or arena[STOP] != 0:
            continue
        undone = row(undoes, fact)
        if undoes.stride != 0:
            copy(undone, basic_goals, task.words)
        makers = 0
        for at in span(task.makers, fact):
            maker = task.makers.items[at]
            effort += (task.words + 2) * len(span(task.pre, maker)) + len(span(task.add, maker))
            if possible_after(task, pairs, maker, after):
                makers += 1
                for word in range(task.words):
                    undone[word] &= ~after[word]
                for place in span(task.pre, maker):
                    shared[task.pre.items[place]] += 1
        for at in span(task.makers, fact):
            for place in span(task.pre, task.makers.items[at]):
                need = task.pre.items[place]
                if makers > 0 and shared[need] == makers and need < task.stored:
                    needs.items[needs.start[fact + 1]] = need
                    needs.start[fact + 1] += 1
                shared[need] = 0
    watched = longs(arena, task.words)
    for at in range(task.words):
        watched[at] = facts[at] | goals[at]
    for place in range(needs.start[task.stored]):
        put(watched, needs.items[place])
    return Landmarks(
        facts, goals, needs, undoes, watched, longs(arena, task.words), ints(arena, task.facts)
    )


def _propagate(arena: Longs, task: Task, labels: Matrix) -> bool:
    """Label each fact with those that must hold before it can. False if that is too costly."""
    labelled, through = longs(arena, (task.facts + 63) >> 6), longs(arena, task.words)
    changed_in = ints(arena, task.facts)
    copy(labelled, task.init, task.words)
    for fact in range(task.stored):
        put(row(labels, fact), fact)
    effort, sweep, last_change, limit = 0, 0, 0, analysis_limit(task)
    while last_change == sweep:
        sweep += 1
        # Operators are in the order of their reach, so preconditions already have labels.
        for operator in range(task.goal + 1):
            due = effort_due(task, task.pre, operator, changed_in, sweep)
            effort += 4 + due
            if due == 0:
                continue
            if effort > limit or arena[STOP] != 0:
                return False
            for at in range(task.words):
                through[at] = 0
            for place in span(task.pre, operator):
                label = row(labels, task.pre.items[place])
                for at in range(task.words):
                    through[at] |= label[at]
            for place in span(task.add, operator):
                made = task.add.items[place]
                label = row(labels, made)
                if not has(labelled, made):
                    put(labelled, made)
                    copy(label, through, task.words)
                else:
                    if made < task.stored:
                        drop(label, made)
                    lost = 0
                    for at in range(task.words):
                        lost |= label[at] & ~through[at]
                        label[at] &= through[at]
                    if lost != 0:
                        changed_in[made] = last_change = sweep
                if made < task.stored:
                    put(label, made)
    return True


def still_required(arena: Longs, task: Task, marks: Landmarks, state: Longs, past: Longs) -> int:
    """How many facts must yet be made true, given those that have held on the way here."""
    required, waiting = marks.required, marks.waiting
    for at in range(task.words):
        required[at] = (marks.facts[at] & ~past[at]) | (marks.goals[at] & ~state[at])
    size = members(required, task.words, waiting)
    done, early = 0, 0
    while done < size:
        fact = waiting[done]
        done += 1
        for place in span(marks.needs, fact):
            need = marks.needs.items[place]
            if not has(state, need) and not has(required, need):
                put(required, need)
                waiting[size] = need
                size += 1
        undone = row(marks.undoes, fact)
        for at in range(task.words if marks.undoes.stride != 0 else 0):
            word = undone[at] & ~required[at]
            required[at] |= word
            while word != 0:
                waiting[size] = 64 * at + lowest_bit(word)
                word ^= bit(waiting[size])
                size += 1
                early += 1
    arena[WORK] += size * (1 + marks.undoes.stride // 4)
    return size + early
