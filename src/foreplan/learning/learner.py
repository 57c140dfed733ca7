"""`Learner`: observations in, one at a time; the current rules out, at any moment."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from foreplan.domain.rules import ANY, LEARNED, Action, Domain, Literal, RuleProblem
from foreplan.domain.syntax import Fact
from foreplan.domain.terms import Atom, Facts, is_variable
from foreplan.domain.transition import Transition
from foreplan.learning.guesses import optimistic as relax
from foreplan.learning.history import History, Sample
from foreplan.learning.induction import induce
from foreplan.learning.preconditions import Context
from foreplan.learning.rule import Rule
from foreplan.learning.vocabulary import Vocabulary

Objects = Mapping[str, frozenset[str]]

_VARIED_ACTIONS = 3
_VARIED_CALLS = 20


class Learner:
    """Learns each action's preconditions and effects from calls that worked and calls that failed.

    Args:
        signature: A domain whose name, types, constants, predicates and parameters are used. Its
            rules are never read. If it declares no predicates, any fact or action may be observed.
    """

    def __init__(self, signature: Domain | None = None) -> None:
        self.vocabulary = Vocabulary(signature)
        self.observations = 0
        self._histories: dict[str, History] = {}
        self._rules: dict[str, Rule] = {}
        self._stale: set[str] = set(self.vocabulary.parameters)
        self._named: dict[str, frozenset[str]] = {}
        self._context = Context(constants=frozenset(self.vocabulary.signature.constants))
        self._unchanging: Facts = frozenset()
        self._last: tuple[str, Sample, Facts] | None = None
        self._domains: dict[bool, Domain] = {}

    def observe(
        self, before: Iterable[Fact], call: Fact, after: Iterable[Fact], success: bool = True
    ) -> None:
        """Take in one call. Facts and the call are atoms, or text such as `"on(a, b)"`."""
        vocabulary = self.vocabulary
        old, new, step = vocabulary.state(before), vocabulary.state(after), vocabulary.call(call)
        sample = Sample(step[1:], tuple(old), tuple(new - old), tuple(old - new), bool(success))
        if self._last is None:
            self._unchanging = frozenset() if vocabulary.closed else old & new
        elif self._last[2] == old:
            name, previous, _ = self._last
            if not previous.chained:
                self._stale.add(name)
            sample.chained = previous.chained = True
        if self._unchanging and not (self._unchanging <= old and self._unchanging <= new):
            self._unchanging &= old & new
        self._last = step[0], sample, new
        if step[0] not in self._histories:
            self._histories[step[0]] = History(vocabulary.signature.constants)
        self._histories[step[0]].add(sample)
        self._stale.add(step[0])
        self.observations += 1

    def add(self, transition: Transition) -> None:
        """Like `observe`, for a call that is no longer text."""
        before, call, after, success, _ = transition
        self.observe(before.facts, (call.name, *transition.values), after.facts, success)

    def notice(self, state: Facts) -> None:
        """Take in a state with no call. What it lacks can no longer be taken for granted."""
        if not self._unchanging <= state:
            self._unchanging &= state
            self._stale.update(self._histories)

    def failures(self, action: str) -> list[tuple[Sample, int]]:
        """The remembered calls that failed or changed nothing, and how many each stands for."""
        history = self._histories.get(action)
        kept = history.weighted() if history else ()
        return [
            (one, count) for one, count in kept if not (one.success and (one.gained or one.lost))
        ]

    @property
    def rules(self) -> Mapping[str, Rule]:
        """A rule for every action known. One that has never worked has no support."""
        while self._stale:
            self._refresh()
        return self._rules

    @property
    def background(self) -> Facts:
        """Facts that held throughout varied logs. The rules take them for granted."""
        return self._unchanging if self._varied else frozenset()

    def calls(self, action: str) -> list[Atom]:
        """The arguments of the successful calls that are still remembered."""
        history = self._histories.get(action)
        return [one.arguments for one, _ in history.weighted() if one.success] if history else []

    def domain(self, *, optimistic: bool = False) -> Domain:
        """The actions that have worked. Optimistic ones need only what failures have shown."""
        rules = self.rules.values()
        if optimistic not in self._domains:
            actions = [relax(rule) if optimistic else rule.action for rule in rules if rule.support]
            constants = dict.fromkeys(sorted(_constants(actions)), frozenset(ANY))
            signature = self.vocabulary.signature
            self._domains[optimistic] = replace(
                signature,
                actions={action.name: action for action in actions},
                predicates=dict(self.vocabulary.predicates),
                constants=constants | dict(signature.constants),
            )
        return self._domains[optimistic]

    def problem(
        self,
        state: Iterable[Fact],
        goal: Iterable[Fact | Literal],
        objects: Objects | None = None,
        *,
        optimistic: bool = False,
    ) -> RuleProblem:
        """A problem for `solve`, on the current rules.

        `objects` gives each object's types, as `RuleProblem.objects` does. Others that the state
        or the goal names get the types that the predicates ask of them.
        """
        vocabulary = self.vocabulary
        self.notice(now := vocabulary.state(state))
        init, domain = tuple(sorted(now)), self.domain(optimistic=optimistic)
        wanted = [
            one if isinstance(one, Literal) else Literal(vocabulary.read(one)) for one in goal
        ]
        if vocabulary.closed:
            wanted = [Literal(tuple(map(str.lower, atom)), holds) for atom, holds in wanted]
        found: dict[str, frozenset[str]] = {}
        for name, *arguments in (*init, *[atom for atom, _ in wanted]):
            kinds = domain.predicates.get(name) or [ANY] * len(arguments)
            for value, kind in zip(arguments, kinds, strict=False):
                shared = frozenset.intersection(*[domain.types[one] for one in kind])
                found[value] = found.get(value, shared) | shared
        found |= {**domain.constants, **(objects or {})}
        return RuleProblem(LEARNED, domain, init, tuple(wanted), found, predicted=True)

    @property
    def _varied(self) -> bool:
        return len(self._histories) >= _VARIED_ACTIONS and self.observations >= _VARIED_CALLS

    def _refresh(self) -> None:
        """Redo the rules with new evidence; all of them next, if the logs' context has moved."""
        old = self._context
        context = old._replace(unchanging=self._unchanging, varied=self._varied)
        if context != old:
            self._stale.update(self._histories)
        noisy = context.noisy
        self._rules = dict(self._rules)  # A caller may still hold the earlier rules.
        for name in sorted(self._stale):
            if history := self._histories.get(name):
                rule = induce(name, history, self.vocabulary, context)
            else:
                rule = Rule(Action(name, self.vocabulary.parameters[name], (), (), (1,)))
            self._rules[name] = rule
            if named := _constants([rule.action._replace(precondition=())]):
                self._named[name] = named
            else:
                self._named.pop(name, None)
            noisy |= bool(rule.odd)
        constants = frozenset(self.vocabulary.signature.constants).union(*self._named.values())
        self._context = context._replace(noisy=noisy, constants=constants)
        self._stale = set(self._histories) if self._context != context else set()
        self._domains = {}


def _constants(actions: Iterable[Action]) -> frozenset[str]:
    return frozenset(
        term
        for action in actions
        for atom, _ in action.precondition + action.effect
        for term in atom[1:]
        if not is_variable(term)
    )
