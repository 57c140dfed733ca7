"""The order in which derived predicates are worked out (Thiébaux, Hoffmann and Nebel, 2005)."""

from collections.abc import Sequence

from foreplan.domain.rules import Axiom


class Unstratified(Exception):
    """A derived predicate depends on its own absence, so its rules have no one meaning."""

    def __init__(self, place: int, name: str, denied: str) -> None:
        through = "" if name == denied else f', which depends on "{name}"'
        super().__init__(
            f'the derived rules cannot be stratified: "{name}" needs the absence of '
            f'"{denied}"{through}.'
        )
        self.place = place
        """Which of the axioms closes the circle."""


def dependencies(axioms: Sequence[Axiom]) -> dict[str, set[str]]:
    """For each derived predicate, the derived predicates that it rests on, at any remove."""
    direct: dict[str, set[str]] = {axiom.name: set() for axiom in axioms}
    for axiom in axioms:
        direct[axiom.name].update(atom[0] for atom, _ in axiom.body.literals() if atom[0] in direct)
    found = {}
    for name in direct:
        seen, waiting = set[str](), [name]
        while waiting:
            new = direct[waiting.pop()] - seen
            seen |= new
            waiting += new
        found[name] = seen
    return found


def strata(axioms: Sequence[Axiom]) -> dict[str, int]:
    """Each predicate's stratum: none is below one that it needs, and each is above those it denies.

    Raises `Unstratified` if there is no such order.
    """
    below = dependencies(axioms)
    uses = [
        (place, axiom.name, atom[0], holds)
        for place, axiom in enumerate(axioms)
        for atom, holds in axiom.body.literals()
        if atom[0] in below
    ]
    for place, name, used, holds in uses:
        if not holds and name in below[used]:
            raise Unstratified(place, name, used)
    uses.sort(key=lambda use: len(below[use[1]]))
    levels, changed = dict.fromkeys(below, 0), True
    while changed:
        changed = False
        for _, name, used, holds in uses:
            if levels[name] < (least := levels[used] + (not holds)):
                levels[name], changed = least, True
    return levels
