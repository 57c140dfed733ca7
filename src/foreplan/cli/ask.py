"""`foreplan ask`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from foreplan.cli.options import add_options, loader, options_in
from foreplan.cli.report import add_report, write_reports
from foreplan.cli.terminal import Commands, Line, add_command, effort, show_json, show_styled
from foreplan.methods.registry import FOR_QUESTIONS, find_method

if TYPE_CHECKING:
    from foreplan.core.answer import Answer


def declare(commands: Commands) -> None:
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
    add_report(parser, "search")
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
        record=bool(given.report),
        **options,
    )
    if given.json:
        show_json(answer.to_dict())
    else:
        show_styled(_lines(answer))
    write_reports(answer, given)
    return 0 if answer else 1


def _lines(answer: "Answer") -> list[Line]:
    lines: list[Line] = []
    for number, step in enumerate(answer.steps, 1):
        lines.append(("", f"{number}. " + "\n   ".join(filter(None, [step.action, step.outcome]))))
        notes = [] if step.confidence is None else [f"confidence {step.confidence:.0%}"]
        if "self_evaluation" in step.rewards:
            notes.append(f"self-evaluation {step.rewards['self_evaluation']:.0%}")
        lines += [("dim", f"   ({', '.join(notes)})")] * bool(notes)
    if answer:
        votes = ", ".join(f"{one} ({share:.0%})" for one, share in answer.votes.items())
        stated = f"Answer: {answer.answer} (the model's; not verified)"
        lines += [("", ""), ("bold", stated), ("", f"Vote: {votes}")]
    else:
        lines.append(("bad", f"No answer ({answer.status}): {answer.reason}"))
    if answer and answer.reason:
        lines.append(("", f"Stopped early: {answer.reason}"))
    return [*lines, ("dim", f"By {answer.method}: {effort(answer)}")]
