"""Calls worth trying for an action that has never worked."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from random import Random

from foreplan.domain.rules import Action, RuleProblem
from foreplan.domain.terms import Atom
from foreplan.learning.lifting import Lifted, readings

_DRAWS = 8
_PATIENCE = 30


class Prober:
    """Picks arguments about which much is true, and never what a failed call already ruled out.

    If preconditions are facts that must hold, a failure rules out every call that has no fact
    beyond those that the failed one had. A thorough pick allows for negative preconditions, and
    avoids only the very situations that failed.
    """

    def __init__(self, random: Random) -> None:
        self._random = random
        self._tried: dict[str, list[frozenset[Lifted]]] = {}

    def pick(
        self, problem: RuleProblem, state: Iterable[Atom], actions: Iterable[Action], thorough: bool
    ) -> Atom | None:
        facts = sorted(state)
        about: dict[str, list[Atom]] = {}
        for fact in facts:
            for name in dict.fromkeys(fact[1:]):
                about.setdefault(name, []).append(fact)
        constants = problem.domain.constants
        general = [fact for fact in facts if all(name in constants for name in fact[1:])]
        for action in sorted(actions, key=lambda one: len(self._tried.get(one.name, ()))):
            members = [problem.members(kind) for _, kind in action.parameters]
            if not all(members):
                continue
            tried = self._tried.setdefault(action.name, [])
            # One object in two places teaches less, and can do what nothing undoes.
            distinct = not thorough and (len(tried) < _PATIENCE or self._random.random() < 0.5)
            fresh = {}
            for arguments in dict.fromkeys(
                self._draw(members, about, distinct) for _ in range(_DRAWS)
            ):
                near = general + [fact for name in arguments for fact in about.get(name, ())]
                pairs = combinations(range(len(arguments)), 2)
                apart: list[Lifted] = [
                    ("=", a, b) for a, b in pairs if arguments[a] != arguments[b]
                ]
                true = frozenset(readings(near, arguments, constants) + apart)
                if not (true in tried if thorough else any(true <= old for old in tried)):
                    fresh[arguments] = true
            if fresh:
                best = max(fresh, key=lambda arguments: len(fresh[arguments]))
                tried.append(fresh[best])
                return (action.name, *best)
        return None

    def _draw(
        self, members: Sequence[list[str]], about: Mapping[str, list[Atom]], distinct: bool
    ) -> Atom:
        """Fill the parameters in turn, each with the object best connected to those before."""
        random = self._random
        worth: dict[str, float] = {}
        chosen: dict[int, str] = {}

        def merit(name: str, taken: set[str]) -> float:
            scope = taken | {name}
            linked = [f for f in about.get(name, ()) if scope.issuperset(f[1:])]
            return sum(worth.setdefault(f[0], random.random() ** 3) for f in linked)

        order = random.sample(range(len(members)), len(members))
        for place in order * 2:
            taken = {name for other, name in chosen.items() if other != place}
            options = random.sample(members[place], len(members[place]))
            chosen[place] = max(
                options, key=lambda name: -1 if distinct and name in taken else merit(name, taken)
            )
        return tuple(chosen[place] for place in range(len(members)))
