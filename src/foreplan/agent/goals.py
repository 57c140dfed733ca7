"""A goal, from facts or from plain words."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import islice, product

from foreplan.agent.experience import Experience
from foreplan.agent.facts import is_variable, read_literal, variables_in
from foreplan.core.errors import InputError
from foreplan.lm.meter import Meter
from foreplan.strips.facts import Fact, State
from foreplan.strips.rules import Atom, Literal, bound
from foreplan.tasks.tools.candidates import MAX_CANDIDATES, stems
from foreplan.tasks.tools.drafting import read_goal

Goal = str | Iterable[Fact]

_ONE_FACT = re.compile(r"\s*(not\s+)?([^\s()]+(\(.*\))?|\(.*\))\s*", re.DOTALL)


def is_words(goal: Goal) -> bool:
    """A lone text is a request in plain words, unless it is written as one fact."""
    return isinstance(goal, str) and bool(goal.strip()) and not _ONE_FACT.fullmatch(goal)


def read_facts(goal: Goal) -> list[Literal]:
    if not isinstance(goal, Iterable) or not goal:
        raise InputError(f'a goal is a list of facts such as "live(api)", not {goal!r:.80}.')
    literals = list(dict.fromkeys(map(read_literal, [goal] if isinstance(goal, str) else goal)))
    affirmed = variables_in(one for one in literals if one.holds)
    if loose := [name for name in variables_in(literals) if name not in affirmed]:
        raise InputError(f'"{loose[0]}" must also stand in a fact of the goal that has no "not".')
    if not literals:
        raise InputError("the goal has no facts.")
    return literals


def known_names(experience: Experience, state: State) -> set[str]:
    """Of the facts that can be observed, as far as the agent has been told or has seen."""
    actions = experience.domain.actions.values()
    changed = [atom for action in actions for atom, _ in action.effect]
    return {atom[0] for atom in (*changed, *experience.patterns, *state)}


def check_absences(goal: list[Literal], experience: Experience, state: State) -> None:
    """A misspelt fact never holds, so `not` before it would be a success at once."""
    for name in [atom[0] for atom, holds in goal if not holds]:
        known = known_names(experience, state)
        # "unlocked" is no slip for "locked".
        others = sorted(one for one in known if not (one.endswith(name) or name.endswith(one)))
        if name not in known and (close := get_close_matches(name, others, 1, 0.8)):
            raise InputError(
                f'the goal denies "{name}", which no effect or observation names. '
                f'Did you mean "{close[0]}"? If not, list it in facts.'
            )


def from_words(words: str, experience: Experience, state: State, model: Meter) -> list[Literal]:
    """The model chooses among known facts. It sees no tool's description and no result."""
    if model.is_control:
        raise InputError(
            f'a goal in plain words needs a model. Or give facts, such as "live(api)", not '
            f"{words!r:.80}."
        )
    learned = [rule.action for rule in experience.knowledge.learner.rules.values()]
    actions = [*experience.domain.actions.values(), *learned]
    effects = [literal for action in actions for literal in action.effect]
    patterns = [*[atom for atom, holds in effects if holds], *experience.patterns]
    if experience.undeclared:
        patterns += [(f[0], *[f"?{n}" for n in range(1, len(f))]) for f in sorted(state)]
    objects = {name for fact in state for name in fact[1:]}
    objects.update(name for kind in experience.kinds for name in kind.choices)
    named = [o for o in sorted(objects) if re.search(rf"(?i)(?<!\w){re.escape(o)}(?!\w)", words)]
    wanted = (f for one in dict.fromkeys(patterns) for f in _filled(one, named or sorted(objects)))
    removable = {atom[0] for atom, holds in effects if not holds}
    changes = [*map(Literal, dict.fromkeys(wanted))]
    changes += [Literal(fact, False) for fact in sorted(state) if fact[0] in removable]
    said = stems(words)
    changes.sort(key=lambda change: -len(said & stems(" ".join(change.atom))))
    to_add, to_remove = (
        [atom for atom, holds in changes[:MAX_CANDIDATES] if holds == way] for way in (True, False)
    )
    return read_goal(model, words, to_add, to_remove) if changes else []


def _filled(pattern: Atom, objects: list[str]) -> Iterator[Atom]:
    variables = list(dict.fromkeys(filter(is_variable, pattern[1:])))
    for values in islice(product(objects, repeat=len(variables)), MAX_CANDIDATES):
        yield bound(pattern, dict(zip(variables, values, strict=True)))
