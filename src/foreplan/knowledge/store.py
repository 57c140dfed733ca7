"""`Knowledge`: what is known of each tool, in GATS's three layers of rules, logs and drafts."""

from collections.abc import Callable, Iterable, Iterator

from foreplan.core.errors import InputError
from foreplan.core.words import listed
from foreplan.domain.rules import Action, Literal, RuleProblem
from foreplan.domain.state import State
from foreplan.domain.syntax import Fact, as_changes, as_condition
from foreplan.domain.terms import Atom, Facts
from foreplan.domain.transition import Transition
from foreplan.knowledge.corrections import Correction, Need, TrackRecord
from foreplan.knowledge.hypothesis import LOGS, MODEL, RULES, Hypothesis
from foreplan.learning.history import Sample
from foreplan.learning.logs import learn
from foreplan.learning.rule import Rule
from foreplan.system.files import FilePath

MODEL_CONFIDENCE = 0.5

Loosening = Callable[[Rule], tuple[Literal, ...]]
"""The preconditions to keep."""

_LOOSE_CONFIDENCE = 0.4
# One failure may be bad luck.
_FAILURES_TO_REFUTE = 2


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
        self.predictions: dict[tuple[Facts, Atom], tuple[Literal, ...] | None] = {}
        """What the model said of single calls in single states. None is a call that would fail."""
        self.proposed: dict[str, Action] = {}
        """Tools that the model thought of."""
        self._records: dict[str, TrackRecord] = {}
        self._corrections: dict[str, Correction] = {}
        self._learned: dict[str, tuple[Action, Rule, Action]] = {}
        """Each tool with its learned rule in place of its own, made once for each rule."""
        self._run = self._first_call = 0
        self._needs: frozenset[Need] = frozenset()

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

    def add(self, tool: Action, transition: Transition, run: int, raised: bool) -> None:
        """Take in a call that an agent made in that run. It can correct a declared rule."""
        if tool.name not in self._records:
            self._records[tool.name] = TrackRecord(tool)
        self._records[tool.name].add(transition, run, raised)
        self._corrections.pop(tool.name, None)
        if not tool.has_rules:
            self.learner.add(transition)

    def begin_run(self, run: int, first_call: int, needs: frozenset[Need]) -> None:
        """From here on, failures before that call may expire."""
        self._run, self._first_call, self._needs = run, first_call, needs
        self._corrections.clear()

    def correction(self, tool: Action) -> Correction | None:
        """How calls have departed from a declared rule, if any has."""
        record = self._records.get(tool.name)
        if not (record and record.deviates and tool.has_rules):
            return None
        if tool.name not in self._corrections:
            self._corrections[tool.name] = record.correction(
                self._needs, self._failures_expired(tool)
            )
        return self._corrections[tool.name]

    def declared(self, tool: Action, *, corrected: bool) -> Hypothesis:
        """The declared rule, with or without what observation has changed in it."""
        if (correction := self.correction(tool)) is None:
            return Hypothesis(tool, RULES)
        reliability = correction.reliability or 1.0
        if not corrected or (action := correction.of(tool)) is tool:
            return Hypothesis(tool, RULES, reliability=reliability, risks=correction.hidden)
        # An effect that was missed may only have been late, so it remains a risk.
        return Hypothesis(
            action,
            LOGS,
            1.0,
            reliability,
            assumed=correction.suspects,
            risks=correction.absent,
            base=tool,
        )

    def rule(self, tool: Action) -> Rule | None:
        """The tool's learned rule, if it has ever worked."""
        rule = self.learner.rules.get(tool.name)
        return rule if rule and rule.support else None

    def learned(self, tool: Action, loosening: Loosening | None = None) -> Iterator[Hypothesis]:
        """What the logs say, and what they would if some preconditions were only coincidence."""
        if not ((rule := self.rule(tool)) and (reliability := self._reliability(tool, rule))):
            return
        if self._learned.get(tool.name, ())[:2] != (tool, rule):
            action = tool.restated(rule.action.precondition, rule.action.effect)
            self._learned[tool.name] = tool, rule, action
        strict = Hypothesis(
            self._learned[tool.name][2], LOGS, rule.confidence, reliability, rule.support
        )
        yield strict
        kept = loosening(rule) if loosening else rule.action.precondition
        if kept != rule.action.precondition and _explains_failures(kept, rule):
            yield loosened(strict, kept)

    def drafted(self, tool: Action) -> Iterator[Hypothesis]:
        """What the model said, as far as observation, earlier or later, has not overruled it."""
        if not (drafts := self.drafts.get(tool.name)):
            return
        if (rule := self.rule(tool)) is None:
            yield from self._unconfirmed(tool, [draft for draft in drafts if draft.effect])
            return
        for draft in drafts:
            # The effects that were seen, and the drafted needs that held whenever the tool worked.
            held, effect = rule.action.precondition, rule.action.effect
            needs = tuple(need for need in draft.precondition if need in held)
            if effect and self._reliability(tool, rule) and _explains_failures(needs, rule):
                dropped = tuple(need for need in held if need not in needs)
                action = draft.restated(needs, effect)
                yield Hypothesis(action, MODEL, MODEL_CONFIDENCE, 1.0, rule.support, dropped)

    def failures(self, tool: Action) -> list[tuple[Sample, int]]:
        """The logged calls that did nothing, with how many each stands for, unless expired."""
        return [] if self._failures_expired(tool) else self.learner.failures(tool.name)

    def has_only_failed(self, tool: Action) -> bool:
        if not tool.has_rules:
            return not self.rule(tool) and bool(self.failures(tool))
        correction = self.correction(tool)
        return correction is not None and not correction.reliability

    def lesson(self, tool: Action) -> str:
        """What calls have shown of the tool, in words. Empty if they bear out its rule."""
        if tool.has_rules:
            complaint = str(self.correction(tool) or "")
            return complaint and f"{tool.name} {complaint}"
        if not (rule := self.rule(tool)):
            return ""
        needs = listed(list(map(as_condition, rule.action.precondition)), 6) or "nothing"
        does = " ".join(as_changes(rule.action.effect)) or "nothing"
        return f"{tool.name} needs at most {needs}, and does {does}"

    def _unconfirmed(self, tool: Action, drafts: list[Action]) -> Iterator[Hypothesis]:
        """Expired failures refute no draft, but one that explains them all is tried first."""
        ever = [_unexplained(draft, self.learner.failures(tool.name)) for draft in drafts]
        for draft, unexplained in zip(drafts, ever, strict=True):
            if (failures := _unexplained(draft, self.failures(tool))) < _FAILURES_TO_REFUTE:
                confidence = MODEL_CONFIDENCE / (1 + failures)
                is_outdone = bool(unexplained) and not all(ever)
                yield Hypothesis(draft, MODEL, confidence, is_outdone=is_outdone)

    def _failures_expired(self, tool: Action) -> bool:
        record = self._records.get(tool.name)
        return record is not None and record.failures_expired(self._run, self._first_call)

    def _reliability(self, tool: Action, rule: Rule) -> float:
        return 1.0 if rule.reliability < 1 and self._failures_expired(tool) else rule.reliability


def loosened(strict: Hypothesis, kept: tuple[Literal, ...]) -> Hypothesis:
    """The learned rule with only some of its preconditions."""
    action = strict.action
    dropped = (*strict.dropped, *[need for need in action.precondition if need not in kept])
    # More calls under a condition are no evidence that the tool works without it.
    confidence = min(strict.confidence, _LOOSE_CONFIDENCE) / (1 + len(dropped))
    action = action.restated(kept, action.effect)
    return strict._replace(action=action, confidence=confidence, dropped=dropped)


def _unexplained(draft: Action, failures: list[tuple[Sample, int]]) -> int:
    """How many of the failed calls the draft would have expected to work."""
    return sum(
        count
        for call, count in failures
        if State(frozenset(call.before)).allows(draft, call.arguments)
    )


def _explains_failures(needs: tuple[Literal, ...], rule: Rule) -> bool:
    """Whether each logged failure lacked one of these."""
    return not any(suspects.isdisjoint(needs) for suspects in rule.suspects)
