"""`foreplan bench`."""

import json
import shlex
from argparse import ArgumentTypeError, Namespace
from typing import Any

from foreplan.cli.options import add_options, loader, options_in
from foreplan.cli.terminal import Commands, add_command, show, tell
from foreplan.core.errors import InputError, ModelError
from foreplan.core.words import counted
from foreplan.lm.load import is_served
from foreplan.methods.registry import FOR_PLANS, FOR_QUESTIONS

_PASSED_ON = (
    "model data limit sample splits data_seed budgets time_limit run_time_limit run_max_calls "
    "run_max_tokens workers cache replay examples record ray ray_workers"
)


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "bench",
        "compare methods on a suite; the same command resumes a run",
        "blocksworld --method auto,gats,rap --model uniform --out runs/blocks",
        "gsm8k --data test.jsonl --method rap,cot,sc --model NAME --limit 100 --out runs/gsm8k",
        "prontoqa --method rap-ablation,sc:samples=20 --model NAME --out runs/logic",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add(
        "suite",
        metavar="SUITE",
        help="blocksworld, mystery, logistics, pddl, tools, gsm8k, prontoqa, multiple-choice, "
        "questions, maze, sokoban, taxi; or a path",
    )
    methods = ", ".join(FOR_PLANS | FOR_QUESTIONS)
    add(
        "--method",
        required=True,
        metavar="M[,M...]",
        help=f"{methods}; settings as rap:iterations=5",
    )
    add("--out", required=True, metavar="DIR", help="the run's folder")
    add("--json", action="store_true", help="print the summary as one JSON object")
    add = parser.add_argument_group("the problems").add_argument
    add("--data", metavar="PATH", help="the suite's files; without it, problems are generated")
    add("--limit", type=int, metavar="N", help="the first N problems (generated: 100)")
    add("--sample", type=int, metavar="N", help="N problems at random")
    add("--splits", type=_numbers, default=(), metavar="2,4,6", help="RAP's Blocksworld splits")
    add("--data-seed", type=int, metavar="N", help="the seed of generated or sampled ones (0)")
    add("--examples", choices=["easy", "hard"], help="of the problem's own length, or mixed (hard)")
    add = parser.add_argument_group("the run").add_argument
    add("--seeds", type=int, default=1, metavar="N", help="repeat with N seeds, from --seed (1)")
    add("--budgets", type=_numbers, default=(), metavar="1,5,10", help="each method at each budget")
    add(
        "--workers",
        type=int,
        metavar="N",
        help="problems at once (32, or a server's --concurrency; 1 with no model)",
    )
    add("--cache", metavar="FILE", help="the call cache (DIR/calls.sqlite)")
    add("--replay", action="store_true", help="answer from the cache alone, loading no model")
    add("--run-time-limit", type=float, metavar="S", help="stop the run after this many seconds")
    add("--run-max-calls", type=int, metavar="N", help="stop the run at this many calls")
    add("--run-max-tokens", type=int, metavar="N", help="stop the run at this many tokens")
    add("--no-record", dest="record", action="store_false", help="keep no searches for the report")
    add(
        "--ray",
        nargs="?",
        const=True,
        default=False,
        metavar="ADDRESS",
        help="spread problems over a Ray cluster: HOST:PORT, auto, or else a new local one",
    )
    add(
        "--ray-workers",
        type=int,
        metavar="N",
        help="(one for each GPU, node or, with no engine, CPU)",
    )
    add_options(parser, [*FOR_PLANS.values(), *FOR_QUESTIONS.values()], {"max_depth": depth})


def depth(text: str) -> int | str:
    return text if text == "optimal" else int(text)


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f'expected whole numbers such as "2,4,6", not "{text}"') from None


def run(given: Namespace) -> int:
    from foreplan.bench.runner import benchmark
    from foreplan.bench.tables import as_markdown
    from foreplan.cli.progress import progress_display

    if is_served(given.model) and (given.workers or 0) > 32 and not given.concurrency:
        given.concurrency = given.workers
    summaries: list[dict[str, Any]] = []
    try:
        with progress_display() as progress:
            summary = benchmark(
                given.suite,
                given.method,
                given.out,
                seeds=range(given.seed, given.seed + given.seeds),
                load=loader(given),
                progress=progress,
                stopped=summaries.append,
                **{name: getattr(given, name) for name in _PASSED_ON.split()},
                **options_in(given),
            )
            summaries.append(summary)
    finally:
        for one in summaries:
            show(json.dumps(one) if given.json else as_markdown(one))
    if not given.json:
        tell(f"See it as a page: foreplan report {shlex.quote(given.out)}")
    methods = [one for one in summary["methods"] if not one["control"]]
    errors, retried = (sum(one[name] for one in methods) for name in ("errors", "model_failures"))
    if errors:
        tell(f'{counted(errors, "row")} failed: see "error" in {given.out}/results.jsonl.')
    if retried:
        tell(f"The model failed in {retried:,} of them. The same command tries those again.")
        return ModelError.exit_code
    if errors and all(one["seconds"] is None for one in methods):
        return InputError.exit_code
    return 0 if summary["complete"] else 1
