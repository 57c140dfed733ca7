"""The learned domain as PDDL, with its evidence in words."""

from collections.abc import Iterator
from dataclasses import replace

from foreplan.core.words import counted, listed
from foreplan.domain.rules import Domain, written
from foreplan.learning.learner import Learner
from foreplan.learning.rule import TRUSTED, Rule
from foreplan.strips.writer import write_domain

_MOST = 12


def to_pddl(learner: Learner, domain: Domain | None = None) -> str:
    """The learner's domain, or a renamed or typed copy of it."""
    domain = domain or learner.domain()
    # Costs would shut out planners that read plain STRIPS, so reliability stays in the comments.
    # Where the problems minimise a cost, each step costs one.
    cost = (1,) if domain.functions else ()
    actions = {name: action._replace(cost=cost) for name, action in domain.actions.items()}
    notes = [f"Learned by foreplan from {counted(learner.observations, 'call')}."]
    evidence = {name: list(_evidence(learner.rules[name])) for name in actions}
    return write_domain(replace(domain, actions=actions), [*notes, *warnings(learner)], evidence)


def warnings(learner: Learner, most: int | None = None) -> Iterator[str]:
    """What a user should know before trusting the rules. Each list names `most` actions."""
    rules = sorted(learner.rules.items())
    rare = [f"{name} ({rule.support})" for name, rule in rules if rule.support and rule.rare]
    groups = {
        f"Seen too rarely to trust (fewer than {TRUSTED} successes)": rare,
        "Left out, never seen": [name for name, rule in rules if not rule.observations],
        "Left out, only ever failed": [n for n, r in rules if r.observations and not r.support],
        "Behaviour changed, earlier calls set aside": [n for n, r in rules if r.changed],
    }
    for title, names in groups.items():
        if names:
            yield f"{title}: {listed(names, most)}."
    if background := sorted(map(written, learner.background)):
        yield f"True in every state, and taken for granted: {listed(background, _MOST)}."
    if skipped := sorted(learner.vocabulary.skipped):
        yield f"Predicates ignored, as the signature lacks them: {listed(skipped, _MOST)}."


def _evidence(rule: Rule) -> Iterator[str]:
    yield (
        f"Evidence: {counted(rule.observations, 'call')} observed, {rule.failures:,} failed; "
        f"{rule.support:,} support the rule. Confidence {rule.confidence:.1f}, "
        f"reliability {rule.reliability:.0%}."
    )
    if rule.rare:
        yield "Seen too rarely to trust."
    if rule.changed:
        yield "Its behaviour changed: only the calls since then count."
    if rule.odd:
        yield f"{counted(rule.odd, 'call')} changed the state in another way."
    if needed := sorted(str(one) for group in rule.suspects if len(group) == 1 for one in group):
        yield f"Failed calls show that it needs {listed(needed, _MOST)}."
    if shares := [f"{one} {share:.0%}" for one, share in rule.frequencies.items() if share < 1]:
        yield f"Changes that do not always happen: {listed(shares, _MOST)}."
