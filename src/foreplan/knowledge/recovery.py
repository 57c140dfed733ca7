"""The agent's stages: what it falls back on when its last plan has met a surprise."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from foreplan.domain.rules import Action, Literal, RuleProblem
from foreplan.domain.state import State
from foreplan.domain.terms import Placeholder, Secret
from foreplan.knowledge import stages
from foreplan.knowledge.experiments import guess_effects, guess_preconditions
from foreplan.knowledge.failures import Failures
from foreplan.knowledge.hypothesis import LOGS, RULES, Hypothesis
from foreplan.knowledge.layers import Layers
from foreplan.knowledge.probes import Prober
from foreplan.knowledge.relevance import relevant
from foreplan.knowledge.stages import Attempt, Stage
from foreplan.knowledge.store import Knowledge, loosened
from foreplan.lm.meter import Meter

_FAILED = 1000
"""In steps, the price of each failure once only failed routes are left."""


@dataclass
class Situation:
    """What the stages go by, for one plan."""

    tools: Mapping[str, Action]
    knowledge: Knowledge
    model: Meter
    failures: Failures
    prober: Prober
    state: State
    goal: Sequence[Literal]
    problem: Callable[[], RuleProblem]
    attainable: Callable[[Sequence[Hypothesis]], list[Literal]]
    """All that some rules could bring about from this state."""

    @cached_property
    def corrected(self) -> list[Hypothesis]:
        return self._declared(corrected=True)

    @cached_property
    def declared(self) -> list[Hypothesis]:
        return self._declared(corrected=False)

    @cached_property
    def layers(self) -> Layers | None:
        """None if every tool has declared rules."""
        if all(tool.has_rules for tool in self.tools.values()):
            return None
        return Layers(self.problem(), {"knowledge": self.knowledge}, self.model)

    def learned(self, *steps: Stage[Layers], outdone: bool = False) -> Iterator[list[Hypothesis]]:
        """What each of these stages of GATS says of the tools that have no declared rules."""
        if self.layers is None:
            yield []
            return
        for attempt in stages.attempts(steps, self.layers):
            rules = (rule for rule in attempt.hypotheses if rule.source != RULES)
            yield [rule for rule in rules if outdone or not rule.is_outdone]

    def in_hand(self) -> list[Hypothesis]:
        """The learned rules, and the drafts that need no further call of the model."""
        return next(self.learned(stages.known_rules))

    def boldest(self) -> list[Hypothesis]:
        """The declared rules, and the others with as few preconditions as the logs allow."""
        return self.declared + _lenient(next(self.learned(stages.proven_needs, outdone=True)))

    def unknown(self) -> list[Action]:
        return self.layers.unknown() if self.layers else []

    def trusting(self, rules: Sequence[Hypothesis]) -> Attempt:
        """Without the tools that have only failed, and the calls that fail just now."""
        sound = [rule for rule in rules if not self.knowledge.has_only_failed(rule.action)]
        return Attempt(sound, self.failures.spent(lambda tool: 1 + tool.idempotent))

    def retrying(self, rules: Sequence[Hypothesis], *, unknown_once: bool = True) -> Attempt:
        """With the calls that have tries left, those that have failed least first."""
        counts, has_only_failed = self.failures.of_tools(), self.knowledge.has_only_failed

        def tries(tool: Action) -> int:
            # A tool that nobody has seen work more likely lacks something than is flaky.
            is_unknown = not tool.has_rules and has_only_failed(tool)
            return 1 if is_unknown and unknown_once else self.failures.tries_of(tool)

        priced = [
            rule.with_penalty(_FAILED * (1 + counts[rule.action.name]))
            if rule.action.name in counts or has_only_failed(rule.action)
            else rule
            for rule in rules
        ]
        return Attempt(priced, self.failures.spent(tries))

    def guesses(self, *, blind: bool, with_needs: bool = False) -> list[Hypothesis]:
        """Guesses at what the unknown tools do, as `guess_effects` makes them."""
        if not (unknown := self.unknown()):
            return []
        sound = [rule for rule in self.retrying(self.boldest()).hypotheses if not rule.penalty]
        candidates = self.layers.candidates if self.layers and with_needs else None
        return list(guess_effects(unknown, sound, self.goal, candidates, blind))

    def _declared(self, corrected: bool) -> list[Hypothesis]:
        declared = self.knowledge.declared
        return [declared(t, corrected=corrected) for t in self.tools.values() if t.has_rules]


def corrected_rules(situation: Situation) -> Iterator[Attempt]:
    """Declared rules as observation has corrected them, and learned ones.

    A draft speaks for a tool that has been seen at work only if its logs fall short.
    """
    learned = situation.in_hand()
    strict = [rule for rule in learned if rule.source == LOGS or not rule.support]
    yield situation.trusting(situation.corrected + strict)
    yield situation.trusting(situation.corrected + learned)


def first_drafts(situation: Situation) -> Iterator[Attempt]:
    for drafts in situation.learned(stages.first_drafts):
        yield situation.trusting(situation.corrected + drafts)


def declared_rules(situation: Situation) -> Iterator[Attempt]:
    """What looked like a tool's fault may have been the world's own doing."""
    yield situation.trusting(situation.declared + situation.in_hand())


def retries(situation: Situation) -> Iterator[Attempt]:
    """Trying again comes before doing without what a tool has always had."""
    yield situation.retrying(situation.corrected + situation.in_hand())
    yield situation.retrying(situation.declared + situation.in_hand())


def looser_rules(situation: Situation) -> Iterator[Attempt]:
    """Learned rules with fewer preconditions, and further drafts."""
    for learned in situation.learned(stages.known_rules, *stages.LOOSENING):
        yield situation.retrying(situation.declared + _lenient(learned))


def last_retries(situation: Situation) -> Iterator[Attempt]:
    """The remaining tries of tools that have never been seen to work."""
    yield situation.retrying(situation.boldest(), unknown_once=False)


def suggested_effects(situation: Situation) -> Iterator[Attempt]:
    """That a tool with no rules supplies a missing fact that its name or description suggests."""
    for with_needs in (True, False):
        guesses = situation.guesses(blind=False, with_needs=with_needs)
        yield situation.retrying(situation.boldest() + guesses)
    yield from _missing_preconditions(situation, guesses)


def any_effects(situation: Situation) -> Iterator[Attempt]:
    """That a reversible tool with no rules supplies any missing fact."""
    if guesses := situation.guesses(blind=True):
        yield situation.retrying(situation.boldest() + guesses)
        yield from _missing_preconditions(situation, guesses)
        repeatable = [guess for guess in guesses if guess.action.idempotent]
        yield situation.retrying(situation.boldest() + repeatable, unknown_once=False)


def probes(situation: Situation) -> Iterator[Attempt]:
    """Any call of a reversible tool that has never worked, to see what it does."""
    tools = [tool for tool in situation.unknown() if tool.irreversible is False]
    if not tools:
        return
    known, state = situation.problem(), situation.state
    objects = {n: t for n, t in known.objects.items() if not isinstance(n, Placeholder | Secret)}
    problem = RuleProblem("goal", known.domain, (), (), objects)
    actions = [tool._replace(parameters=tool.parameters[: tool.arity]) for tool in tools]
    while call := situation.prober.pick(problem, state.facts, actions, thorough=False):
        if state not in situation.failures.states.get(call, ()):
            yield Attempt(probes=[call])


FALLBACKS = (corrected_rules, first_drafts, declared_rules, retries, looser_rules)
"""What the agent may use in any run."""

HARMLESS_FALLBACKS = (declared_rules, retries)
"""Where it looks for a route that raises no question, before it takes one that does."""

EXPERIMENTS = (suggested_effects, any_effects, probes)
"""What it may also use while it has experiments left."""


def _missing_preconditions(situation: Situation, guesses: list[Hypothesis]) -> Iterator[Attempt]:
    """A failed call once more, with one fact changed that was the same in all its failures."""
    failures = situation.failures.states
    if not failures:
        return
    known = situation.boldest()
    on_route = relevant(known + guesses, situation.goal)
    needed = {rule.action.name for rule in on_route}
    attainable = situation.attainable([rule for rule in known if _is_safe_to_try(rule.action)])
    helpers = [rule for rule in known if _is_safe_to_try(rule.action) or rule.action.name in needed]
    others = situation.retrying(helpers + [rule for rule in on_route if rule.experiment])
    again = [
        hypothesis
        for rule in on_route
        for call, states in failures.items()
        if call[0] == rule.action.name
        for hypothesis in guess_preconditions(rule, call, states, attainable, situation.state)
    ]
    yield others._replace(hypotheses=[*others.hypotheses, *again])


def _is_safe_to_try(tool: Action) -> bool:
    """Whether it may be called only to see what happens."""
    reversible = not tool.irreversible if tool.has_rules else tool.irreversible is False
    return tool.idempotent and reversible


def _lenient(learned: list[Hypothesis]) -> list[Hypothesis]:
    """Each rule, and itself without what failures have taught it to avoid: that may be chance."""
    found = learned.copy()
    for rule in learned:
        needs = tuple(need for need in rule.action.precondition if need.holds)
        if rule.source == LOGS and needs != rule.action.precondition:
            found.append(loosened(rule, needs))
    return found
