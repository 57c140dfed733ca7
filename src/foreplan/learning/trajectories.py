"""AMLGym's traces: `(:trajectory (:state FACT...) (:action CALL) (:state FACT...) ...)`.

States repeat nearly all their facts, so they are matched whole and each fact's text is split once.
"""

import re
from functools import lru_cache

from foreplan.core.errors import InputError
from foreplan.domain.terms import Atom, Facts
from foreplan.learning.learner import Learner
from foreplan.strips.sexpr import without_comments
from foreplan.system.files import Source

_ATOM = r"\(\s*+[^\s()][^()]*+\)"
_SPACE = re.compile(r"\s*")
_FACTS = re.compile(rf"(?:{_ATOM}\s*+)*+")
_CALL = re.compile(_ATOM)
_CLOSE = re.compile(r"\)")
_TRAJECTORY, _STATE, _ACTION = (
    re.compile(rf"\(\s*:{head}\b") for head in ("trajectory", "state", "action")
)


def read_trajectories(source: Source, learner: Learner) -> None:
    cursor = _Cursor(Source(source.name, without_comments(source).text.lower()))
    while cursor.at < len(cursor.source.text):
        cursor.take(_TRAJECTORY, 'a trace, which begins "(:trajectory"')
        before = _state(cursor, learner)
        while not cursor.source.text.startswith(")", cursor.at):
            cursor.take(_ACTION, '"(:action", or a ")" that ends the trace')
            call = cursor.take(_CALL, 'a call such as "(stack a b)"')
            cursor.take(_CLOSE, 'a ")" after the one call')
            after = _state(cursor, learner)
            try:
                learner.observe(before, _atom(call[0][:-1]), after)
            except InputError as error:
                raise cursor.source.error(call.start(), str(error)) from None
            before = after
        cursor.take(_CLOSE, 'a ")"')


class _Cursor:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.at = len(source.text) - len(source.text.lstrip())

    def take(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        """The match that must come next. Space after it is passed over."""
        found = pattern.match(self.source.text, self.at)
        space = found and _SPACE.match(self.source.text, found.end())
        if not found or not space:
            raise self.source.error(self.at, f"expected {what}.")
        self.at = space.end()
        return found


def _state(cursor: _Cursor, learner: Learner) -> Facts:
    cursor.take(_STATE, '"(:state": one comes before and after each action')
    facts = cursor.take(_FACTS, "facts")
    cursor.take(_CLOSE, 'a true fact such as "(on a b)", or a ")" that ends the state')
    try:
        return learner.vocabulary.state(frozenset(map(_atom, facts[0].split(")")[:-1])))
    except InputError:
        for fact in _CALL.finditer(cursor.source.text, *facts.span()):
            try:
                learner.vocabulary.state([_atom(fact[0][:-1])])
            except InputError as error:
                raise cursor.source.error(fact.start(), str(error)) from None
        raise


@lru_cache(maxsize=1 << 15)
def _atom(unclosed: str) -> Atom:
    return tuple(unclosed.replace("(", "").split())
