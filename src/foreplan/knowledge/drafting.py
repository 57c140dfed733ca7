"""GATS's layer L3: what a model thinks a tool does.

The model only scores statements that are put to it, so whatever it answers is a valid rule.
"""

import math
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from foreplan.core.model import Chat, Generate, Score
from foreplan.domain.rules import Action, Literal, RuleProblem
from foreplan.domain.syntax import as_call
from foreplan.domain.terms import Atom, bound
from foreplan.lm.meter import Meter
from foreplan.lm.sampling import read_replies
from foreplan.system.resources import package_text

T = TypeVar("T")

NOTHING = "nothing"
FAILS = " fails."
_LEAD = "It"
# A statement is believed if it is at least this share as likely as the best of its kind.
_NEAR_BEST = math.log(0.4)
_MOST_FACTS = 6

_BAKE = "Tool: bake_loaf(?loaf, ?oven)\nDescription: Bake a shaped loaf in a hot oven."
_WATER = "Tool: water_plant(?plant)\nDescription: Water a plant, which empties the full can."
_DRAFT_EXAMPLES = (
    (_BAKE, "It needs shaped(?loaf)."),
    (_WATER, "It adds watered(?plant)."),
    (_BAKE, "It removes nothing."),
    (_WATER, "It removes can_full."),
    (_BAKE, "It needs hot(?oven)."),
    (_BAKE, "It adds baked(?loaf)."),
)
_GOAL_EXAMPLES = (
    ("Request: Please bake the rye loaf.", "It adds baked(rye)."),
    ("Request: Make sure that oven1 is no longer hot.", "It removes hot(oven1)."),
    ("Request: The fern could do with some water.", "It adds watered(fern)."),
)
_PREDICT_EXAMPLES = (
    (
        f"{_BAKE}\nFacts: hot(oven1); shaped(rye).\nCall: bake_loaf(rye, oven1)",
        "It adds baked(rye).",
    ),
    (f"{_WATER}\nFacts: dry(fern).\nCall: water_plant(fern)", "It fails."),
    (f"{_WATER}\nFacts: can_full.\nCall: water_plant(fern)", "It removes can_full."),
)


def introduced(tool: Action) -> str:
    head = as_call((tool.name, *[name for name, _ in tool.parameters]))
    return f"Tool: {head}\nDescription: {' '.join(tool.description.split()) or 'none'}"


def draft_rules(
    model: Meter, wanted: Sequence[tuple[Action, Sequence[Atom], Sequence[Action]]]
) -> list[Action]:
    """One call for each tool, given its candidate facts and the drafts that led nowhere."""
    verbs = ("needs", "adds", "removes")
    requests = []
    for tool, facts, earlier in wanted:
        doubts = [f"Doubtful: {_summary(draft)}" for draft in earlier]
        case = "\n".join([introduced(tool), *doubts])
        prompt = Chat(case, package_text(__package__, "draft.txt"), _DRAFT_EXAMPLES, _LEAD)
        requests.append(Score(prompt, tuple(_statements(verbs, facts)), several=True))
    drafts = []
    for (tool, facts, _), reply in zip(wanted, model.answer(requests), strict=True):
        needs, adds, removes = _believed(reply.logprobs, facts, len(verbs))
        # What a tool brings about is not also what it needs, or undoes.
        precondition = tuple(Literal(fact) for fact in needs if fact not in adds)
        drafts.append(tool.restated(precondition, _changes(adds, removes)))
    return drafts


def predict_call(
    model: Meter, tool: Action, facts: Sequence[Atom], state: frozenset[Atom], call: Atom
) -> tuple[Literal, ...] | None:
    """The paper's way: one call for each state and action. None if the call would fail."""
    ground = list(dict.fromkeys(bound(fact, tool.binding(call[1:])) for fact in facts))
    case = f"{introduced(tool)}\nFacts: {_all(sorted(state))}.\nCall: {as_call(call)}"
    prompt = Chat(case, package_text(__package__, "predict.txt"), _PREDICT_EXAMPLES, _LEAD)
    statements = (*_statements(("adds", "removes"), ground), FAILS)
    (reply,) = model.answer([Score(prompt, statements, several=True)])
    *scores, fails = reply.logprobs
    return None if fails >= max(scores) else _changes(*_believed(scores, ground, 2))


def choose_goal(
    model: Meter, words: str, to_add: Sequence[Atom], to_remove: Sequence[Atom]
) -> list[Literal]:
    """Those of the given changes that a request in plain words asks for."""
    request = f"Request: {' '.join(words.split())}"
    prompt = Chat(request, package_text(__package__, "goal.txt"), _GOAL_EXAMPLES, _LEAD)
    facts = [*to_add, *to_remove]
    statements = [*_statements(("adds",), to_add)[:-1], *_statements(("removes",), to_remove)[:-1]]
    (reply,) = model.answer([Score(prompt, (*statements, f" asks {NOTHING}."), several=True)])
    (places,) = _believed(reply.logprobs, range(len(facts)), 1)
    return [Literal(facts[place], place < len(to_add)) for place in sorted(places)]


def propose_tool(model: Meter, problem: RuleProblem, known: Iterable[str]) -> Action | None:
    """A tool outside the declared set, with a name and a description but no rules yet."""
    names = list(known)

    def read(reply: str) -> Action | None:
        found = re.match(r"\W*([A-Za-z][\w-]{0,63})[^:]*:\s*(\S.*)", reply)
        if not found or found[1] in names:
            return None
        return Action(found[1], (), (), (), (1,), found[2].strip(), has_rules=False)

    goal = _all([atom for atom, holds in problem.wanted if holds])
    case = f"Tools: {', '.join(names)}\nFacts: {_all(problem.init)}.\nGoal: {goal}."
    shown = (
        (
            "Tools: shape_loaf, bake_loaf\nFacts: dough(rye).\nGoal: baked(rye).",
            "New tool: heat_oven: Makes the oven hot.",
        ),
    )
    prompt = Chat(case, package_text(__package__, "propose.txt"), shown, "New tool:")
    return read_replies(model, [Generate(prompt, ("\n",), 64)], read)[0][0]


def _statements(verbs: Sequence[str], facts: Sequence[Atom]) -> list[str]:
    return [f" {verb} {fact}." for verb in verbs for fact in (*map(as_call, facts), NOTHING)]


def _believed(scores: Sequence[float], facts: Sequence[T], verbs: int) -> list[list[T]]:
    """For each verb, the facts that beat "nothing" and come near the best."""
    found = []
    for start in range(0, verbs * (len(facts) + 1), len(facts) + 1):
        *some, nothing = scores[start : start + len(facts) + 1]
        ranked = sorted(zip(some, facts, strict=True), key=lambda pair: -pair[0])[:_MOST_FACTS]
        found.append([f for s, f in ranked if s > nothing and s >= ranked[0][0] + _NEAR_BEST])
    return found


def _changes(adds: Sequence[Atom], removes: Sequence[Atom]) -> tuple[Literal, ...]:
    return (*map(Literal, adds), *[Literal(fact, False) for fact in removes if fact not in adds])


def _summary(draft: Action) -> str:
    added, removed = (
        [atom for atom, holds in draft.effect if holds == way] for way in (True, False)
    )
    needs = _all([atom for atom, _ in draft.precondition])
    return f"it needs {needs}, adds {_all(added)}, and removes {_all(removed)}."


def _all(facts: Iterable[Atom]) -> str:
    return "; ".join(map(as_call, facts)) or NOTHING
