"""The plan checker. It replays the rules as written, and shares nothing with the search."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from foreplan.core.errors import InputError
from foreplan.core.words import counted, listed
from foreplan.domain.rules import (
    TOTAL_COST,
    TOTAL_TIME,
    Action,
    Assignment,
    Comparison,
    Compound,
    Condition,
    Formula,
    Literal,
    Number,
    RuleProblem,
    plain_number,
    written,
)
from foreplan.domain.terms import Atom, bound
from foreplan.strips.truth import Binding, Truth

if TYPE_CHECKING:
    from foreplan.strips.closure import Closure
    from foreplan.strips.valuation import Valuation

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
    replay, count = _Replay(problem), 0
    for count, step in enumerate(plan, 1):
        action, where = problem.domain.actions[step[0]], f"step {count}, {written(step)},"
        if not action.has_rules:
            reason = f"{where} cannot be checked: it has no declared rules"
            return Verdict(False, reason, step=count)
        binding = action.binding(step[1:])
        missing, words = replay.unmet(action.precondition, action.formulas, binding)
        if missing:
            return Verdict(False, f"{where} fails: it lacks {words}", step=count, missing=missing)
        if fault := replay.take(action, step, binding):
            return Verdict(False, f"{where} fails: {fault}", step=count)
    steps = "every step applies, but" if count else "the plan has no steps, and"
    missing, words = replay.unmet(problem.goal, problem.goal_formulas, {})
    if missing:
        return Verdict(False, f"{steps} the goal lacks {words}", missing=missing)
    if isinstance(cost := replay.cost(), str):
        return Verdict(False, f"{steps} the metric is undefined: {cost}")
    total = plain_number(cost)
    worth = "with a metric of" if problem.objective.maximize else "at cost"
    return Verdict(True, f"{counted(count, 'step')} to the goal, {worth} {total}", total)


class _Replay:
    """The state that a plan has come to."""

    def __init__(self, problem: RuleProblem) -> None:
        self._problem, self._state = problem, set(problem.init)
        self._holds: Callable[[Atom], bool] = self._state.__contains__
        self._spent = problem.values.get(TOTAL_COST, 0) if problem.uses_costs else 0
        self._numbers: Valuation | None = None
        self._closure: Closure | None = None
        if problem.is_numeric:
            from foreplan.strips import valuation

            self._numbers = valuation.Valuation(problem)
        if problem.domain.axioms:
            from foreplan.strips import closure

            self._closure = closure.Closure(problem, self._state, self._compare)
            self._holds = self._closure.holds
        self._truth = Truth(problem, self._true, self._compare)

    def unmet(
        self, literals: Iterable[Literal], formulas: Iterable[Compound], binding: Binding
    ) -> tuple[tuple[str, ...], str]:
        """The parts that fail, and the same in words."""
        self._truth.cases = 0
        needs = [literal.under(binding) for literal in literals]
        failed: list[Condition] = [need for need in needs if not self._true(need)]
        failed += self._truth.unmet(formulas, binding)
        missing = tuple(dict.fromkeys(map(str, failed)))
        remarks = self._numbers.remarks(failed) if self._numbers else []
        return missing, _some(missing) + (f", where {listed(remarks, _SHOWN)}" if remarks else "")

    def take(self, action: Action, step: Atom, binding: Binding) -> str:
        """Make the step's changes. If they are undefined, say why."""
        changes = [change.under(binding) for change in action.effect]
        assignments = action.own_assignments(binding) if self._numbers else []
        for effect in action.conditional:
            condition = Formula("and", effect.condition)
            for case in self._truth.bindings(effect.variables, condition, binding):
                changes += [change.under(case) for change in effect.changes]
                assignments += [change.under(case) for change in effect.assignments]
        if self._numbers:
            from foreplan.strips.valuation import Undefined

            try:
                self._numbers.assign([*assignments, Assignment("increase", TOTAL_TIME, 1)])
            except Undefined as why:
                return str(why)
        else:
            self._spent += step_cost(self._problem, step)
        self._state.difference_update([atom for atom, holds in changes if not holds])
        self._state.update([atom for atom, holds in changes if holds])
        if self._closure:
            self._closure.forget()
        return ""

    def cost(self) -> Number | str:
        """The metric's value, or why it has none."""
        if not self._numbers:
            return self._spent
        from foreplan.strips.valuation import Undefined

        try:
            return self._numbers.value(self._problem.objective.expression)
        except Undefined as why:
            return str(why)

    def _true(self, literal: Literal) -> bool:
        atom, holds = literal
        if atom[0] == "=" and len(atom) == 3:
            return (atom[1] == atom[2]) == holds
        return self._holds(atom) == holds

    def _compare(self, comparison: Comparison, wanted: bool) -> bool:
        assert self._numbers
        return self._numbers.holds(comparison, wanted)


def step_cost(problem: RuleProblem, step: Atom) -> Number:
    """What a step costs in a problem with no numeric fluents."""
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
