"""A goal in plain words, read by a model."""

import re
from collections.abc import Iterator
from itertools import islice, product

from foreplan.agent.tools.toolbox import Toolbox
from foreplan.core.errors import InputError
from foreplan.domain.rules import Literal
from foreplan.domain.secrets import has_secret, is_secret_name
from foreplan.domain.state import State
from foreplan.domain.terms import Atom, Variable, bound, variables_of
from foreplan.knowledge.candidates import MAX_CANDIDATES, stems
from foreplan.knowledge.drafting import choose_goal
from foreplan.knowledge.store import Knowledge
from foreplan.lm.meter import Meter


def goal_from_words(
    words: str, toolbox: Toolbox, knowledge: Knowledge, state: State, model: Meter
) -> list[Literal]:
    """The model chooses among known facts. It sees no tool's description, result or secret."""
    if model.is_control:
        raise InputError(
            f'a goal in plain words needs a model. Or give facts, such as "live(api)", not '
            f"{words!r:.80}."
        )
    facts = sorted(fact for fact in state.facts if not has_secret(fact))
    learned = [rule.action for rule in knowledge.learner.rules.values()]
    effects = [e for action in (*toolbox.actions.values(), *learned) for e in action.effect]
    patterns = [*[atom for atom, holds in effects if holds], *toolbox.patterns]
    if toolbox.undeclared:
        patterns += [(f[0], *[Variable(f"?{n}") for n in range(1, len(f))]) for f in facts]
    patterns = [atom for atom in dict.fromkeys(patterns) if not is_secret_name(atom[0])]
    objects = {name for fact in facts for name in fact[1:]}
    objects.update(name for parameter in toolbox.types.values() for name in parameter.choices)
    named = [o for o in sorted(objects) if re.search(rf"(?i)(?<!\w){re.escape(o)}(?!\w)", words)]
    wanted = (fact for pattern in patterns for fact in _filled(pattern, named or sorted(objects)))
    removable = {atom[0] for atom, holds in effects if not holds}
    changes = [*map(Literal, dict.fromkeys(wanted))]
    changes += [Literal(fact, False) for fact in facts if fact[0] in removable]
    said = stems(words)
    changes.sort(key=lambda change: -len(said & stems(" ".join(change.atom))))
    to_add, to_remove = (
        [atom for atom, holds in changes[:MAX_CANDIDATES] if holds == way] for way in (True, False)
    )
    return choose_goal(model, words, to_add, to_remove) if changes else []


def _filled(pattern: Atom, objects: list[str]) -> Iterator[Atom]:
    variables = variables_of([pattern])
    for values in islice(product(objects, repeat=len(variables)), MAX_CANDIDATES):
        yield bound(pattern, dict(zip(variables, values, strict=True)))
