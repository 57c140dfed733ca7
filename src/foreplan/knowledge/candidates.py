"""The facts that a rule for a tool could be about."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, permutations

from foreplan.domain.rules import ANY, Action, RuleProblem, Type
from foreplan.domain.secrets import has_secret, is_secret_name
from foreplan.domain.terms import Atom, is_variable, variables_of

MAX_CANDIDATES = 100


class Candidates:
    """Every predicate that the problem, its rules or its logs know, with the kinds it takes."""

    def __init__(
        self, problem: RuleProblem, learned: Iterable[Action], seen: dict[str, tuple[Type, ...]]
    ):
        self._problem = problem
        domain = problem.domain
        self._slots = {
            name: [set(kind) for kind in kinds]
            for name, kinds in {**domain.predicates, **domain.mentioned}.items()
        }
        self._whole: dict[Atom, None] = {}
        declared = set(self._slots)
        uses: list[tuple[Atom, dict[str, Type]]] = [(atom, {}) for atom in problem.init]
        uses += [(atom, {}) for atom, _ in problem.goal]
        for action in (*domain.actions.values(), *learned):
            uses += [
                (atom, dict(action.parameters)) for atom, _ in action.precondition + action.effect
            ]
            self._whole |= {
                a: None for a, _ in action.precondition + action.effect if _has_constants(a)
            }
        for (name, *terms), variables in uses:
            if name not in declared and name != "=":
                slots = self._slots.setdefault(name, [set() for _ in terms])
                for slot, term in zip(slots, terms, strict=False):
                    kinds = variables.get(term) or problem.objects.get(term, ANY)
                    slot.update(set(kinds) - {"object"} or ANY)
        for name, signature in seen.items():
            self._slots.setdefault(name, [set(kind) for kind in signature])

    def of(self, tool: Action) -> list[Atom]:
        """Those that share most words with the tool come first, and are kept if there are many."""
        atoms = [
            (name, *terms)
            for name, slots in self._slots.items()
            for terms in self._fillings(tool, slots)
        ]
        variables = {name for name, _ in tool.parameters}
        atoms += [atom for atom in self._whole if variables.issuperset(variables_of([atom]))]
        if not tool.parameters:
            atoms += [*self._problem.init, *[atom for atom, _ in self._problem.goal]]
        width = len(tool.parameters)
        longer = [atom for atom, _ in self._problem.goal if 0 < width < len(atom) - 1]
        atoms += [fact for atom in longer for fact in said_of(atom, tool.parameters)]
        words = stems(f"{tool.name} {tool.description}")
        ranked = sorted(dict.fromkeys(atoms), key=lambda atom: -_affinity(atom, words))
        # A secret is neither shown to a model nor made an argument by its draft.
        usable = [atom for atom in ranked if atom[0] != "=" and not is_secret_name(atom[0])]
        return [atom for atom in usable if not has_secret(atom)][:MAX_CANDIDATES]

    def _fillings(self, tool: Action, slots: list[set[str]]) -> Iterator[Atom]:
        types = self._problem.domain.types
        for chosen in islice(permutations(tool.parameters, len(slots)), 1000):
            if all(
                kind == ANY or any(types[one] & slot for one in kind)
                for (_, kind), slot in zip(chosen, slots, strict=True)
            ):
                yield tuple(name for name, _ in chosen)


def said_of(atom: Atom, parameters: Sequence[tuple[str, Type]]) -> Iterator[Atom]:
    """The atom with as many terms as possible, and all its variables, replaced by parameters."""
    names, places = [name for name, _ in parameters], range(1, len(atom))
    fillings: Iterator[dict[int, str]]
    if len(names) < len(places):
        fillings = (dict(zip(at, names, strict=True)) for at in permutations(places, len(names)))
    else:
        fillings = (dict(enumerate(some, 1)) for some in permutations(names, len(places)))
    for filling in islice(fillings, MAX_CANDIDATES):
        if all(place in filling or not is_variable(atom[place]) for place in places):
            yield tuple(filling.get(place, term) for place, term in enumerate(atom))


def _affinity(atom: Atom, words: frozenset[str]) -> int:
    """The words that a fact shares with a tool, and with the parameters that it is said of."""
    own = stems(" ".join(term for term in atom if not is_variable(term)))
    return len(own & words) + len(own & stems(" ".join(variables_of([atom]))))


def _has_constants(atom: Atom) -> bool:
    return not all(map(is_variable, atom[1:]))


@lru_cache(maxsize=1 << 14)
def stems(text: str) -> frozenset[str]:
    """How the words begin, so that "tests" and "tested" are alike."""
    return frozenset(word.lower()[:4] for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", text))
