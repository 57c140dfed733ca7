"""Which calls to ground: all that are within reach, or only those that the goal can need."""

from math import inf
from typing import TYPE_CHECKING

from foreplan.core.deadline import NEVER, Deadline
from foreplan.core.errors import InputError
from foreplan.domain.rules import Action, RuleProblem
from foreplan.strips.joins import Reachable, Relation

if TYPE_CHECKING:
    from foreplan.strips.relevance import Relevance

MANY_OBJECTS = 1_000

# Work is counted in rows, as by `Reachable.work`.
_TURN = 5_000
_QUICK = 100_000
_LEAD_PER_OBJECT = 4
_LEAD_WITH_NUMBERS = 20_000
_LEAD_PER_NUMERIC_ACTION = 200


class TooLarge(Exception):
    """The calls were not all found within the work that was allowed."""


class Scope:
    """A problem's actions as STRIPS rules, whose calls `reachable` finds once it is advanced.

    An action with no parameters is taken as within reach: the search weeds those out faster.
    """

    def __init__(
        self, problem: RuleProblem, deadline: Deadline, relevance: "Relevance | None" = None
    ) -> None:
        self.relevance = relevance
        self.reachable = Reachable(problem, deadline)
        actions = [action for action in problem.domain.actions.values() if action.has_rules]
        if relevance:
            actions = [action for action in actions if relevance.calls(action).rows]
        self.plain = [action for action in actions if action.is_strips and not problem.is_numeric]
        self.relaxed: dict[str, list[Action]] = {}
        """For each other action, the rule for its calls and those for its conditional effects."""
        self.invented: set[str] = set()
        """The predicates of those rules that are not the domain's."""
        rules, among = self.plain, dict[int, Relation]()
        if len(self.plain) < len(actions) or problem.domain.axioms:
            from foreplan.strips.normal import Relaxation

            relaxation = Relaxation()
            rich = [action for action in actions if not action.is_strips or problem.is_numeric]
            self.relaxed = {action.name: relaxation.add(action) for action in rich}
            for axiom in problem.domain.axioms:
                rule = relaxation.add_axiom(axiom)
                if relevance:
                    among[id(rule)] = relevance.facts(axiom.name)
            rules, self.invented = self.plain + relaxation.rules, relaxation.invented
        if relevance:
            for rule in (*self.plain, *[own for own, *_ in self.relaxed.values()]):
                among[id(rule)] = relevance.calls(rule)
        for rule in rules:
            if rule.parameters:
                self.reachable.add(rule, among.get(id(rule)))
            else:
                self.reachable.give(atom for atom, holds in rule.effect if holds)


def all_calls(problem: RuleProblem, deadline: Deadline) -> Scope:
    return _complete(Scope(problem, deadline))


def calls_for_goal(problem: RuleProblem, deadline: Deadline, work: float = inf) -> Scope:
    """Work forwards from the start and back from the goal in turns. The first to finish wins.

    Raises `TooLarge` if neither has finished after this much `work`, besides the lead.
    """
    lead, share = _lead(problem), _share(problem)
    backward = _Backward(problem, deadline)
    if not backward.advance(lead):
        try:
            forward = Scope(problem, deadline)
            reachable = forward.reachable
            while not backward.advance(lead + share * reachable.work):
                if reachable.advance(reachable.work + _TURN):
                    return forward
                if reachable.work > work:
                    raise TooLarge
        except InputError:
            if not backward.advance(lead + work):
                raise backward.refusal or TooLarge from None
    return _complete(Scope(problem, deadline, backward.relevance))


def is_quick_to_ground(problem: RuleProblem) -> bool:
    """Whether all of its calls are found in a fraction of a second."""
    try:
        return Scope(problem, NEVER).reachable.advance(_QUICK)
    except InputError:
        return False


def _share(problem: RuleProblem) -> float:
    """The work backwards for each unit forwards. With few objects, most are likely to matter."""
    return min(1, len(problem.objects) / MANY_OBJECTS) ** 2


def _lead(problem: RuleProblem) -> float:
    """The work backwards before any forwards.

    The search can leave out a needless action by itself, unless it changes a number. Then it may
    make the states endless, so the analysis pays even in a small problem.
    """
    lead = _share(problem) * _LEAD_PER_OBJECT * len(problem.objects)
    if problem.is_numeric:
        lead += _LEAD_WITH_NUMBERS + _LEAD_PER_NUMERIC_ACTION * len(problem.domain.actions)
    return lead


def _complete(scope: Scope) -> Scope:
    scope.reachable.advance()
    return scope


class _Backward:
    """The relevance analysis. It starts only when it has a turn's work, and may pass a limit."""

    def __init__(self, problem: RuleProblem, deadline: Deadline) -> None:
        self._problem, self._deadline = problem, deadline
        self.refusal: InputError | None = None
        self.relevance: Relevance | None = None

    def advance(self, work: float) -> bool:
        if self.refusal or work < _TURN:
            return False
        from foreplan.strips import relevance

        try:
            self.relevance = self.relevance or relevance.Relevance(self._problem, self._deadline)
            return self.relevance.advance(work)
        except InputError as refusal:
            self.refusal, self.relevance = refusal.with_traceback(None), None
            return False
