"""A declared rule, as far as observation bears it out."""

from collections import deque
from collections.abc import Container, Sequence
from typing import NamedTuple

from foreplan.learning.history import RECENT
from foreplan.learning.learner import Learner
from foreplan.learning.rule import FULL_CONFIDENCE
from foreplan.strips.facts import State, as_call, changes_between, changes_by
from foreplan.strips.rules import LEARNED, Action, Atom, Domain, Literal, bound

Need = tuple[str, bool]
"""A predicate, and whether it has to hold."""

# Once may be bad luck, or the world changing by itself.
_REPEATED = 2


class _Call(NamedTuple):
    before: State
    arguments: Atom
    after: State
    worked: bool

    def shows(self, tool: Action, literal: Literal) -> tuple[bool, bool]:
        """Whether the literal held before, and after."""
        fact = bound(literal.atom, tool.binding(self.arguments))
        return (fact in self.before) == literal.holds, (fact in self.after) == literal.holds


class Correction(NamedTuple):
    """How a tool departs from its rule."""

    needs: tuple[Literal, ...] = ()
    hidden: tuple[Literal, ...] = ()
    """Effects that the rule lacks."""
    absent: tuple[Literal, ...] = ()
    """Effects of the rule that do not come about."""
    reliability: float = 1.0
    """0 if it has only failed."""

    def of(self, tool: Action) -> Action:
        if not (self.needs or self.hidden or self.absent):
            return tool
        effect = (*[one for one in tool.effect if one not in self.absent], *self.hidden)
        return tool._replace(precondition=tool.precondition + self.needs, effect=effect)

    def complaints(self) -> list[str]:
        """What is wrong with the rule, each to follow the tool's name."""
        verbs = {True: "add", False: "remove"}
        found = [f"also needs {'' if on else 'not '}{as_call(atom)}" for atom, on in self.needs]
        found += [f"also {verbs[holds]}s {as_call(atom)}" for atom, holds in self.hidden]
        found += [f"does not {verbs[holds]} {as_call(atom)}" for atom, holds in self.absent]
        return found if self.reliability else ["has failed in every recent call"]


def took_effect(promised: Sequence[Literal], after: State) -> bool:
    """Whether a call did some of its work. Using up what it needs is none."""
    work = [change for change in promised if change.holds] or promised
    return any((fact in after) == holds for fact, holds in work)


class Record:
    """The recent calls of one tool with a declared rule. Until one departs, nothing is learned."""

    def __init__(self, tool: Action) -> None:
        self._tool = tool
        self._calls: deque[_Call] = deque(maxlen=RECENT)
        self._learner: Learner | None = None

    @property
    def disputed(self) -> bool:
        return self._learner is not None

    def observe(self, before: State, arguments: Atom, after: State) -> None:
        tool = self._tool
        if not (promised := changes_by(tool, arguments, before)):
            return
        self._calls.append(call := _Call(before, arguments, after, took_effect(promised, after)))
        unlearned: Sequence[_Call] = [call]
        if self._learner is None:
            if promised == changes_between(before, after):
                return
            self._learner, unlearned = Learner(Domain(LEARNED, {tool.name: tool})), self._calls
        for one in unlearned:
            self._learner.observe(one.before, (tool.name, *one.arguments), one.after, one.worked)

    def correction(self, needs: Container[Need]) -> Correction:
        """A hidden effect that undoes one of the `needs` is believed at first sight."""
        tool, worked = self._tool, [call for call in self._calls if call.worked]
        if self._learner is None:
            return Correction()
        if not worked:
            return Correction(reliability=0.0)
        rule = self._learner.rules[tool.name]
        hidden = [
            one
            for one in rule.action.effect
            if one not in tool.effect
            and self._surprises(one) >= (1 if (one.atom[0], not one.holds) in needs else _REPEATED)
        ]
        failed = [call for call in self._calls if not call.worked]
        suspects = frozenset[Literal]().union(*rule.suspects)
        lacked = [
            one
            for one in rule.action.precondition
            if one in suspects
            and one.atom[0] != "="
            and sum(not call.shows(tool, one)[0] for call in failed) >= _REPEATED
        ]
        fair = [c.worked for c in self._calls if all(c.shows(tool, one)[0] for one in lacked)]
        latest = fair[-FULL_CONFIDENCE:] or [True]
        absent = [one for one in tool.effect if self._stays_away(one, worked)]
        return Correction(tuple(lacked), tuple(hidden), tuple(absent), sum(latest) / len(latest))

    def _surprises(self, literal: Literal) -> int:
        """The calls that made this change though the rule does not."""
        tool = self._tool
        return sum(
            call.shows(tool, literal) == (False, True) and not self._promised(literal, call)
            for call in self._calls
        )

    def _stays_away(self, literal: Literal, worked: list[_Call]) -> bool:
        """Whether it is missed more often than not. The latest call breaks a tie."""
        came = [c.shows(self._tool, literal)[1] for c in worked if self._promised(literal, c)]
        return bool(came) and 2 * sum(came) + came[-1] <= len(came)

    def _promised(self, literal: Literal, call: _Call) -> bool:
        fact = bound(literal.atom, self._tool.binding(call.arguments))
        return (fact, literal.holds) in changes_by(self._tool, call.arguments, call.before)
