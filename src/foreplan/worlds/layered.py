"""Hypotheses from any layer as one set of rules, for the same compiled search as declared ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

from foreplan.core.deadline import Deadline
from foreplan.core.world import NoState, Prediction
from foreplan.domain.rules import Action, Literal, Number, RuleProblem
from foreplan.domain.terms import Atom, bound
from foreplan.knowledge.hypothesis import MODEL, RULES, Hypothesis
from foreplan.strips.ground import GroundTask
from foreplan.worlds.rules import RulesWorld, masks

Predictor = Callable[[frozenset[Atom], Atom], Sequence[Literal] | None]
"""From a state and a call to what changes, or None if the call would fail."""


class LayeredWorld(RulesWorld):
    """A tool may have several hypotheses, and each is an action of its own.

    A step costs what it is expected to: its own cost for each try, and `penalty` times its doubt.
    So the search prefers sure and reliable routes.
    """

    exact = False

    def __init__(
        self,
        problem: RuleProblem,
        hypotheses: Sequence[Hypothesis],
        penalty: float,
        deadline: Deadline,
        predictor: Predictor | None = None,
    ) -> None:
        """With a `predictor`, the model's rules serve distances alone: it predicts each call."""
        self._hypotheses = {str(number): hypothesis for number, hypothesis in enumerate(hypotheses)}
        self._predictor = predictor
        costs = [cost for one in problem.domain.actions.values() for cost in one.cost]
        numbers = [cost for cost in costs if cost and not isinstance(cost, tuple)]
        unit = min(numbers, default=1) if problem.uses_costs else 1
        actions = {
            name: _priced(hypothesis, problem, penalty * unit)._replace(name=name)
            for name, hypothesis in self._hypotheses.items()
        }
        domain = replace(problem.domain, actions=actions)
        init = (*problem.init, *map(_is_defined, problem.values))
        priced = replace(problem, domain=domain, init=init, uses_costs=True)
        super().__init__(GroundTask(priced, deadline))

    def hypothesis(self, action: int) -> Hypothesis:
        return self._hypotheses[self.task.step(action)[0]]

    def call(self, action: int) -> Atom:
        """The step, under the tool's own name."""
        return (self.hypothesis(action).action.name, *self.task.step(action)[1:])

    def caveats(self, action: int) -> dict[str, list[str]]:
        hypothesis = self.hypothesis(action)
        binding = hypothesis.action.binding(self.call(action)[1:])
        dropped = [str(Literal(bound(atom, binding), holds)) for atom, holds in hypothesis.dropped]
        return {"does_without": dropped} if dropped else {}

    def predict(self, state: int, action: int) -> Prediction | NoState:
        outcome, hypothesis = super().predict(state, action), self.hypothesis(action)
        if isinstance(outcome, NoState):
            return outcome  # A failed precondition never reaches the model.
        after = outcome.state
        if self._predictor and hypothesis.source == MODEL:
            changes = self._predictor(frozenset(self.atoms(state)), self.call(action))
            if changes is None:
                return NoState.ILLEGAL
            # Bit 0 stands for the facts that no rule can ever need.
            add, delete = masks(map(self.task.literal, changes))
            after = (state & ~delete | add) & ~1
        return Prediction(after, hypothesis.confidence * hypothesis.reliability, hypothesis.source)


def _priced(hypothesis: Hypothesis, problem: RuleProblem, penalty: float) -> Action:
    tool = problem.domain.actions.get(hypothesis.action.name, hypothesis.action)
    terms = tool.cost if problem.uses_costs else (1,)
    own = sum(term for term in terms if not isinstance(term, tuple))
    extra = hypothesis.surcharge(own, penalty)
    rounded: Number = Fraction(f"{extra:.3g}") if extra else 0
    # A guessed rule may allow calls that the problem gives no cost for. They are left out.
    functions = [term for term in terms if isinstance(term, tuple) and hypothesis.source != RULES]
    needs = (*hypothesis.action.precondition, *[Literal(_is_defined(term)) for term in functions])
    return hypothesis.action._replace(precondition=needs, cost=(*terms, rounded), has_rules=True)


def _is_defined(function: Atom) -> Atom:
    return (f"known {function[0]}", *function[1:])
