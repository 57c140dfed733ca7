"""How a tool's recent calls depart from its declared rule, and when its failures expire."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from foreplan.core.words import listed
from foreplan.domain.rules import Action, Literal
from foreplan.domain.state import State
from foreplan.domain.syntax import as_call, as_condition
from foreplan.domain.terms import is_variable
from foreplan.domain.transition import Transition
from foreplan.learning.history import RECENT
from foreplan.learning.rule import FULL_CONFIDENCE

Need = tuple[str, bool]
"""A predicate, and whether it has to hold."""

FIRST_SUSPENSION = 5
"""The runs for which a tool that did nothing is passed over. Each relapse doubles them."""

# Once may be bad luck, or the world changing by itself.
_REPEATED = 2
# If more conditions than this explain the same failures, none of them is believed.
_MOST_NEEDS = 3


class Correction(NamedTuple):
    """How a tool departs from its rule."""

    needs: tuple[Literal, ...] = ()
    """Preconditions that the rule lacks: a call that failed without them then worked with them."""
    suspects: tuple[Literal, ...] = ()
    """Conditions that held whenever it worked, and that recent failures lacked."""
    hidden: tuple[Literal, ...] = ()
    """Effects that the rule lacks."""
    absent: tuple[Literal, ...] = ()
    """Effects of the rule that do not come about."""
    reliability: float = 1.0
    """0 if it has only failed."""

    def of(self, tool: Action) -> Action:
        if not (self.needs or self.suspects or self.hidden or self.absent):
            return tool
        effect = (*[change for change in tool.effect if change not in self.absent], *self.hidden)
        return tool.restated(tool.precondition + self.needs + self.suspects, effect)

    def __str__(self) -> str:
        """What is wrong with the rule, to follow the tool's name. Empty if nothing is."""
        verbs = {True: "add", False: "remove"}
        found = [f"also needs {as_condition(need)}" for need in self.needs + self.suspects]
        found += [f"also {verbs[holds]}s {as_call(atom)}" for atom, holds in self.hidden]
        found += [f"does not {verbs[holds]} {as_call(atom)}" for atom, holds in self.absent]
        return listed(found) if self.reliability else "has failed in every recent call"


class _Call:
    """A transition, held against the rule."""

    def __init__(self, tool: Action, transition: Transition, run: int, raised: bool) -> None:
        self.transition, self.run, self.raised = transition, run, raised
        self.worked = transition.success
        self.binding = tool.binding(transition.values)
        self.surprises: list[Literal] = []
        """The changes that it made and the rule does not, in terms of the rule's variables."""
        self.missed: list[Literal] = []
        if tool.has_rules and self.worked:
            before, after = transition.before, transition.after
            promised, seen = before.changes_by(tool, transition.values), before.changes_to(after)
            if promised != seen:
                self.surprises = [self.lifted(change) for change in seen if change not in promised]
                lacking = [change for change in promised if after.holds(change) is False]
                self.missed = [e for e in tool.effect if e.under(self.binding) in lacking]

    def lifted(self, literal: Literal) -> Literal:
        """With each of the call's objects replaced by the first variable that stood for it."""
        return literal.under({name: var for var, name in reversed(self.binding.items())})

    def had(self, literal: Literal) -> bool:
        return self._shows(self.transition.before, literal)

    def left(self, literal: Literal) -> bool:
        return self._shows(self.transition.after, literal)

    def _shows(self, state: State, literal: Literal) -> bool:
        return state.holds(literal.under(self.binding)) is not False


class TrackRecord:
    """The recent calls of one tool by an agent."""

    def __init__(self, tool: Action) -> None:
        self._tool = tool
        self._calls: dict[int, _Call] = {}
        self._needs: list[Literal] = []
        self._last_failure: _Call | None = None
        self.deviates = False
        """Whether any call has failed, or done otherwise than the rule says."""

    def add(self, transition: Transition, run: int, raised: bool) -> None:
        """A call whose effect is seen late replaces its earlier record."""
        call = _Call(self._tool, transition, run, raised)
        if self._calls.pop(transition.call.id, None) is self._last_failure:
            self._last_failure = None
        if call.worked and self._last_failure:
            self._needs += self._confirmed_by(call)
        self._calls[transition.call.id] = call
        if len(self._calls) > RECENT:
            del self._calls[next(iter(self._calls))]
        if call.worked:
            self._needs = [need for need in dict.fromkeys(self._needs) if call.had(need)]
        else:
            self._last_failure = call
        self.deviates |= not call.worked or bool(call.surprises or call.missed)

    def failures_expired(self, run: int, first_call: int) -> bool:
        """Whether it has failed, but is due another chance in the run that begins with that call.

        An error expires in the next run, and a call that did nothing after a suspension.
        """
        last = self._last_failure
        if last is None or last.transition.call.id >= first_call:
            return False
        if last.raised:
            return True
        relapses = {last.run}
        for call in reversed(self._calls.values()):
            if call.worked:
                break
            if not call.raised:
                relapses.add(call.run)
        return run > last.run + (FIRST_SUSPENSION << len(relapses) - 1)

    def correction(self, needs: Container[Need], expired: bool) -> Correction:
        """`needs` are those of all rules and the goal: undoing one is believed at first sight."""
        calls = list(self._calls.values())
        if not (worked := [call for call in calls if call.worked]):
            return Correction(reliability=float(expired))
        found = Correction(tuple(self._needs), (), _hidden(worked, needs), _absent(worked))
        if expired or len(worked) == len(calls):
            return found
        failed = [call for call in calls if not call.worked and all(map(call.had, self._needs))]
        suspects = _suspects(worked, failed)
        conditions = (*self._needs, *suspects)
        fair = [call.worked for call in calls if all(map(call.had, conditions))]
        latest = fair[-FULL_CONFIDENCE:] or [True]
        return found._replace(suspects=suspects, reliability=sum(latest) / len(latest))

    def _confirmed_by(self, success: _Call) -> list[Literal]:
        """What has changed since the same call last failed in this run, and so was missing."""
        if not self._last_failure or self._last_failure.run != success.run:
            return []
        calls = self._calls.values()
        failed = [call for call in calls if not call.worked and call.run == success.run]
        if not (failed := [call for call in failed if call.binding == success.binding]):
            return []
        changes = failed[-1].transition.before.changes_to(success.transition.before)
        worked = [call for call in calls if call.worked]
        return list(_explaining(list(map(success.lifted, changes)), worked, failed))


def _suspects(worked: Sequence[_Call], failed: Sequence[_Call]) -> tuple[Literal, ...]:
    """Conditions on the call's own objects, or on none, that set its failures apart."""
    if len(failed) < _REPEATED:
        return ()
    candidates = []
    for call, holds in (worked[-1], True), (failed[-1], False):
        objects = set(call.binding.values())
        facts = [f for f in call.transition.before.facts if len(f) == 1 or objects.intersection(f)]
        candidates += [call.lifted(Literal(fact, holds)) for fact in sorted(facts)]
    return _explaining([need for need in candidates if not failed[-1].had(need)], worked, failed)


def _explaining(
    candidates: Sequence[Literal], worked: Sequence[_Call], failed: Sequence[_Call]
) -> tuple[Literal, ...]:
    """Those that held in every success, and that repeated failures lacked."""
    found = [
        need
        for need in candidates
        if all(call.had(need) for call in worked)
        and sum(not call.had(need) for call in failed) >= _REPEATED
    ]
    return tuple(found) if len(found) <= _MOST_NEEDS else ()


def _hidden(worked: Sequence[_Call], needs: Container[Need]) -> tuple[Literal, ...]:
    """Changes that calls make more often than not, where they can."""
    found = []
    for change, seen in Counter(change for call in worked for change in call.surprises).items():
        (name, *terms), holds = change
        takes_from_argument = not holds and bool(terms) and all(map(is_variable, terms))
        if seen >= _REPEATED or takes_from_argument or (name, not holds) in needs:
            spared = sum(not call.had(change) and not call.left(change) for call in worked)
            if seen >= spared:
                found.append(change)
    return tuple(found)


def _absent(worked: Sequence[_Call]) -> tuple[Literal, ...]:
    """Effects that are missed more often than not. The latest call breaks a tie."""
    found = []
    for effect in dict.fromkeys(effect for call in worked for effect in call.missed):
        came = [effect not in call.missed for call in worked if not call.had(effect)]
        if came and 2 * sum(came) + came[-1] <= len(came):
            found.append(effect)
    return tuple(found)
