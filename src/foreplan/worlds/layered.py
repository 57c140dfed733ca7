"""Beliefs from any layer as one set of rules, for the same compiled search as declared ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

from foreplan.core.deadline import Deadline
from foreplan.core.world import NoState, Prediction
from foreplan.strips.ground import GroundTask
from foreplan.strips.rules import Action, Atom, Literal, Number, RuleProblem, bound
from foreplan.worlds.knowledge import Belief
from foreplan.worlds.rules import RulesWorld, masks

Predictor = Callable[[frozenset[Atom], Atom], Sequence[Literal] | None]
"""From a state and a call to what changes, or None if the call would fail."""


class LayeredWorld(RulesWorld):
    """A tool may have several beliefs, and each is an action of its own.

    A step costs what it is expected to: its own cost for each try, and `penalty` times its doubt.
    So the search prefers sure and reliable routes.
    """

    exact = False

    def __init__(
        self,
        problem: RuleProblem,
        beliefs: Sequence[Belief],
        penalty: float,
        deadline: Deadline,
        predictor: Predictor | None = None,
    ) -> None:
        """With a `predictor`, the model's beliefs serve distances alone: it predicts each call."""
        self._beliefs = {str(number): belief for number, belief in enumerate(beliefs)}
        self._predictor = predictor
        costs = [cost for one in problem.domain.actions.values() for cost in one.cost]
        numbers = [cost for cost in costs if cost and not isinstance(cost, tuple)]
        unit = min(numbers, default=1) if problem.uses_costs else 1
        actions = {
            name: _priced(belief, problem, penalty * unit)._replace(name=name)
            for name, belief in self._beliefs.items()
        }
        domain = replace(problem.domain, actions=actions)
        init = (*problem.init, *map(_is_defined, problem.values))
        priced = replace(problem, domain=domain, init=init, uses_costs=True)
        super().__init__(GroundTask(priced, deadline))

    def belief(self, action: int) -> Belief:
        return self._beliefs[self.task.step(action)[0]]

    def call(self, action: int) -> Atom:
        """The step, under the tool's own name."""
        return (self.belief(action).action.name, *self.task.step(action)[1:])

    def caveats(self, action: int) -> dict[str, list[str]]:
        belief = self.belief(action)
        binding = belief.action.binding(self.call(action)[1:])
        dropped = [str(Literal(bound(atom, binding), holds)) for atom, holds in belief.dropped]
        return {"does_without": dropped} if dropped else {}

    def predict(self, state: int, action: int) -> Prediction | NoState:
        outcome, belief = super().predict(state, action), self.belief(action)
        if isinstance(outcome, NoState):
            return outcome  # A failed precondition never reaches the model.
        after = outcome.state
        if self._predictor and belief.layer == "model":
            changes = self._predictor(frozenset(self.atoms(state)), self.call(action))
            if changes is None:
                return NoState.ILLEGAL
            # Bit 0 stands for the facts that no rule can ever need.
            add, delete = masks(map(self.task.literal, changes))
            after = (state & ~delete | add) & ~1
        return Prediction(after, belief.confidence * belief.reliability, belief.layer)


def surcharge(belief: Belief, own: Number | float, penalty: float) -> float:
    """What further tries and doubt add to a step's own cost."""
    return (own or penalty) * (1 / belief.reliability - 1) + penalty * (1 - belief.confidence)


def _priced(belief: Belief, problem: RuleProblem, penalty: float) -> Action:
    tool = problem.domain.actions.get(belief.action.name, belief.action)
    terms = tool.cost if problem.uses_costs else (1,)
    own = sum(term for term in terms if not isinstance(term, tuple))
    extra = surcharge(belief, own, penalty)
    rounded: Number = Fraction(f"{extra:.3g}") if extra else 0
    # A guessed rule may allow calls that the problem gives no cost for. They are left out.
    functions = [term for term in terms if isinstance(term, tuple) and belief.layer != "rules"]
    needs = (*belief.action.precondition, *[Literal(_is_defined(term)) for term in functions])
    return belief.action._replace(precondition=needs, cost=(*terms, rounded), has_rules=True)


def _is_defined(function: Atom) -> Atom:
    return (f"known {function[0]}", *function[1:])
