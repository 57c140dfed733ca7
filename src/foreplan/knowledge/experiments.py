"""Guesses at what a tool does or needs, for a sandbox in which nothing known leads to the goal."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from foreplan.domain.rules import Action, Literal
from foreplan.domain.state import State
from foreplan.domain.syntax import as_changes, as_condition
from foreplan.domain.terms import Atom, is_variable
from foreplan.knowledge.candidates import Candidates, said_of, stems
from foreplan.knowledge.hypothesis import GUESS, Hypothesis
from foreplan.knowledge.relevance import relevant

_GUESS_CONFIDENCE = 0.1
# In steps: what makes an experiment less worth trying.
_UNRELATED, _UNDOES, _UNMENTIONED, _COINCIDENCE = 2, 3, 5, 20


def guess_effects(
    unknown: Sequence[Action],
    known: Sequence[Hypothesis],
    goal: Sequence[Literal],
    candidates: Candidates | None,
    blind: bool,
) -> Iterator[Hypothesis]:
    """That a tool of which nothing is known supplies what the goal lacks.

    Its words must suggest so, unless the guess is `blind` and the tool marked reversible. With
    `candidates`, it is taken to need the other facts that its words suggest.
    """
    supplied = {(atom[0], holds) for rule in known for atom, holds in rule.action.effect}
    needed = [need for rule in relevant(known, goal) for need in rule.action.precondition]
    gaps = [need for need in (*goal, *needed) if (need.atom[0], need.holds) not in supplied]
    for tool in unknown:
        words, own = stems(f"{tool.name} {tool.description}"), tool.parameters[: tool.arity]
        apart = [Literal(("=", a, b), False) for (a, _), (b, _) in combinations(own, 2)]
        effects = (
            Literal(fact, holds)
            for atom, holds in gaps
            for parameters in dict.fromkeys([tool.parameters, own])
            for fact in said_of(atom, parameters)
        )
        for effect in dict.fromkeys(effects):
            about = stems(" ".join(term for term in effect.atom if not is_variable(term)))
            fit = len(about & words) + len(about & stems(tool.name))
            if tool.irreversible or not (fit or (blind and tool.irreversible is False)):
                continue
            fit += not set(effect.atom).isdisjoint(tool.results)
            facts = candidates.of(tool) if candidates else ()
            needs = [Literal(f) for f in facts if f != effect.atom and stems(f[0]) & words]
            yield Hypothesis(
                tool.restated((*needs, *apart), (effect,)),
                GUESS,
                _GUESS_CONFIDENCE,
                penalty=_UNRELATED / (1 + fit),
                experiment=f"guessing that {tool.name} does {as_changes([effect])[0]}",
            )


def suspects(
    tool: Action, call: Atom, failures: Sequence[State], attainable: Sequence[Literal]
) -> dict[Literal, float]:
    """The attainable conditions that every failure lacked, each with how unlikely a cause it is."""
    words = stems(tool.description)
    return {
        need: _UNDOES * (not need.holds)
        + _UNRELATED * (not set(need.atom[1:]) <= set(call))
        + _UNMENTIONED * words.isdisjoint(stems(need.atom[0]))
        for need in attainable
        if not any(state.holds(need) for state in failures)
    }


def guess_preconditions(
    rule: Hypothesis,
    call: Atom,
    failures: Sequence[State],
    attainable: Sequence[Literal],
    now: State,
) -> Iterator[Hypothesis]:
    """That a failed call has one more precondition: some fact that none of its failures had."""
    tool = rule.action
    by_chance = suspects(tool, call, failures, failures[-1].changes_to(now))
    penalties = {need: penalty + _COINCIDENCE for need, penalty in by_chance.items()}
    for need, penalty in (penalties | suspects(tool, call, failures, attainable)).items():
        yield rule._replace(
            action=tool.restated((*tool.precondition, need), tool.effect),
            assumed=(*rule.assumed, need),
            base=rule.base or tool,
            only=call[1:],
            penalty=penalty + len(failures),
            experiment=f"trying whether {tool.name} needs {as_condition(need)}",
        )
