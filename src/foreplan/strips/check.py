"""The plan checker. It replays the rules as written, and shares nothing with the search."""

from collections.abc import Iterable
from dataclasses import dataclass

from foreplan.core.errors import InputError
from foreplan.core.words import listed
from foreplan.domain.rules import Formula, Literal, Number, RuleProblem, plain_number, written
from foreplan.domain.terms import Atom, bound
from foreplan.strips.truth import Binding, Truth

_SHOWN = 20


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

    def true(literal: Literal) -> bool:
        atom, holds = literal
        return (atom[1] == atom[2] if atom[0] == "=" and len(atom) == 3 else atom in state) == holds

    def unmet(
        literals: Iterable[Literal], formulas: Iterable[Formula], binding: Binding
    ) -> tuple[str, ...]:
        truth.cases = 0
        needs = [literal.under(binding) for literal in literals]
        failed = [*[need for need in needs if not true(need)], *truth.unmet(formulas, binding)]
        return tuple(dict.fromkeys(map(str, failed)))

    truth = Truth(problem, true)
    cost: Number = 0
    count = 0
    for count, step in enumerate(plan, 1):
        action = problem.domain.actions[step[0]]
        if not action.has_rules:
            reason = f"step {count}, {written(step)}, cannot be checked: it has no declared rules"
            return Verdict(False, reason, step=count)
        binding = action.binding(step[1:])
        if missing := unmet(action.precondition, action.formulas, binding):
            reason = f"step {count}, {written(step)}, fails: it lacks {_some(missing)}"
            return Verdict(False, reason, step=count, missing=missing)
        changes = [change.under(binding) for change in action.effect]
        for variables, condition, literals in action.conditional:
            for case in truth.bindings(variables, Formula("and", condition), binding):
                changes += [change.under(case) for change in literals]
        state.difference_update([atom for atom, holds in changes if not holds])
        state.update([atom for atom, holds in changes if holds])
        cost += step_cost(problem, step)
    if missing := unmet(problem.goal, problem.goal_formulas, {}):
        steps = "every step applies, but" if count else "the plan has no steps, and"
        reason = f"{steps} the goal lacks {_some(missing)}"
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


def _some(missing: tuple[str, ...]) -> str:
    return ", ".join(missing) if len(missing) <= _SHOWN else listed(missing, _SHOWN)
