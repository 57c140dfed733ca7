"""What is known of each tool, in GATS's three layers: rules, logs, and a model's drafts."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from foreplan.core.errors import InputError
from foreplan.core.files import FilePath
from foreplan.learning.logs import learn
from foreplan.learning.rule import Rule
from foreplan.strips.facts import Fact
from foreplan.strips.rules import Action, Atom, Literal, RuleProblem, bound

MODEL_CONFIDENCE = 0.5

Loosening = Callable[[Rule], tuple[Literal, ...]]
"""The preconditions to keep."""

_LOOSE_CONFIDENCE = 0.4
# One failure may be bad luck.
_FAILURES_TO_REFUTE = 2


class Belief(NamedTuple):
    """One account of what a tool does."""

    action: Action
    layer: str
    confidence: float
    reliability: float = 1.0
    """How often the tool does as the rule says, where the rule is right."""
    dropped: tuple[Literal, ...] = ()
    """Conditions that held in every logged success, and that this account does without."""


class Knowledge:
    """Logs and drafts for one set of tools. Pass it to each `solve`, and tell it what happened.

    Args:
        problem: Any problem with those tools.
        logs: Files of past calls, oldest first.
    """

    def __init__(self, problem: RuleProblem, logs: FilePath | Iterable[FilePath] = ()) -> None:
        if not isinstance(problem, RuleProblem):
            raise InputError("Knowledge takes a problem from load_problem or parse_problem.")
        self.learner = learn(logs, signature=problem.domain)
        self.drafts: dict[str, list[Action]] = {}
        """Every draft that was asked for, so that none is asked for twice."""
        self.predictions: dict[tuple[frozenset[Atom], Atom], tuple[Literal, ...] | None] = {}
        """The same for single calls in single states. None is a call that would fail."""
        self.proposed: dict[str, Action] = {}
        """Tools that the model thought of."""

    def observe(
        self, before: Iterable[Fact], call: Fact, after: Iterable[Fact] | None, success: bool = True
    ) -> None:
        """Take in one real call. Facts and the call are text such as `"tested(api)"`.

        `after` is None if nothing changed.
        """
        vocabulary = self.learner.vocabulary
        old, step = vocabulary.state(before), vocabulary.call(call)
        self.learner.observe(old, step, old if after is None else after, success)
        self.predictions.pop((old, step), None)

    def rule(self, tool: Action) -> Rule | None:
        """The tool's learned rule, if it has ever worked."""
        rule = self.learner.rules.get(tool.name)
        return rule if rule and rule.support else None

    def learned(self, tool: Action, loosening: Loosening | None = None) -> Iterator[Belief]:
        """What the logs say, and what they would if some preconditions were only coincidence."""
        if not ((rule := self.rule(tool)) and rule.reliability):
            return
        yield Belief(rule.action, "logs", rule.confidence, rule.reliability)
        kept = loosening(rule) if loosening else rule.action.precondition
        dropped = tuple(need for need in rule.action.precondition if need not in kept)
        if dropped and not any(suspects.isdisjoint(kept) for suspects in rule.suspects):
            # More calls under a condition are no evidence that the tool works without it.
            confidence = min(rule.confidence, _LOOSE_CONFIDENCE) / (1 + len(dropped))
            loose = rule.action._replace(precondition=kept)
            yield Belief(loose, "logs", confidence, rule.reliability, dropped)

    def drafted(self, tool: Action) -> Iterator[Belief]:
        """What the model said, as far as observation, earlier or later, has not overruled it."""
        rule = self.rule(tool)
        for draft in self.drafts.get(tool.name, ()):
            action = _corrected(draft, rule) if rule else draft
            failures = 0 if rule else self._failures(draft)
            if action and action.effect and failures < _FAILURES_TO_REFUTE:
                yield Belief(action, "model", MODEL_CONFIDENCE / (1 + failures))

    def _failures(self, draft: Action) -> int:
        """The calls that met its preconditions and did nothing."""
        return sum(
            count
            for call, count in self.learner.failures(draft.name)
            if all(
                (bound(atom, draft.binding(call.arguments)) in call.before) == holds
                for atom, holds in draft.precondition
            )
        )


def _corrected(draft: Action, rule: Rule) -> Action | None:
    """The effects that were seen, and the drafted needs that held whenever the tool worked."""
    needs = tuple(need for need in draft.precondition if need in rule.action.precondition)
    if not rule.reliability or any(suspects.isdisjoint(needs) for suspects in rule.suspects):
        return None
    return draft._replace(precondition=needs, effect=rule.action.effect)
