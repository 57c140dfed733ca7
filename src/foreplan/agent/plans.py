"""A plan's steps, replayed on their rules: what each changes, and which change is needed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from foreplan.domain.rules import Action, Literal
from foreplan.domain.state import State
from foreplan.domain.syntax import as_call, as_condition
from foreplan.domain.terms import UNSPECIFIED, Atom, Binding, bound
from foreplan.knowledge.hypothesis import Hypothesis


class Move(NamedTuple):
    """One step of a plan. A planner gives the first fields, and the gate's review adds the rest."""

    rule: Hypothesis
    values: Atom
    """One for each parameter of the rule."""
    is_probe: bool = False
    """Whether it is made only to see what it does, and so leads to no goal."""
    filled: Sequence[str] = ()
    """The parameters that got their field's value or their default."""
    changes: Sequence[Literal] = ()
    served: Sequence[Literal] = ()
    """The changes that a later step or the goal needs."""
    is_speculative: bool = False
    """Whether all that it serves is a precondition that is only suspected."""
    lacks: Sequence[Literal] = ()
    """The facts that every logged success of its tool had, and that it does without."""
    losses: Sequence[Atom] = ()
    """The facts that it takes away for good, and that the goal gives no reason to."""
    borrowed: Sequence[Atom] = ()
    """The facts that it takes away, and that the plan must put back."""
    horizon: int = 0
    """How many steps follow until all that it takes away, and the plan puts back, is back."""
    roles: Mapping[str, str] = {}
    """For each of its objects that a variable of the goal stands for, that variable."""

    @property
    def action(self) -> Action:
        return self.rule.action

    @property
    def call(self) -> Atom:
        """As the tool sees it."""
        return (self.action.name, *self.values[: self.action.arity])

    @property
    def binding(self) -> dict[str, str]:
        return self.action.binding(self.values)

    @property
    def needs(self) -> list[Literal]:
        binding = self.binding
        return [need.under(binding) for need in self.action.precondition]

    @property
    def predicted(self) -> list[Literal]:
        """The changes that can be looked for. An argument that is left out has no name."""
        return [change for change in self.changes if UNSPECIFIED not in change.atom]

    @property
    def risks(self) -> list[Literal]:
        """What the tool has been seen to do besides."""
        return [risk.under(self.binding) for risk in self.rule.risks]

    @property
    def possible_effects(self) -> list[Literal]:
        """In any state: those of its rule, and its risks."""
        binding = self.binding
        return [effect.under(binding) for effect in (*self.action.effect, *self.rule.risks)]

    @property
    def is_drastic(self) -> bool:
        """Whether it takes a fact away, or would do more if it were made again."""
        return not self.action.idempotent or any(not holds for _, holds in self.changes)

    def named(self, objects: Binding) -> "Move":
        """With the new objects that results have named."""
        if objects.keys().isdisjoint(self.values):
            return self
        return self._replace(
            values=bound(("", *self.values), objects)[1:],
            changes=[change.under(objects) for change in self.changes],
            served=[change.under(objects) for change in self.served],
            lacks=[need.under(objects) for need in self.lacks],
            roles={objects.get(name, name): variable for name, variable in self.roles.items()},
        )


class Rejection(Exception):
    """The gate will not let a step be taken. The message says why."""

    def __init__(self, move: Move, reason: str) -> None:
        super().__init__(f"{as_call(move.call)} {reason}")
        self.move = move


class Replay(NamedTuple):
    states: list[State]
    """Before each step, then after the last."""
    changes: list[list[Literal]]
    needs: list[list[Literal]]


def replay(plan: Sequence[Move], state: State) -> Replay:
    """Raises `Rejection` for a step whose preconditions are not known to hold."""
    found = Replay([state], [], [])
    for move in plan:
        needs = move.needs
        for need in needs:
            if not state.holds(need):
                raise Rejection(move, f"needs {as_condition(need)}, which is not known to hold")
        changes = state.changes_by(move.action, move.values)
        state = state.apply(changes)
        found.states.append(state)
        found.changes.append(changes)
        found.needs.append(needs)
    return found


def causal_links(
    plan: Sequence[Move], replayed: Replay, wanted: Iterable[Literal]
) -> list[tuple[list[Literal], bool]]:
    """For each step, the changes that are needed later, and whether only suspicion needs them."""
    is_sure = dict.fromkeys(wanted, True)
    links = []
    for at in reversed(range(len(plan))):
        served = [change for change in replayed.changes[at] if change in is_sure]
        step_is_sure = True in [is_sure.pop(change) for change in served]
        links.append((served, not step_is_sure))
        assumed = [need.under(plan[at].binding) for need in plan[at].rule.assumed]
        for need in replayed.needs[at]:
            is_sure[need] = is_sure.get(need, False) or (step_is_sure and need not in assumed)
    return links[::-1]
