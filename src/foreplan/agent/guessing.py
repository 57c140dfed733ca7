"""What to try when nothing that is known leads to the goal."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from foreplan.agent.facts import as_changes, as_condition
from foreplan.agent.searching import Option, Searcher, relevant
from foreplan.agent.tools import Tool
from foreplan.strips.facts import State
from foreplan.strips.rules import Atom, Literal
from foreplan.tasks.tools.candidates import Candidates, said_of, stems
from foreplan.worlds.knowledge import Belief

GUESS = "guess"

_GUESS_CONFIDENCE = 0.1
# In steps: what makes an experiment less worth trying.
_UNRELATED, _UNDOES, _UNMENTIONED, _COINCIDENCE = 2, 3, 5, 20


def hopes(
    searcher: Searcher,
    unknown: Sequence[Tool],
    known: Sequence[Option],
    goal: Sequence[Literal],
    candidates: Candidates | None,
    blind: bool,
) -> Iterator[Option]:
    """That a tool of which nothing is known supplies what the goal lacks.

    Its words must suggest so, unless the guess is `blind` and the tool marked reversible. With
    `candidates`, it is taken to need the other facts that its words suggest.
    """
    supplied = {(a[0], holds) for option in known for a, holds in option.belief.action.effect}
    needed = [need for one in relevant(known, goal) for need in one.belief.action.precondition]
    gaps = [one for one in (*goal, *needed) if (one.atom[0], one.holds) not in supplied]
    for tool in unknown:
        action, words = tool.action, stems(f"{tool.name} {tool.action.description}")
        own = action.parameters[: len(tool.parameters)]
        apart = [Literal(("=", a, b), False) for (a, _), (b, _) in combinations(own, 2)]
        wishes = (
            Literal(fact, holds)
            for atom, holds in gaps
            for parameters in {action.parameters: None, own: None}
            for fact in said_of(atom, parameters)
        )
        for wish in dict.fromkeys(wishes):
            about = stems(" ".join(term for term in wish.atom if term[:1] != "?"))
            fit = len(about & words) + len(about & stems(tool.name))
            if tool.irreversible or not (fit or (blind and not tool.risk)):
                continue
            fit += not set(wish.atom).isdisjoint(tool.outputs)
            facts = candidates.of(action) if candidates else ()
            needs = [Literal(f) for f in facts if f != wish.atom and stems(f[0]) & words]
            hope = action._replace(precondition=(*needs, *apart), effect=(wish,))
            option = searcher.option(tool, Belief(hope, GUESS, _GUESS_CONFIDENCE))
            trial = f"guessing that {tool.name} does {as_changes([wish])[0]}"
            yield option.dearer(_UNRELATED / (1 + fit))._replace(trial=trial)


def experiments(
    searcher: Searcher,
    option: Option,
    failures: Mapping[Atom, Sequence[State]],
    within_reach: Sequence[Literal],
    state: State,
) -> Iterator[Option]:
    """That a failed call has one more precondition: some fact that none of its failures had."""
    tool, belief = option.tool, option.belief
    words = stems(tool.action.description)
    for call, states in failures.items():
        ever, always = states[0].union(*states), states[0].intersection(*states)
        by_chance = [*map(Literal, sorted(state - ever))]
        by_chance += [Literal(fact, False) for fact in sorted(always - state)]
        untried = [(a, on) for a, on in within_reach if (a not in ever if on else a in always)]
        for atom, holds in dict.fromkeys([*untried, *by_chance]):
            need = Literal(atom, holds)
            action = belief.action._replace(precondition=(*belief.action.precondition, need))
            one = searcher.option(tool, belief._replace(action=action), option.base)
            doubt = _UNDOES * (not holds) + _UNRELATED * (not set(atom) - {atom[0]} <= set(call))
            doubt += _UNMENTIONED * words.isdisjoint(stems(atom[0]))
            doubt += _COINCIDENCE * (need not in untried) + len(states)
            trial = f"trying whether {tool.name} needs {as_condition(need)}"
            version = one.version._replace(only=call[1:], barred=option.version.barred)
            yield one._replace(version=version, trial=trial).dearer(doubt)
