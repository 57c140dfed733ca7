"""`foreplan train`."""

import os
from argparse import BooleanOptionalAction, Namespace
from collections.abc import Mapping
from typing import Any

from foreplan.cli.terminal import Commands, add_command, show, show_json
from foreplan.core.words import counted
from foreplan.training.settings import PRESETS, Settings, specs

_RATES = "{single_turn_success:11.1%}  {multi_turn_success:10.1%}"


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "train",
        "train a model to plan in one turn (WMAct); the same command resumes a run",
        "maze --out runs/maze",
        "sokoban --algo entire-plan --thinking --out runs/sokoban",
        "maze --model HuggingFaceTB/SmolLM2-135M-Instruct --out runs/smol",
        "domain.pddl problems/*.pddl --out runs/own",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add(
        "environment",
        nargs="+",
        metavar="ENV",
        help="maze, sokoban or taxi; FILE.py:FUNCTION; PDDL, tool tasks or Sokoban levels",
    )
    add("--out", required=True, metavar="DIR", help="the run's folder, and then the model's")
    add("--model", metavar="SPEC", help="a Hugging Face name or a folder (a tiny new model)")
    add("--preset", choices=list(PRESETS), help="the defaults (tiny; with a model, lora)")
    add("--json", action="store_true", help="print the summary as one JSON object")
    add = parser.add_argument_group(
        "settings, with their defaults for a tiny model on Maze"
    ).add_argument
    for name, (kind, spec) in specs().items():
        flag, default = f"--{name.replace('_', '-')}", getattr(Settings, name)
        if kind is bool:
            add(
                flag,
                action=BooleanOptionalAction,
                help=f"{spec.help} ({'on' if default else 'off'})",
            )
        else:
            metavar = {int: "N", float: "X"}.get(kind)
            help_ = f"{spec.help} ({default})"
            add(flag, type=kind, choices=spec.choices or None, metavar=metavar, help=help_)


def run(given: Namespace) -> int:
    from foreplan.cli.monitor import training_display
    from foreplan.training.run import train

    with training_display() as progress:
        summary = train(
            given.environment,
            given.out,
            model=given.model,
            preset=given.preset,
            progress=progress,
            **{name: getattr(given, name) for name in specs()},
        )
    if os.environ.get("RANK", "0") == "0":
        show_json(summary) if given.json else show(as_text(summary, given.out))
    return 0


def as_text(summary: Mapping[str, Any], folder: str) -> str:
    rows = {f"untrained ({summary['untrained']['levels']})": summary["untrained"]}
    rows |= {"warm start": summary["warm_start"], "trained": summary}
    rows |= {f"  {name} ({one['levels']:,})": one for name, one in summary["groups"].items()}
    rows |= {f"harder: {name}": one for name, one in summary["harder"].items()}
    width = max(map(len, rows))
    levels = counted(summary["test_levels"], "unseen level" if summary["unseen"] else "level")
    seen = "" if summary["unseen"] else ": too few to keep any from training"
    return "\n".join(
        [
            f"{summary['environment']}, tested on {levels}{seen}",
            f"{'':{width}}  single-turn  multi-turn",
            *[f"{name:{width}}  {_RATES.format_map(one)}" for name, one in rows.items() if one],
            f"{summary['episodes']:,} episodes, {summary['seconds']:.0f} s. The model: {folder}",
        ]
    )
