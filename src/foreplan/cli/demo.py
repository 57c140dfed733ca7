"""`foreplan demo`."""

from argparse import Namespace

from foreplan.cli.options import add_model_options, loader
from foreplan.cli.run import as_line
from foreplan.cli.terminal import Commands, add_command, show, tell
from foreplan.core.errors import InputError
from foreplan.core.words import counted
from foreplan.system.extras import require_extra

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# Files show at once, and a temporary folder is a sandbox.
_WITHIN, _EXPERIMENTS = 0.1, 5

_INTRODUCTION = """\
An agent publishes two releases of a site, as files in a temporary folder.
Three of its tools have declared rules, but upload_by_cdn says "200 OK" and does nothing.
go_live has no rules, so the agent asks {model} about it,
and needs approval, which this demo gives. As the folder is a sandbox, it may also guess."""


def declare(commands: Commands) -> None:
    summary = "watch an agent meet a surprise, replan, and do better the second time"
    parser = add_command(commands, "demo", summary, "", "--model uniform")
    add_model_options(parser)
    parser.set_defaults(run=run, model=SMALL_MODEL)


def run(given: Namespace) -> int:
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from foreplan.agent.agent import Agent
    from foreplan.agent.sample import Site

    if given.model == SMALL_MODEL:
        try:
            require_extra("local", "a real model", "torch", "transformers")
        except InputError as lack:
            tell(f'The demo runs with the "uniform" control, since {lack}')
            given.model = "uniform"
    show(_INTRODUCTION.format(model=given.model))
    if given.model == SMALL_MODEL:
        tell("Loading the model. The first run downloads it.")
    model, outcomes = loader(given)(given.model), []
    with TemporaryDirectory(prefix="foreplan-demo-") as folder:
        site = Site(Path(folder, "site"))
        for release, title in ("v1", "First run"), ("v2", "Second run, with the same memory"):
            show(f"\n{title}. The goal is live({release}).")
            site.write(release)
            with Agent(
                site.tools,
                site.observe,
                model=model,
                memory=Path(folder, "agent.db"),
                approve=lambda _: True,
                within=_WITHIN,
                experiments=_EXPERIMENTS,
                on_event=lambda event: show(f"  {as_line(event)}"),
            ) as agent:
                outcomes.append(agent.run([f"live({release})"]))
    show()
    for title, outcome in zip(("First run: ", "Second run:"), outcomes, strict=True):
        counts = len(outcome.steps), outcome.replans, outcome.llm_calls
        spent = ", ".join(map(counted, counts, ("step", "replan", "model call")))
        show(f"{title} {outcome.status}, {spent}")
    return 0 if all(outcomes) else 1
