"""`foreplan learn`."""

import os
from argparse import Namespace
from contextlib import closing, suppress
from dataclasses import replace

from foreplan.cli.terminal import Commands, add_command, tell
from foreplan.core.errors import InputError
from foreplan.core.words import counted, listed


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "learn",
        "learn a PDDL domain from logs of calls",
        "calls.jsonl --out learned.pddl",
        "traces/* --signature domain.pddl --out learned.pddl",
        "traces/* --problem problems/*.pddl --out learned.pddl",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add(
        "traces", nargs="+", metavar="TRACE", help="logs, traces or an agent's memory, oldest first"
    )
    add("--out", required=True, metavar="DOMAIN.pddl", help="where to write the domain")
    add("--name", help="the domain's name (default: the signature's, the problems' or \"learned\")")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--signature",
        metavar="DOMAIN.pddl",
        help="take types, constants, predicates and parameters from this domain",
    )
    source.add_argument(
        "--problem",
        nargs="+",
        action="extend",
        metavar="PROBLEM.pddl",
        help="take the name, types and predicates that these problems use",
    )


def run(given: Namespace) -> int:
    from foreplan.learning.fitting import fitted, read_usage
    from foreplan.learning.logs import learn, read_log
    from foreplan.learning.report import to_pddl, warnings
    from foreplan.system.atomic import write_text

    if os.path.isfile(given.out):
        for path in filter(None, [*given.traces, *(given.problem or ()), given.signature]):
            if os.path.exists(path) and os.path.samefile(path, given.out):
                raise InputError(f"{given.out}: --out would overwrite an input. Name another file.")
    usage = given.problem and read_usage(given.problem)
    learner = learn((), given.signature)
    for path in given.traces:
        if _is_database(path):
            from foreplan.agent.journal import Journal

            with closing(Journal(path, read_only=True)) as journal:
                for transition in journal.transitions():
                    learner.add(transition)
        else:
            read_log(path, learner)
    if not learner.observations:
        raise InputError(f"{listed(given.traces, 3)}: there is no call to learn from.")
    domain = fitted(learner, usage) if usage else learner.domain()
    write_text(given.out, to_pddl(learner, replace(domain, name=given.name or domain.name)))
    learned, calls = counted(len(domain.actions), "action"), counted(learner.observations, "call")
    tell(f"Learned {learned} from {calls}, and wrote {given.out}.")
    for warning in warnings(learner, 20):
        tell(warning)
    return 0


def _is_database(path: str) -> bool:
    # Only a plain file can be read twice. The reader of logs reports one that cannot be opened.
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    return False
