"""Fallbacks as named stages, and those of GATS.

A planner takes the stages in order, and goes on to the next only if one has no plan. So the model
is asked only where nothing cheaper leads to the goal.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from foreplan.domain.rules import Literal
from foreplan.domain.terms import Atom
from foreplan.knowledge import drafting
from foreplan.knowledge.hypothesis import MODEL, Hypothesis
from foreplan.knowledge.layers import Layers
from foreplan.knowledge.store import MODEL_CONFIDENCE, Loosening
from foreplan.learning.guesses import optimistic
from foreplan.learning.rule import Rule

Context = TypeVar("Context")

_PROPOSALS = 3


class Attempt(NamedTuple):
    """What one search may use."""

    hypotheses: Sequence[Hypothesis] = ()
    barred: frozenset[Atom] = frozenset()
    """Calls to leave out. A variable in one stands for any object."""
    probes: Sequence[Atom] = ()
    """In place of a search: calls to make, only to see what they do."""


Stage = Callable[[Context], Iterable[Attempt]]


def attempts(stages: Iterable[Stage[Context]], context: Context) -> Iterator[Attempt]:
    """Those of each stage in turn, without any that was made before."""
    made = []
    for stage in stages:
        for attempt in stage(context):
            if attempt not in made:
                made.append(attempt)
                yield attempt


def known_rules(layers: Layers) -> Iterator[Attempt]:
    """Declared and learned rules, with any drafts in hand."""
    yield Attempt(layers.hypotheses())


def first_drafts(layers: Layers) -> Iterator[Attempt]:
    """A draft for every tool that neither rules nor logs cover."""
    layers.draft(layers.unknown() if layers.most_drafts else [], 1)
    yield _attempt(layers)


def attainable_needs(layers: Layers) -> Iterator[Attempt]:
    """Learned rules without the preconditions that no plan could meet."""
    yield _attempt(layers, _attainable(layers))


def drafts_for_rare_tools(layers: Layers) -> Iterator[Attempt]:
    """A rule from few calls is strict, so a draft may speak for the states that it rules out."""
    rules = [(tool, layers.knowledge.rule(tool)) for tool in layers.undeclared]
    layers.draft([tool for tool, rule in rules if rule and rule.rare], 1, if_wanted=True)
    yield from attainable_needs(layers)


def proven_needs(layers: Layers) -> Iterator[Attempt]:
    """Learned rules with only the preconditions that failures have shown to matter."""
    yield _attempt(layers, _proven)


def further_drafts(layers: Layers) -> Iterator[Attempt]:
    """New drafts for the unknown tools that the goal may depend on."""
    for count in range(2, layers.most_drafts + 1):
        layers.draft(layers.unknown(), count, if_wanted=True)
        yield from attainable_needs(layers)
        yield from proven_needs(layers)


def proposed_tools(layers: Layers) -> Iterator[Attempt]:
    """Tools that the model thinks of."""
    proposed = layers.knowledge.proposed
    while layers.may_propose and len(proposed) < _PROPOSALS:
        names = [tool.name for tool in layers.tools]
        if (tool := drafting.propose_tool(layers.model, layers.problem, names)) is None:
            return
        proposed[tool.name] = tool
        layers.draft([tool], 1)
        yield from attainable_needs(layers)


LOOSENING = (attainable_needs, drafts_for_rare_tools, proven_needs, further_drafts)
GATS = (known_rules, first_drafts, *LOOSENING, proposed_tools)


def _attempt(layers: Layers, loosening: Loosening | None = None) -> Attempt:
    return Attempt([*layers.hypotheses(loosening), *_stand_ins(layers)])


def _stand_ins(layers: Layers) -> Iterator[Hypothesis]:
    """Asked state by state, the model drafts nothing, and distances need a rule to go by.

    So an unknown tool is taken to add whatever no other tool does.
    """
    if layers.per_state:
        supplied = layers.supplied()
        for tool in layers.unknown():
            facts = layers.candidates.of(tool)
            gaps = [fact for fact in facts if fact[0] not in supplied] or facts
            yield Hypothesis(tool.restated((), tuple(map(Literal, gaps))), MODEL, MODEL_CONFIDENCE)


def _attainable(layers: Layers) -> Loosening:
    known = layers.supplied() | {"=", *[fact[0] for fact in layers.problem.init]}
    return lambda rule: tuple(
        need for need in rule.action.precondition if not need.holds or need.atom[0] in known
    )


def _proven(rule: Rule) -> tuple[Literal, ...]:
    return optimistic(rule).precondition
