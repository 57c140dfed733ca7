"""The reader of plans, and `validate`."""

import os
import re
from collections.abc import Iterable, Iterator

from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.words import counted
from foreplan.domain.rules import RuleProblem
from foreplan.domain.terms import Atom
from foreplan.strips.check import Verdict, check
from foreplan.strips.sexpr import without_comments
from foreplan.system.files import FilePath, Source, read_source

# What planners and people put around a step: "0.000: (a b) [1]", "3. (a b)", "step 3: a b",
# "- (a b)". LPG's "[D:1; C:2]" has lost its end as a comment.
_LABEL = re.compile(
    r"\s*(?:(?:(?:step\s*)?\d+(?:\.\d+)?\s*(?::|[.)](?=[\s(]))|[-*]\s)\s*)?", re.IGNORECASE
)
_DURATION = re.compile(r"\[(?:[\d.]+\]|D:[\d.]+)$")
_CALL = re.compile(r"([^\s()]++)\s*+\(([^()]*+)\)")


def validate(problem: RuleProblem, plan: FilePath | Iterable[str]) -> Verdict:
    """Replay a plan: a file, or steps such as `"(stack a b)"`."""
    if not isinstance(problem, RuleProblem):
        raise InputError("validate takes a problem from load_problem or parse_problem.")
    if isinstance(plan, str | os.PathLike):
        source = read_source(plan)
    else:
        source = Source("plan", "\n".join(plan))
    return check(problem, list(read_plan(source, problem)))


def read_plan(source: Source, problem: RuleProblem) -> Iterator[Atom]:
    source = without_comments(source)
    for line in re.finditer(r".+", source.text):
        text = _DURATION.sub("", _LABEL.sub("", line[0], count=1).rstrip()).rstrip()
        try:
            yield from (read_step(step, problem) for step in _steps(text, problem))
        except InputError as error:
            raise source.error(line.start() + line[0].find(text), str(error)) from None


def _steps(text: str, problem: RuleProblem) -> list[str]:
    """The steps on one line, without their brackets."""
    inner = text[1:-1].strip() if text.startswith("(") and text.endswith(")") else text
    # A tool's name may hold brackets of its own.
    if not re.search("[()]", inner) or _action_name(inner, problem):
        return [inner] if text else []
    if call := _CALL.fullmatch(text):
        return [f"{call[1]} {call[2].replace(',', ' ')}"]
    if not re.fullmatch(r"(\([^()]*\)\s*)+", text):
        raise InputError(f'expected a step such as "(stack a b)", not "{text}".')
    return re.findall(r"\(([^()]*)\)", text)


def read_step(text: str, problem: RuleProblem) -> Atom:
    """The step that `stack a b` names, in any letter case."""
    actions = problem.domain.actions
    name, arguments = _action_name(text.strip(), problem), []
    if name is None:
        first, *arguments = text.split() or [""]
        name = _action_name(first, problem)
        if name is None:
            raise InputError(f'unknown action "{first}".{did_you_mean(first, actions)}')
    parameters = actions[name].parameters
    if len(arguments) != len(parameters):
        wanted = counted(len(parameters), "argument")
        raise InputError(f'"{name}" takes {wanted}, not {len(arguments)}.')
    arguments = [value if value in problem.objects else value.lower() for value in arguments]
    for value, (variable, kind) in zip(arguments, parameters, strict=True):
        if value not in problem.objects:
            raise InputError(f'undeclared object "{value}".{did_you_mean(value, problem.objects)}')
        if problem.objects[value].isdisjoint(kind):
            raise InputError(
                f'wrong type: {variable} of "{name}" must be of type {" or ".join(kind)}, '
                f'and "{value}" is not.'
            )
    return (name, *arguments)


def _action_name(text: str, problem: RuleProblem) -> str | None:
    actions = problem.domain.actions
    if text in actions:
        return text
    alike = [name for name in actions if name.lower() == text.lower()]
    if len(alike) > 1:
        raise InputError(f'"{text}" could be {" or ".join(alike)}: match the letter case.')
    return alike[0] if alike else None
