"""`foreplan run`."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Any

from foreplan.cli.options import add_model_options, loader
from foreplan.cli.report import add_report, write_reports
from foreplan.cli.terminal import Commands, add_command, effort, show, show_json, tell
from foreplan.core.errors import InputError, ModelError
from foreplan.core.words import counted, listed, printable

if TYPE_CHECKING:
    from foreplan.agent.agent import Agent
    from foreplan.agent.outcome import Event, Outcome, Request

_SETTINGS = ("timeout", "within", "tries", "experiments")
_LIMITS = ("max_steps", "max_calls", "time_limit")


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "run",
        "reach a goal with real tools, checking every step",
        'tools.py --goal "deployed(api)" --dry-run',
        'mcp.json --goal "shipped_to(alice)" --yes',
        'tools.py --goal "get the api live" --model openai:NAME',
    )
    # Here --memory is the agent's, and the model's cache keeps its default size.
    parser.conflict_handler = "resolve"
    add = parser.add_argument
    add("file", metavar="TOOLS.py|MCP.json", help="Python tools, or an mcpServers file")
    add(
        "--goal",
        nargs="+",
        action="extend",
        required=True,
        metavar="FACT",
        help='facts such as "live(api)" and "not locked(db)", or one request in plain words',
    )
    add("--dry-run", action="store_true", help="show the plan and its risks, and call no tool")
    add(
        "--argument",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a value for every parameter of that name, or for TOOL.NAME; repeatable",
    )
    add(
        "--keep",
        nargs="+",
        action="extend",
        default=[],
        metavar="FACT",
        help="conditions that must hold in every state",
    )
    add("--yes", action="store_true", help="approve all but guesses and repeats")
    add("--repeat", action="store_true", help="approve one repeat of a call: you have checked")
    add("--json", action="store_true", help="print the outcome as one JSON object")
    add_report(parser)
    add_model_options(parser)
    add = parser.add_argument_group("the agent").add_argument
    add(
        "--memory",
        dest="journal",
        metavar="FILE",
        help="the journal and what is learned (NAME.foreplan.db beside the file), or :memory:",
    )
    add("--max-steps", type=int, metavar="N", help="calls of tools (100)")
    add("--max-calls", type=int, metavar="N", help="calls of the model")
    add("--time-limit", type=float, metavar="S", help="seconds for the run")
    add("--timeout", type=float, metavar="S", help="seconds for one call (async and MCP: 300)")
    add("--within", type=float, metavar="S", help="seconds that an effect may take to show (10)")
    add("--tries", type=int, metavar="N", help="of a call that fails (4)")
    add("--experiments", type=int, metavar="N", help="calls that are made on a guess (0)")
    parser.set_defaults(run=run, memory=None)


def run(given: Namespace) -> int:
    goal = given.goal[0] if len(given.goal) == 1 else given.goal
    if os.path.realpath(given.file) in map(os.path.realpath, given.report):
        raise InputError(f"{given.file}: the report would overwrite it.")
    arguments = dict(map(_argument, given.argument))
    options = {"arguments": arguments, "keep": given.keep, "dry_run": given.dry_run}
    try:
        with _tools_print_to_stderr(), ExitStack() as resources:
            agent = _agent(given, resources)
            outcome = agent.run(goal, **options, **_given(given, _LIMITS))
    except SystemExit as left:  # Its code 0 would pass for a success.
        message = f"its code called sys.exit({left.code!r}), so the goal is not confirmed."
        raise ModelError(f"{given.file}: {message}") from None
    if given.json:
        show_json(outcome.to_dict())
    else:
        show(summary(outcome))
    if outcome.status == "needs_approval" and outcome.pending:
        how = {"repeat": "with --repeat, or ", "guess": ""}.get(
            outcome.pending.kind, "with --yes, or "
        )
        tell(f"To approve it and go on, run the same command {how}in a terminal.")
    elif outcome.status == "needs_input":
        tell("To give the value, run the same command with --argument NAME=VALUE.")
    write_reports(outcome, given)
    return {"solved": 0, "planned": 0, "error": 3}.get(outcome.status, 1)


def _argument(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f'--argument takes NAME=VALUE, and "{name}" has no "=".')
    return name.strip(), value


def as_line(event: "Event") -> str:
    return f"{event.kind:<9}{' '.join(event.text.splitlines())}"


def summary(outcome: "Outcome") -> str:
    lines = []
    if outcome.status == "planned":
        lines.append(f"goal: {listed(outcome.goal)}")
        for number, step in enumerate(outcome.plan, 1):
            basis = f"{step.source}, confidence {step.confidence:.2f}"
            risk = f"; needs approval: {step.risk}" if step.risk else ""
            lines.append(f"{number}. {step.call}: {' '.join(step.predicted)} [{basis}{risk}]")
        if outcome.pending and outcome.pending.kind == "repeat":
            lines.append(f"in doubt: {outcome.pending}")
    elif outcome.status == "not_found":
        lines.append(f"observed: {listed(outcome.state, 20) or 'nothing'}")
    lines += [f"wrong rule: {complaint}" for complaint in outcome.wrong_rules.values()]
    lines.append(f"{outcome.status}: {outcome.reason}")
    counts = counted(len(outcome.steps), "step"), counted(outcome.replans, "replan")
    lines.append(f"{', '.join(counts)}, {effort(outcome)}")
    return "\n".join(" ".join(line.splitlines()) for line in lines)


def _agent(given: Namespace, resources: ExitStack) -> "Agent":
    from foreplan.agent.agent import Agent
    from foreplan.agent.tools.file import read_tool_file

    stem, ending = os.path.splitext(given.file)
    if ending.lower() not in (".py", ".json"):
        raise InputError(f"{given.file}: expected Python tools (.py) or MCP servers (.json).")
    load = loader(given)
    settings = read_tool_file(given.file, resources) if ending.lower() == ".py" else {}
    memory = given.journal or settings.get("memory") or f"{stem}.foreplan.db"
    checked: list[int] = []
    settings |= _given(given, _SETTINGS) | {
        "model": load(given.model) if given.model else settings.get("model"),
        "memory": None if given.dry_run and not os.path.exists(memory) else memory,
        "approve": partial(_approve, given, settings.get("approve"), checked),
        "on_event": None if given.dry_run else partial(_tell_progress, settings.get("on_event")),
    }
    agent = Agent(**settings) if "tools" in settings else Agent.from_mcp(given.file, **settings)
    resources.enter_context(agent)
    if given.repeat:
        # Nobody can have checked a call that fails from here on.
        checked.append(agent.memory.journal.latest().call)
    return agent


def _tell_progress(own: Callable[["Event"], object] | None, event: "Event") -> None:
    if event.kind != "stop":
        tell(as_line(event))
    if own:
        own(event)


def _given(given: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(given, name)) is not None}


def _approve(
    given: Namespace, own: Callable[["Request"], Any] | None, checked: list[int], request: "Request"
) -> Any:
    """The approver of an agent in the file speaks first, so no flag overrules its refusal.

    With `--repeat`, `checked` holds the number of the last call before this command.
    """
    from foreplan.agent.calling import Caller

    if own and (verdict := Caller()(partial(own, request))) is not None:
        return verdict
    if request.kind == "repeat" and checked and max(request.repeats) <= checked[0]:
        checked.clear()
        return True
    if request.kind in ("goal", "step") and given.yes:
        return True
    if not (sys.stdin and sys.stdin.isatty()):
        return None
    question = printable(" ".join(str(request).splitlines()))
    print(f"{question}. Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return answer.strip().lower() in ("y", "yes") if answer else None


@contextmanager
def _tools_print_to_stderr() -> Iterator[None]:
    """So do the programs that they start: standard output is for the result alone."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
