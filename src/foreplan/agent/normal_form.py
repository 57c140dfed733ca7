"""One spelling for each value that a tool takes, and a mark on each that is secret.

A tool is given `Path("./data")` and `Path("data")` alike, so rules must judge them alike. Facts in
observations and goals are rewritten so, in the places that rules tie to a typed parameter.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from functools import lru_cache

from foreplan.agent.tools.tool import Tool
from foreplan.domain.rules import ANY, Literal
from foreplan.domain.secrets import is_secret_name, masked
from foreplan.domain.terms import Atom, Place, Secret, is_variable

_MOST_REMEMBERED = 1 << 18
# As the predicate of one object, each of these may as well say that the object has one.
_THINGS = ("token", "secret", "cookie", "credential", "authorization")


class NormalForm:
    def __init__(self, tools: Sequence[Tool], public: Collection[str]) -> None:
        """The `public` predicates hold no secret, whatever they are named like."""
        self.public = public
        self._rewrites: dict[str, dict[int, Callable[[str], str]]] = {}
        self._unchanged: set[Atom] = set()
        self._named_in_goal: set[Atom] = set()
        for places, rewrite in _rewrites(tools):
            for predicate, at in places:
                if rewrite is not Secret or predicate not in public:
                    self._rewrites.setdefault(predicate, {})[at] = rewrite

    def of_conditions(self, literals: Iterable[Literal]) -> tuple[Literal, ...]:
        """In a goal, `not secret(staging)` names a thing, and gives nothing away."""
        literals = list(literals)
        self._named_in_goal = {a for a, _ in literals if len(a) == 2 and a[0] in _THINGS}
        return tuple(Literal(self._of_fact(atom), holds) for atom, holds in literals)

    def changes_to(self, facts: Set[Atom]) -> dict[Atom, Atom]:
        """The facts that are not in normal form, each with that form."""
        if len(self._unchanged) > _MOST_REMEMBERED:
            self._unchanged.clear()
        changed = {}
        for fact in facts - self._unchanged:
            if (normal := self._of_fact(fact)) is not fact:
                changed[fact] = normal
            elif fact not in self._named_in_goal:
                self._unchanged.add(fact)
        return changed

    def _of_fact(self, fact: Atom) -> Atom:
        if fact in self._named_in_goal:
            return fact
        for at, rewrite in self._rewrites.get(fact[0], {}).items():
            if at >= len(fact) or type(fact[at]) is not str:
                continue
            if (term := rewrite(fact[at])) != fact[at] or isinstance(term, Secret):
                fact = (*fact[:at], term, *fact[at + 1 :])
        return fact if fact[0] in self.public else masked(fact)


def _rewrites(tools: Sequence[Tool]) -> Iterator[tuple[Collection[Place], Callable[[str], str]]]:
    """For the places of a secret, and for those in which every tool takes the same type."""
    groups: dict[Place, set[Place]] = {}
    parameters, constants, secrets = [], [], []
    for tool in tools:
        places: dict[str, list[Place]] = {}
        for atom, _ in tool.action.literals:
            for at, term in enumerate(atom[1:], 1):
                places.setdefault(term, []).append((atom[0], at))
        for term, some in places.items():
            if not is_variable(term):
                constants += [(place, term) for place in some]
                continue
            joined = set(some).union(*[groups.get(place, ()) for place in some])
            groups.update(dict.fromkeys(joined, joined))
            parameter = tool.parameters.get(term[1:])
            parameters += [(some[0], parameter)] if parameter else []
            secrets += some if (parameter.is_secret if parameter else is_secret_name(term)) else []
    for group in {id(groups[p]): groups[p] for p, kind in parameters if kind.type != ANY}.values():
        takers = {parameter.type: parameter for place, parameter in parameters if place in group}
        canonical = lru_cache(_MOST_REMEMBERED)(next(iter(takers.values())).canonical)
        if len(takers) == 1 and all(canonical(c) == c for place, c in constants if place in group):
            yield group, canonical
    yield secrets, Secret
