"""The plan checker. It replays the rules as written, and shares nothing with the search."""

from collections.abc import Iterable
from dataclasses import dataclass

from foreplan.core.errors import InputError
from foreplan.strips.rules import Atom, Literal, Number, RuleProblem, bound, plain_number, written


@dataclass(frozen=True)
class Verdict:
    """What replaying a plan showed. It is true if the plan is valid."""

    valid: bool
    reason: str
    cost: float | None = None
    step: int | None = None
    """The first step that fails, from 1. None if all apply."""
    missing: tuple[str, ...] = ()
    """What that step, or else the goal, lacks."""

    def __bool__(self) -> bool:
        return self.valid


def check(problem: RuleProblem, plan: Iterable[Atom]) -> Verdict:
    """Replay steps that name known actions and objects."""
    state = set(problem.init)
    cost: Number = 0
    count = 0
    for count, step in enumerate(plan, 1):
        action = problem.domain.actions[step[0]]
        if not action.has_rules:
            reason = f"step {count}, {written(step)}, cannot be checked: it has no declared rules"
            return Verdict(False, reason, step=count)
        binding = action.binding(step[1:])
        needs = [Literal(bound(atom, binding), holds) for atom, holds in action.precondition]
        if missing := _unmet(needs, state):
            reason = f"step {count}, {written(step)}, fails: it lacks {', '.join(missing)}"
            return Verdict(False, reason, step=count, missing=missing)
        state -= {bound(atom, binding) for atom, holds in action.effect if not holds}
        state |= {bound(atom, binding) for atom, holds in action.effect if holds}
        cost += step_cost(problem, step)
    if missing := _unmet(problem.goal, state):
        reason = f"every step applies, but the goal lacks {', '.join(missing)}"
        return Verdict(False, reason, missing=missing)
    total = plain_number(cost)
    return Verdict(True, f"{count} step{'s' * (count != 1)} to the goal, at cost {total}", total)


def step_cost(problem: RuleProblem, step: Atom) -> Number:
    if not problem.uses_costs:
        return 1
    action = problem.domain.actions[step[0]]
    total: Number = 0
    for term in action.cost:
        if isinstance(term, tuple):
            function = bound(term, action.binding(step[1:]))
            if function not in problem.values:
                raise InputError(
                    f"{problem.source}: :init gives no value for {written(function)}, "
                    f"the cost of {written(step)}."
                )
            term = problem.values[function]
        total += term
    return total


def _unmet(literals: Iterable[Literal], state: set[Atom]) -> tuple[str, ...]:
    def true(atom: Atom) -> bool:
        return atom[1] == atom[2] if atom[0] == "=" and len(atom) == 3 else atom in state

    return tuple(str(literal) for literal in literals if true(literal.atom) != literal.holds)
