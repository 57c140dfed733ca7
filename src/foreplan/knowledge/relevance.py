"""Which rules a goal may depend on, going by the names of facts alone."""

from collections.abc import Container, Iterable, Sequence

from foreplan.domain.rules import Literal
from foreplan.knowledge.corrections import Need
from foreplan.knowledge.hypothesis import Hypothesis


def relevant(
    hypotheses: Sequence[Hypothesis], goal: Iterable[Literal], restored: Container[str] = ()
) -> list[Hypothesis]:
    """Those that serve the goal, or put back a fact of a `restored` predicate that those remove."""
    suppliers: dict[Need, list[Hypothesis]] = {}
    for hypothesis in hypotheses:
        for atom, holds in hypothesis.action.effect:
            suppliers.setdefault((atom[0], holds), []).append(hypothesis)
    wanted, kept = list(goal), set()
    for atom, holds in wanted:
        for hypothesis in suppliers.pop((atom[0], holds), ()):
            kept.add(id(hypothesis))
            wanted += hypothesis.action.precondition
            if restored:
                effect = hypothesis.action.effect
                wanted += [Literal(fact) for fact, on in effect if not on and fact[0] in restored]
    return [hypothesis for hypothesis in hypotheses if id(hypothesis) in kept]
