"""Facts as a call sees them: with its arguments replaced by their places."""

from collections.abc import Collection, Iterable
from itertools import combinations, islice, product

from foreplan.domain.terms import Atom

Term = int | str
"""A parameter's place, or a constant."""

Lifted = tuple[Term, ...]
"""A predicate and its terms. `=` says that two terms name one object."""

# A long fact whose objects all repeat in the call has exponentially many readings.
_MAX_READINGS = 256


def readings(
    facts: Iterable[Atom], arguments: Atom, constants: Collection[str] | None
) -> list[Lifted]:
    """Every way to read the facts. With no list of constants, any object may be one."""
    terms: dict[str, list[Term]] = {}
    for place, name in enumerate(arguments):
        terms.setdefault(name, []).append(place)
    for name, options in terms.items():
        if constants is None or name in constants:
            options.append(name)
    names = terms.keys()
    if constants is not None:
        nameable = {*terms, *constants}.issuperset
        facts = [fact for fact in facts if nameable(fact[1:])]
    found: list[Lifted] = []
    for fact in facts:
        if names.isdisjoint(objects := fact[1:]):
            found.append(fact)
        else:
            choices = [terms.get(name) or [name] for name in objects]
            found += islice(product(fact[:1], *choices), _MAX_READINGS)
    return found


def equalities(arguments: Atom) -> list[Lifted]:
    pairs = combinations(range(len(arguments)), 2)
    found: list[Lifted] = [("=", a, b) for a, b in pairs if arguments[a] == arguments[b]]
    return found + [("=", place, name) for place, name in enumerate(arguments)]


def constants_of(atom: Lifted) -> list[str]:
    return [term for term in atom[1:] if isinstance(term, str)]


def generality(atom: Lifted) -> tuple[int, str]:
    """A sort key that puts parameters before constants, and leaves nothing to hash order."""
    return len(constants_of(atom)), repr(atom)
