"""What is known of each tool, in GATS's three layers: rules, logs, and a model's drafts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from foreplan.core.files import FilePath
from foreplan.learning.guesses import optimistic
from foreplan.learning.logs import learn
from foreplan.learning.rule import Rule
from foreplan.strips.facts import Fact
from foreplan.strips.rules import Action, Atom, Literal, RuleProblem, bound

LAYERS = ("rules", "logs", "model")
MODEL_CONFIDENCE = 0.5

# One failure may be bad luck.
_FAILURES_TO_REFUTE = 2


class Belief(NamedTuple):
    """One account of what a tool does."""

    action: Action
    layer: str
    confidence: float
    reliability: float = 1.0
    """How often the tool does as the rule says, where the rule is right."""


@dataclass
class Draft:
    action: Action
    failures: int = 0
    """Calls that met its preconditions and did nothing."""


class Knowledge:
    """Logs and drafts for one set of tools. Pass it to each `solve`, and tell it what happened.

    Args:
        problem: Any problem with those tools.
        logs: Files of past calls, oldest first.
    """

    def __init__(self, problem: RuleProblem, logs: FilePath | Iterable[FilePath] = ()) -> None:
        self.learner = learn(logs, signature=problem.domain)
        self.drafts: dict[str, list[Draft]] = {}
        """Every draft that was asked for, so that none is asked for twice."""
        self.predictions: dict[tuple[frozenset[Atom], Atom], tuple[Literal, ...] | None] = {}
        """The same for single calls in single states. None is a call that would fail."""
        self.proposed: dict[str, Action] = {}
        """Tools that the model thought of."""

    def observe(
        self, before: Iterable[Fact], call: Fact, after: Iterable[Fact], success: bool = True
    ) -> None:
        """Take in one real call. Facts and the call are text such as `"tested(api)"`."""
        vocabulary = self.learner.vocabulary
        old, new, step = vocabulary.state(before), vocabulary.state(after), vocabulary.call(call)
        self.learner.observe(old, step, new, success)
        self.predictions.pop((old, step), None)
        for draft in self.drafts.get(step[0], ()) if not success or old == new else ():
            binding = draft.action.binding(step[1:])
            needs = draft.action.precondition
            draft.failures += all((bound(atom, binding) in old) == holds for atom, holds in needs)

    def learned(self, tool: Action, *, bold: bool) -> Iterator[Belief]:
        """What the logs say. A `bold` rule needs only what failures have shown it to need."""
        rule = self.learner.rules.get(tool.name)
        if rule and rule.support and rule.reliability:
            yield Belief(rule.action, "logs", rule.confidence, rule.reliability)
            if bold and (loose := optimistic(rule)).precondition != rule.action.precondition:
                yield Belief(loose, "logs", rule.confidence / 2, rule.reliability)

    def drafted(self, tool: Action) -> Iterator[Belief]:
        """What the model said, as far as observation has not overruled it."""
        rule = self.learner.rules.get(tool.name)
        for draft in self.drafts.get(tool.name, ()):
            action = _corrected(draft.action, rule) if rule and rule.support else draft.action
            if action and action.effect and draft.failures < _FAILURES_TO_REFUTE:
                yield Belief(action, "model", MODEL_CONFIDENCE / (1 + draft.failures))

    def has_worked(self, tool: Action) -> bool:
        rule = self.learner.rules.get(tool.name)
        return bool(rule and rule.support)


def _corrected(draft: Action, rule: Rule) -> Action | None:
    """The effects that were seen, and the drafted needs that held whenever the tool worked."""
    needs = tuple(need for need in draft.precondition if need in rule.action.precondition)
    if not rule.reliability or any(suspects.isdisjoint(needs) for suspects in rule.suspects):
        return None
    return draft._replace(precondition=needs, effect=rule.action.effect)
