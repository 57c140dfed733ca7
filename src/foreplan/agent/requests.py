"""Which steps need approval, and the words in which it is asked for."""

from collections.abc import Iterator, Mapping, Sequence

from foreplan.agent.entry import Entry
from foreplan.agent.outcome import Request
from foreplan.agent.plans import Move
from foreplan.agent.timeline import in_brief
from foreplan.agent.tools.tool import Tool
from foreplan.domain.syntax import as_call, as_changes, as_condition
from foreplan.domain.terms import Secret
from foreplan.knowledge.hypothesis import MODEL
from foreplan.learning.rule import TRUSTED

_ENDINGS = {
    "done": "was made already",
    "error": "raised an error, and may yet have taken effect",
    "timeout": "timed out, and may yet have taken effect",
    "interrupted": "was cut short, and may yet have taken effect",
    "no_effect": "returned with no effect so far, and may yet have one",
    "differed": "was made already, and did not go as predicted",
}


def request_for(
    move: Move, repeated: Sequence[Entry], tool: Tool, given: Mapping[str, str], may_guess: bool
) -> Request | None:
    """The question to ask before a step, if there is one.

    Args:
        repeated: The earlier calls whose work it might do again.
        given: The run's own arguments for the tool.
        may_guess: Whether the run has experiments left.
    """
    call, action = as_call(move.call), move.action
    repeats = {
        f"{'the same call' if entry.footprint.call == call else entry.footprint.call} "
        f"{_ENDINGS[entry.status or 'interrupted']}": None
        for entry in repeated
    }
    guesses = list(_guesses(move, may_guess))
    if not (reasons := [*repeats, *_hazards(move), *guesses]):
        return None
    derived = {name for name, _ in action.parameters[action.arity :]}
    conditions = [
        as_condition(need.under(move.binding))
        for need in action.precondition
        if need.atom[0] != "=" and not derived.isdisjoint(need.atom)
    ]
    conditions += [f"{name}={value}" for name, value in given.items() if name in tool.optional]
    arguments = dict(zip(tool.parameters, move.values, strict=False)) | dict(given)
    return Request(
        "repeat" if repeats else "guess" if guesses else "step",
        call,
        "; ".join(reasons),
        action.name,
        {name: str(value) for name, value in arguments.items()},
        repeats=tuple(entry.id for entry in repeated),
        effects=tuple(as_changes([*move.predicted, *move.risks])),
        conditions=tuple(conditions),
        secrets=tuple(v for v in (*move.values, *given.values()) if isinstance(v, Secret)),
    )


def risk_of(move: Move, may_guess: bool) -> str:
    """Why the step needs approval, whatever the journal holds. Empty if it needs none."""
    return "; ".join([*_hazards(move), *_guesses(move, may_guess)])


def ignores_logs(move: Move) -> bool:
    """Whether the step does without a fact that enough logged successes all had."""
    return bool(move.lacks) and move.rule.support >= TRUSTED


def _hazards(move: Move) -> Iterator[str]:
    if move.action.irreversible:
        yield "it is irreversible"
    elif move.action.irreversible is None and not move.action.has_rules:
        yield "it has no declared rules, so it may be irreversible"
    if move.losses:
        yield f"it takes away {in_brief(list(map(as_call, move.losses)))}"


def _guesses(move: Move, may_guess: bool) -> Iterator[str]:
    rule, action = move.rule, move.action
    is_reversible = action.irreversible is False
    if ignores_logs(move) and not (may_guess and is_reversible):
        lacking = in_brief(list(map(as_condition, move.lacks)))
        yield f"it does without {lacking}, which {rule.support} logged successes had"
    if is_reversible:
        return
    if rule.source == MODEL:
        yield "it rests on a model's draft"
    elif rule.experiment and (action.irreversible or not action.has_rules or move.losses):
        yield f"the agent is {rule.experiment}"
    elif move.is_speculative and move.is_drastic:
        needed = in_brief(list(map(as_condition, move.served)))
        yield f"it is only suspected that a later step needs {needed}"
