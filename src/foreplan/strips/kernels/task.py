"""The task that the search sees: positive facts only, and states as bit sets with values after."""

from typing import NamedTuple

from foreplan.strips.kernels.arena import WORK, Lists, drop, has, members, put, span
from foreplan.strips.kernels.axioms import Axioms, derive
from foreplan.strips.kernels.machine import Ints, Longs
from foreplan.strips.kernels.numbers import Numbers, compare, update

ALWAYS = 0
"""A fact that holds in every state: the precondition of operators that have no other."""
DONE = 1
"""A fact that only the goal operator adds."""


class Task(NamedTuple):
    """The heuristics take ADL's inner rules (see `strips.ground`) for operators that are free."""

    facts: int
    stored: int
    """How many facts a state has a bit for. Those after them are inner facts."""
    basic: int
    """Stored facts from here on are worked out after each step: first the derived ones."""
    compared: int
    """The first comparison. An operator is listed as adding each one that it may help."""
    words: int
    """Of a state's bits."""
    size: int
    """Of a whole state."""
    effort: int
    """The units of work in making a successor."""
    goal: int
    """The last operator, which needs the goal and adds `DONE`."""
    pre: Lists
    """Each list has at least one stored fact."""
    add: Lists
    delete: Lists
    cost: Longs
    origin: Ints
    """Each operator's number before pruning."""
    steps: int
    """Origins from here on are inner rules."""
    users: Lists
    makers: Lists
    watchers: Lists
    """Each real operator, under just one of its preconditions."""
    init: Longs
    verdicts: Longs
    """Scratch for inner facts: the number of the latest question, and its sign is the answer."""
    trail: Ints
    firing: Ints
    origins: Ints
    numbers: Numbers
    axioms: Axioms


def is_step(task: Task, operator: int) -> bool:
    return task.origin[operator] < task.steps


def applicable(task: Task, state: Longs, operator: int) -> bool:
    return _hold(task, state, span(task.pre, operator))


def _hold(task: Task, state: Longs, places: range) -> bool:
    for at in places:
        fact = task.pre.items[at]
        if not (has(state, fact) if fact < task.stored else _met(task, state, fact)):
            return False
    return True


def _met(task: Task, state: Longs, choice: int) -> bool:
    """Whether some way of an inner fact holds. Depth first, judging no inner fact twice."""
    verdicts, trail, pre, makers = task.verdicts, task.trail, task.pre, task.makers
    verdicts[0] += 1
    question, depth = verdicts[0], 0
    fact, way, done = choice, makers.start[choice], 0
    while True:
        failed = way == makers.start[fact + 1]
        if failed or done == len(span(pre, makers.items[way])):
            if depth == 0:
                return not failed
            verdicts[fact] = -question if failed else question
            depth -= 3
            fact, way, done = trail[depth], trail[depth + 1], trail[depth + 2]
            continue
        need = pre.items[pre.start[makers.items[way]] + done]
        if need >= task.stored and abs(verdicts[need]) != question:
            trail[depth], trail[depth + 1], trail[depth + 2] = fact, way, done
            depth += 3
            fact, way, done = need, makers.start[need], 0
        elif has(state, need) if need < task.stored else verdicts[need] > 0:
            done += 1
        else:
            way, done = way + 1, 0


def conditional_effects(task: Task, operator: int) -> range:
    """Their places in `task.users`."""
    end = task.add.start[operator + 1]
    last = task.add.items[end - 1] if end > task.add.start[operator] else ALWAYS
    if last >= task.stored and is_step(task, operator):
        return span(task.users, last)
    return range(0)


def rule_at(task: Task, operator: int, effects: range, place: int) -> int:
    """One of the operator's conditional effects, or at the place before them the operator."""
    return operator if place < effects.start else task.users.items[place]


def fire(task: Task, state: Longs, operator: int) -> int:
    """List the operator and its conditional effects that fire in `task.firing`, and count them."""
    task.firing[0], size = operator, 1
    for at in conditional_effects(task, operator):
        effect = task.users.items[at]
        if _hold(task, state, range(task.pre.start[effect] + 1, task.pre.start[effect + 1])):
            task.firing[size] = effect
            size += 1
    return size


def apply(task: Task, state: Longs, operator: int) -> bool:
    """False if its updates are undefined or overflow. The state is then spoilt."""
    size = fire(task, state, operator)
    for index in range(size):
        change(task, state, task.firing[index])
    return (task.basic == task.stored and task.size == task.words) or _compute(task, state, size)


def _compute(task: Task, state: Longs, fired: int) -> bool:
    for index in range(fired):
        task.origins[index] = task.origin[task.firing[index]]
    if not update(task.numbers, state, task.origins, fired):
        return False
    if not compare(task.numbers, state, task.origins, fired):
        return False
    if task.basic < task.compared:
        derive(task.axioms, state, task.words, task.basic, task.compared, task.stored)
    return True


def change(task: Task, state: Longs, operator: int) -> None:
    """Make the operator's own effects, without the conditional ones."""
    for at in span(task.delete, operator):
        drop(state, task.delete.items[at])
    put_adds(task, state, operator)


def put_adds(task: Task, state: Longs, operator: int) -> None:
    for at in span(task.add, operator):
        if task.add.items[at] < task.stored:
            put(state, task.add.items[at])


def successors(arena: Longs, task: Task, state: Longs, scratch: Ints, found: Ints) -> int:
    """List the applicable operators in `found`, and return how many there are."""
    size = 0
    for index in range(members(state, task.words, scratch)):
        arena[WORK] += 1 + 2 * len(span(task.watchers, scratch[index]))
        for at in span(task.watchers, scratch[index]):
            if applicable(task, state, task.watchers.items[at]):
                found[size] = task.watchers.items[at]
                size += 1
    return size
