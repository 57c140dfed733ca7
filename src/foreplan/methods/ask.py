"""`ask`: one question, one method, one answer."""

from dataclasses import replace
from typing import NamedTuple, Unpack

from foreplan.core.answer import Answer
from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.core.errors import InputError
from foreplan.core.model import LanguageModel
from foreplan.methods.call import Call
from foreplan.methods.options import Options
from foreplan.methods.registry import FOR_QUESTIONS
from foreplan.system.files import FilePath
from foreplan.tasks.logic.question import LogicQuestion
from foreplan.tasks.maths.question import MathQuestion
from foreplan.tasks.questions.question import Question

TASKS = {"math": MathQuestion, "logic": LogicQuestion}


class Asking(NamedTuple):
    """One call of `ask`, as a method sees it."""

    call: Call
    question: Question


def as_question(text: str, task: str) -> Question:
    if task not in TASKS:
        raise InputError(f'task must be one of {", ".join(TASKS)}, not "{task}".')
    return TASKS[task](text)


def ask(
    question: str | Question,
    model: LanguageModel | FilePath,
    *,
    task: str = "math",
    method: str = "rap",
    time_limit: float | Deadline | None = None,
    seed: int = 0,
    record: bool | int = False,
    **options: Unpack[Options],
) -> Answer:
    """Answer a question step by step. Nothing checks the answer: it is the model's.

    Args:
        question: A word problem with a number as its answer; or, for `task="logic"`, some facts
            and then a claim to judge true or false.
        model: A loaded model or its name.
        method: `rap`, `cot`, `sc`, `pass@k`, `ltm`, `ltm-sc`, `tot-bfs` or `tot-dfs`.
        time_limit: Seconds, not counting the loading of a model.
        seed: The same seed gives the same result.
        record: Keep the search in `.search`, for `write_report`. A number limits its edges.
        options: Such as `iterations=5`, `pick="best"` or `rewards={"confidence": 0}`.

    Raises:
        InputError: The question, model or options cannot be used.
        ModelError: The model failed.
    """
    question = as_question(question, task) if isinstance(question, str) else question
    call = Call(method, FOR_QUESTIONS, model, time_limit, seed, options, record)
    try:
        answer: Answer = call.method.load()(Asking(call, question))
    except OutOfBudget as limit:
        answer = Answer("budget", reason=str(limit))
    answer = replace(answer, **call.spent())
    if call.recorder:
        from foreplan.methods.recordings import of_answer

        answer = replace(answer, search=of_answer(call.recorder, question))
    return answer
