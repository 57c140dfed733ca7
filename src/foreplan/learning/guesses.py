"""Optimistic versions of a rule: as few preconditions as its failures allow."""

from collections.abc import Iterable, Sequence
from random import Random

from foreplan.domain.rules import Action, Literal
from foreplan.learning.rule import Rule


def optimistic(rule: Rule, *, linked: bool = True, random: Random | None = None) -> Action:
    """The rule without every precondition that nothing shows it to need.

    It keeps what the action deletes, and one suspect of each failure. With `linked`, it also
    keeps enough to tie the parameters together, or grounding would try all their combinations.
    `random` picks among the versions that the evidence allows.
    """
    action = rule.action
    deleted = {atom for atom, holds in action.effect if not holds}

    def likelihood(literal: Literal) -> tuple[float, int]:
        """A real precondition is among the suspects of many failures."""
        failures = sum(literal in suspects for suspects in rule.suspects)
        return (failures + 0.5) * (random.random() if random else 1), -len(literal.atom)

    order = sorted(action.precondition, key=likelihood)
    kept = set(order)
    variables = [name for name, _ in action.parameters]
    groups = _groups(variables, kept)
    for literal in order:
        rest = kept - {literal}
        needed = literal.atom in deleted or any(map(rest.isdisjoint, rule.suspects))
        if not needed and not (linked and _groups(variables, rest) > groups):
            kept = rest
    return action._replace(precondition=tuple(one for one in action.precondition if one in kept))


def _groups(variables: Sequence[str], literals: Iterable[Literal]) -> int:
    """Into how many unrelated parts the literals divide the variables."""
    group = {name: frozenset([name]) for name in variables}
    for atom, holds in literals:
        if holds and len(atom) > 2 and atom[0] != "=":
            joined = frozenset[str]().union(*[group[term] for term in atom[1:] if term in group])
            group.update(dict.fromkeys(joined, joined))
    return len(set(group.values()))
