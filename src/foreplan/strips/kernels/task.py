"""The task that the search sees: positive facts only, and states as bit sets."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import Lists, drop, has, put, span
from foreplan.strips.kernels.machine import Ints, Longs, bit, lowest_bit

ALWAYS = 0
"""A fact that holds in every state: the precondition of operators that have no other."""
DONE = 1
"""A fact that only the goal operator adds."""


class Task(NamedTuple):
    facts: int
    words: int
    goal: int
    """The last operator, which needs the goal and adds `DONE`. All before it are real."""
    pre: Lists
    add: Lists
    delete: Lists
    """An operator's effects are read only by `apply` and by the heuristics' set-up, so
    conditional effects can join them as further lists."""
    cost: Longs
    origin: Ints
    """Each operator's number before pruning."""
    users: Lists
    makers: Lists
    watchers: Lists
    """Each real operator, under just one of its preconditions."""
    init: Longs


def applicable(task: Task, state: Longs, operator: int) -> bool:
    for at in span(task.pre, operator):  # noqa: SIM110
        if not has(state, task.pre.items[at]):
            return False
    return True


def apply(task: Task, state: Longs, operator: int) -> None:
    for at in span(task.delete, operator):
        drop(state, task.delete.items[at])
    for at in span(task.add, operator):
        put(state, task.add.items[at])


def members(bits: Longs, words: int, found: Ints) -> int:
    """List a bit set in `found`, and return its size."""
    size = 0
    for at in range(words):
        word = bits[at]
        while word != 0:
            index = lowest_bit(word)
            word ^= bit(index)
            found[size] = 64 * at + index
            size += 1
    return size


def successors(task: Task, state: Longs, scratch: Ints, found: Ints) -> int:
    """List the applicable operators in `found`, and return how many there are."""
    size = 0
    for index in range(members(state, task.words, scratch)):
        for at in span(task.watchers, scratch[index]):
            if applicable(task, state, task.watchers.items[at]):
                found[size] = task.watchers.items[at]
                size += 1
    return size
