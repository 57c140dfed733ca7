"""`foreplan ask`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from foreplan.cli.options import add_options, loader, options_in
from foreplan.cli.terminal import add_command, effort, show, show_json
from foreplan.methods.registry import FOR_QUESTIONS, find_method

if TYPE_CHECKING:
    from foreplan.cli.terminal import Commands
    from foreplan.core.answer import Answer


def declare(commands: "Commands") -> None:
    parser = add_command(
        commands,
        "ask",
        "answer a maths or logic question, step by step",
        '"A box holds 12 eggs. How many are in 4 boxes?" --model NAME',
        '"Cats purr. Tom is a cat. True or false: Tom purrs." --task logic --model NAME',
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("question", metavar="QUESTION")
    add("--task", choices=["math", "logic"], default="math", help="the kind of question (math)")
    add("--method", default="rap", metavar="M", help=f"{', '.join(FOR_QUESTIONS)} (rap)")
    add("--json", action="store_true", help="print the answer as one JSON object")
    add_options(parser, FOR_QUESTIONS.values())


def run(given: Namespace) -> int:
    from foreplan.methods.ask import as_question, ask
    from foreplan.methods.options import checked

    question, options = as_question(given.question, given.task), options_in(given)
    # Before the model, which is slow to load.
    method = find_method(given.method, FOR_QUESTIONS, given.model is not None)
    checked(options, method.usable, given.method)
    model = loader(given)(given.model)
    answer = ask(
        question,
        model,
        method=given.method,
        time_limit=given.time_limit,
        seed=given.seed,
        **options,
    )
    if given.json:
        show_json(answer.to_dict())
    else:
        show(as_text(answer))
    return 0 if answer else 1


def as_text(answer: "Answer") -> str:
    lines = []
    for number, step in enumerate(answer.steps, 1):
        notes = [] if step.confidence is None else [f"confidence {step.confidence:.0%}"]
        if "self_evaluation" in step.rewards:
            notes.append(f"self-evaluation {step.rewards['self_evaluation']:.0%}")
        parts = [step.action, step.outcome, notes and f"({', '.join(notes)})"]
        lines.append(f"{number}. " + "\n   ".join(map(str, filter(None, parts))))
    if answer:
        votes = ", ".join(f"{one} ({share:.0%})" for one, share in answer.votes.items())
        lines += ["", f"Answer: {answer.answer} (the model's; not verified)", f"Vote: {votes}"]
    else:
        lines.append(f"No answer ({answer.status}): {answer.reason}")
    if answer and answer.reason:
        lines.append(f"Stopped early: {answer.reason}")
    return "\n".join([*lines, effort(answer)])
