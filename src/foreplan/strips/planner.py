"""Runs the kernels on a ground task, within limits of time, work and memory."""

import mmap
import threading
from array import array
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.notices import notify
from foreplan.domain.rules import Number
from foreplan.strips.ground import Column, GroundTask
from foreplan.strips.kernels import arena as cells
from foreplan.strips.kernels import job as jobs
from foreplan.strips.native import MACHINE_CODE, Kernel
from foreplan.strips.symmetry import orbits_of

MEMORY = 2 << 30
UNLIMITED = 1 << 61
SHORT_PROOF = 20_000_000
"""Units of work for the attempt to prove a plan the cheapest: some tens of milliseconds.

If it fails, a quarter as much again goes to a search for any cheaper plan.
"""

_CGROUP = "/sys/fs/cgroup"
_POLL_SECONDS = 0.05
_SMALL = 20_000
_INSTANT = 1_000_000

Arguments = tuple[memoryview, ...]


@dataclass(frozen=True)
class Outcome:
    plan: list[int] | None
    """Operators, if a plan was found."""
    proved: bool
    """That the plan is the cheapest; with no plan, that there is none."""
    out_of_memory: bool
    expanded: int
    reached: Sequence[int]
    """For each literal, whether it is within reach when nothing is ever undone."""
    overflowed: bool = False
    """Whether a state was left out because a number in it was too large."""


def find_plan(
    task: GroundTask,
    *,
    start: Sequence[int] | None = None,
    values: Mapping[int, Number | None] | None = None,
    goal: Sequence[int] | None = None,
    work: int = UNLIMITED,
    proof_work: int = SHORT_PROOF,
    count_steps: bool = False,
    memory: int = MEMORY,
    deadline: Deadline = NEVER,
    interpreted: bool = False,
) -> Outcome:
    """Search from the task's start to its goal, or between other lists of literals.

    A `start` lists its derived facts too, and `values` has its numeric quantities.

    Until there is machine code, the same source is interpreted. If the code arrives first, the
    search starts again on it.
    """
    costs = array("q", [1]) * len(task) if count_steps else task.whole_costs
    facts, rules = len(task.facts) + len(task.ways), len(task.pre.start) - 1
    orbits = orbits_of(task) if start is None and goal is None else None
    start = task.init if start is None else start
    table, numbers = array("q", jobs.NO_TABLE), list[int]()
    if task.numbers or task.axioms or orbits:
        from foreplan.strips.packing import table_of, value_cells

        table = table_of(task, orbits)
        if task.numbers:
            goal = [*task.goal, *task.numbers.implied] if goal is None else goal
            values = task.numbers.start if values is None else values
            start = [*start, *task.numbers.holding(values)]
            if (fitting := value_cells(values)) is None:
                return Outcome(None, False, False, 0, (), overflowed=True)
            numbers = fitting
    arrays = [
        memoryview(table),
        memoryview(costs + array("q", [0]) * (rules - len(task) + 1)),
        *_ending_with(task.pre, task.goal if goal is None else goal),
        *_ending_with(task.effect, start),
    ]
    entries = sum(map(len, arrays))

    def attempt(work: int, run: Callable[[Arguments], int]) -> tuple[Outcome, memoryview]:
        arena = _new_arena(facts + len(numbers), entries, memory)
        arena[cells.WORK_LIMIT] = work
        job = memoryview(array("q", [0] * jobs.JOB + numbers))
        job[jobs.LITERALS], job[jobs.OPERATORS] = 2 * facts, rules
        job[jobs.NAMED], job[jobs.STEPS] = 2 * len(task.facts), len(task)
        job[jobs.PROOF_WORK] = proof_work
        job[jobs.BY_METRIC] = not (count_steps or task.costs_are_metric)
        reached = array("i", bytes(8 * facts))
        proved = run((arena, job, *arrays, memoryview(reached))) in (
            jobs.UNSOLVABLE,
            jobs.CHEAPEST,
        )
        at = job[jobs.PLAN]
        plan = arena[at + 1 : at + 1 + arena[at]].tolist() if at else None
        full, overflowed = bool(arena[cells.FULL]), bool(arena[cells.OVERFLOW])
        return Outcome(plan, proved, full, arena[cells.EXPANDED], reached, overflowed), arena

    if interpreted:
        return attempt(work, lambda arguments: _interpreted(*arguments))[0]
    if (kernel := MACHINE_CODE.kernel()) is None:
        outcome, arena = attempt(work, partial(_supervise, _interpreted, deadline, _compiled))
        if not arena[cells.STOP] or not deadline.remaining():
            return outcome
        kernel = MACHINE_CODE.kernel() or _interpreted
    elif entries < _SMALL:
        # Most small tasks are done sooner than a thread could start on a busy machine.
        outcome, arena = attempt(min(work, _INSTANT), lambda arguments: kernel(*arguments))
        if arena[cells.WORK] <= _INSTANT:
            return outcome
    return attempt(work, partial(_supervise, kernel, deadline, None))[0]


def _interpreted(*arguments: memoryview) -> int:
    # A run that has machine code never loads the kernels' source.
    from foreplan.strips.kernels.entry import search

    return search(*arguments)


def _ending_with(column: Column, literals: Sequence[int]) -> tuple[memoryview, memoryview]:
    # One spare item, because ctypes cannot point at an empty buffer.
    items = column.items + array("i", [*literals, 0])
    return memoryview(column.start + array("i", [len(items) - 1])), memoryview(items)


def _new_arena(facts: int, entries: int, memory: int) -> memoryview:
    """Address space only: the system supplies a page when it is first touched."""
    # A bound on all that the kernels take without asking, which tests hold them to.
    fixed = 8 * (4096 + 64 * facts + 12 * entries)
    memory = min(memory, _container_memory() // 2)
    while True:
        try:
            block = mmap.mmap(-1, 2 * fixed + memory // 8 * 8, access=mmap.ACCESS_COPY)
            break
        except OSError:
            if memory == 0:
                raise MemoryError from None
            memory //= 2
    arena = memoryview(block).cast("q")
    arena[cells.USED], arena[cells.CAPACITY] = cells.HEADER, (fixed + memory) // 8
    return arena


@cache
def _container_memory() -> int:
    """Past a container's limit the system ends the process, where elsewhere it would refuse."""
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError), open(f"{_CGROUP}/{name}", "rb") as file:
            return int(file.read())
    return UNLIMITED


def _compiled(waited: float) -> bool:
    if waited > 0.5 and not MACHINE_CODE.failed:
        notify("Compiling the search for this machine. This happens once.")
    return MACHINE_CODE.kernel() is not None


def _supervise(
    kernel: Kernel,
    deadline: Deadline,
    give_way: Callable[[float], bool] | None,
    arguments: Arguments,
) -> int:
    """Run the kernel in a thread, so that this one is free to see Ctrl-C and the clock."""
    arena = arguments[0]
    ending: list[int | BaseException] = []

    def run() -> None:
        try:
            ending.append(kernel(*arguments))
        except BaseException as error:
            ending.append(error)

    thread = threading.Thread(target=run, name="foreplan-search", daemon=True)
    try:
        thread.start()
        waited = 0.0
        while not ending and deadline.remaining() and not (give_way and give_way(waited)):
            thread.join(min(_POLL_SECONDS, deadline.remaining()))
            waited += _POLL_SECONDS
    finally:
        if not ending:
            arena[cells.STOP] = 1
    # Interpreted set-up of a large task can be slow to notice; it is left to wind down alone.
    thread.join(0.5)
    if ending and isinstance(ending[0], BaseException):
        raise ending[0]
    return ending[0] if ending and isinstance(ending[0], int) else jobs.HALTED
