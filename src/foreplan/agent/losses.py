"""Promise 3: what a plan takes away, and whether the goal gives a reason for it."""

from collections.abc import Container, Iterable, Sequence

from foreplan.agent.entry import Entry
from foreplan.agent.plans import Move, Replay
from foreplan.domain.goal import Goal
from foreplan.domain.rules import Literal
from foreplan.domain.state import State
from foreplan.domain.terms import NEW_OBJECTS, Atom, Binding, bound, unify


class Baseline:
    """What one run found in the world, as opposed to what it has put there."""

    def __init__(self, start: State) -> None:
        self.start = start
        self.made: set[str] = set()
        """The objects that its calls have made."""
        self.returned: set[str] = set()
        """The objects that their results have named."""
        self._added: set[Atom] = set()
        self._removed: set[Atom] = set()
        self._borrowed: set[Atom] = set()

    def note(self, entry: Entry) -> None:
        """Take in a call of the run."""
        self.made.update(entry.made)
        for change in entry.observed:
            fact, holds = change
            # A fact that merely appeared during the call may be somebody else's work.
            is_its_work = change in entry.predicted or not self.made.isdisjoint(fact[1:])
            if holds and is_its_work and fact not in self._removed:
                self._added.add(fact)
            elif not holds and fact not in self._added:
                self._removed.add(fact)
            self._borrowed.discard(fact)
        self._borrowed.update(entry.borrowed)

    def protects(self, fact: Atom, state: State) -> bool:
        """Whether the fact holds, and not thanks to this run."""
        return fact in self._borrowed or (fact in state.facts and fact not in self._added)

    @property
    def borrowed(self) -> list[Literal]:
        """The facts that a call of the run was to take away, and none has put back."""
        return list(map(Literal, sorted(self._borrowed)))

    def to_restore(self, state: State) -> list[Literal]:
        """The borrowed facts that are gone, and that the run owes the world."""
        return [literal for literal in self.borrowed if not state.holds(literal)]

    def is_single_value(self, fact: Atom) -> bool:
        """Whether no other fact at the start differed from it in its last term alone."""
        return len(self.start.values(fact[:-1])) <= 1

    def objects_of(self, goal: Goal, binding: Binding | None = None) -> set[str]:
        """Those that the goal names, the run made, or goal facts from the start pick out.

        With no `binding` of the goal's variables, all that any binding could give.
        """
        picked: list[Atom] = []
        for atom in (atom for atom, holds in goal.achieve if holds):
            if binding is None:
                picked += self.start.instances(atom)
            elif (fact := bound(atom, binding)) in self.start.facts:
                picked.append(fact)
        return {*goal.objects, *self.made, *NEW_OBJECTS, *[t for fact in picked for t in fact[1:]]}


def is_expected(
    fact: Atom,
    move: Move,
    useful: bool,
    denied: Iterable[Atom],
    objects: Container[str],
    baseline: Baseline,
) -> bool:
    """Whether a step may take the fact away unasked.

    Args:
        useful: Whether the step adds something that the plan needs.
        denied: The goal's facts with `not`.
        objects: The goal's.
    """
    if move.action.irreversible is False or any(unify(atom, fact) is not None for atom in denied):
        return True
    foreign = [name not in objects for name in fact[1:]]
    added = (bound(atom, move.binding) for atom, holds in move.action.effect if holds)
    if foreign and not any(foreign[:-1]) and any(new[:-1] == fact[:-1] for new in added):
        # One file among many is not a value that another takes the place of.
        return not foreign[-1] or baseline.is_single_value(fact)
    return useful and not any(foreign) and Literal(fact) in move.needs


def removals(
    plan: Sequence[Move], replayed: Replay, baseline: Baseline
) -> list[list[tuple[Atom, int | None]]]:
    """For each step, the protected facts that it takes away, with the step that puts each back."""
    start, found = replayed.states[0], []
    restorers: dict[Atom, int] = {}
    for at in reversed(range(len(plan))):
        changes = replayed.changes[at]
        taken = [(fact, restorers.get(fact)) for fact, holds in changes if not holds]
        # The plan does not reckon with a side effect, so nothing puts that fact back.
        before = replayed.states[at].facts
        taken += [(fact, None) for fact, holds in plan[at].risks if not holds and fact in before]
        found.append([pair for pair in taken if baseline.protects(pair[0], start)])
        restorers.update((fact, at) for fact, holds in changes if holds)
    return found[::-1]
