"""Conditions judged as they are written, for the plan checker and for explanations."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache

from foreplan.core.errors import InputError
from foreplan.domain.rules import Comparison, Condition, Formula, Literal, RuleProblem, Variables
from foreplan.domain.terms import bound

MAX_CASES = 5_000_000

Binding = Mapping[str, str]
Compare = Callable[[Comparison, bool], bool]
"""Says whether a ground comparison is true, or with False whether it is false."""


class Truth:
    """`test` says whether a ground literal holds. It may affirm both a fact and its absence."""

    def __init__(
        self, problem: RuleProblem, test: Callable[[Literal], bool], compare: Compare
    ) -> None:
        self._members, self._test, self._compare = cache(problem.members), test, compare
        self._objects, self._source = problem.objects, problem.source
        self.cases = 0
        """How many bindings were tried. Set it back for each state."""

    def value(
        self, condition: Condition, binding: Binding, wanted: bool = True, glance: bool = False
    ) -> bool | None:
        """Whether it is as `wanted`; None if that may depend on a variable that has no value.

        At a `glance`, quantified variables are given none.
        """
        if isinstance(condition, Literal):
            atom = bound(condition.atom, binding)
            if not all(map(self._objects.__contains__, atom[1:])):
                return None
            return self._test(Literal(atom, condition.holds == wanted))
        if isinstance(condition, Comparison):
            ground = condition.under(binding)
            if not all(term in self._objects for fluent in ground.fluents for term in fluent[1:]):
                return None
            return self._compare(ground, wanted)
        decisive = condition.is_choice == wanted
        if variables := condition.variables:
            body = condition.parts[0]
            if glance:
                value = self.value(body, _without(binding, variables), wanted, glance)
                return None if value is decisive else value
            cases = self._cases(variables, body, binding, wanted, decisive)
            return next((value for _, value in cases), not decisive)
        result: bool | None = not decisive
        for part, sign in condition.signed:
            if (value := self.value(part, binding, sign == wanted, glance)) is decisive:
                return decisive
            if value is None:
                result = None
        return result

    def bindings(
        self, variables: Variables, body: Condition, binding: Binding
    ) -> Iterator[Binding]:
        """Every choice of objects for the variables under which the body holds."""
        return (case for case, value in self._cases(variables, body, binding, True, True) if value)

    def unmet(self, conditions: Iterable[Condition], binding: Binding) -> Iterator[Condition]:
        """What fails, in the smallest parts that must each hold: not a `forall`, but its cases."""
        for condition in conditions:
            if self.value(condition, binding) is not False:
                continue
            match condition:
                case Formula("and", parts):
                    yield from self.unmet(parts, binding)
                case Formula("imply", (_, consequence)):
                    yield from self.unmet([consequence], binding)
                case Formula("forall", (body,), variables):
                    for case, _ in self._cases(variables, body, binding, True, False):
                        yield from self.unmet([body], case)
                case _:
                    yield condition.under(binding)

    def _cases(
        self, variables: Variables, body: Condition, binding: Binding, wanted: bool, sought: bool
    ) -> Iterator[tuple[Binding, bool | None]]:
        """Bindings whose value may be `sought`. One variable at a time, so most end early."""
        binding = _without(binding, variables)
        if (value := self.value(body, binding, wanted, glance=bool(variables))) is (not sought):
            return
        if not variables:
            yield binding, value
            return
        name, kind = variables[0]
        self.cases += len(self._members(kind))
        if self.cases > MAX_CASES:
            raise InputError(
                f"{self._source}: the quantifiers of one step or goal are past the limit of "
                f"{MAX_CASES:,} cases."
            )
        for member in self._members(kind):
            yield from self._cases(variables[1:], body, binding | {name: member}, wanted, sought)


def _without(binding: Binding, variables: Variables) -> dict[str, str]:
    hidden = dict(variables)
    return {name: value for name, value in binding.items() if name not in hidden}
