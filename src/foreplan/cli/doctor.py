"""`foreplan doctor`."""

import os
import sys
from argparse import Namespace
from importlib.util import find_spec
from time import perf_counter
from typing import Any

from foreplan import __version__
from foreplan.cli.options import add_model_options, loader
from foreplan.cli.terminal import Commands, add_command, show, show_json
from foreplan.core.errors import ForeplanError
from foreplan.core.model import Chat, Generate, LanguageModel, Score
from foreplan.core.words import counted

# What each part needs, and the extra that installs it.
_PARTS = {
    "Planning": ("numba llvmlite", ""),
    "Model servers": ("openai", ""),
    "Local models": ("torch transformers", "local"),
    "Training": ("accelerate peft tensorboard gymnasium", "train"),
    "MCP tools": ("mcp", "mcp"),
    "Clusters": ("ray", "ray"),
    "Parquet files": ("pyarrow", "parquet"),
}
_SCORINGS = {
    "exact": "exact log-probabilities of given text",
    "top_logprobs": "top log-probabilities over labelled choices",
    "votes": "sampled votes over labelled choices",
}
_TRIAL = Chat("What is the capital of France?", "Answer in one sentence.", reply="It is")


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "doctor",
        "show what is installed, the device, and what a model can do",
        "",
        "--model HuggingFaceTB/SmolLM2-135M-Instruct",
        "--model openai:NAME --base-url http://127.0.0.1:8000/v1",
    )
    parser.set_defaults(run=run)
    parser.add_argument("--json", action="store_true", help="print it as one JSON object")
    add_model_options(parser)


def run(given: Namespace) -> int:
    import platform

    load = loader(given)
    found: dict[str, Any] = {
        "foreplan": __version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": {name: _version(name) for n, _ in _PARTS.values() for name in n.split()},
        "device": _device(),
    }
    if not given.json:
        show(_installation(found))
    try:
        if given.model is not None:
            found["model"] = _tried(load(given.model))
            if not given.json:
                show(f"\n{_abilities(found['model'])}")
    except ForeplanError as error:
        found["error"] = str(error)
        raise
    finally:
        if given.json:
            show_json(found)
    return 0


def _version(package: str) -> str | None:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(package)
    except PackageNotFoundError:
        return None


def _device() -> str:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    cpu = f"cpu, {counted(cores, 'core')}"
    if not find_spec("torch"):
        return cpu
    try:
        import torch

        from foreplan.engine.kernels import fast_at_bfloat16
    except Exception as error:
        return f"{cpu}; torch does not load: {error}"
    cards = [torch.cuda.get_device_properties(n) for n in range(torch.cuda.device_count())]
    named = [f"cuda:{n}, {c.name}, {c.total_memory >> 30} GiB" for n, c in enumerate(cards)]
    fast = fast_at_bfloat16(torch.device("cuda" if cards else "cpu"))
    return f"{'; '.join(named) or cpu}; {'fast' if fast else 'slow'} at bfloat16"


def _tried(model: LanguageModel) -> dict[str, Any]:
    found: dict[str, Any] = {"name": model.name}
    if model.is_control:
        return found | {"control": True}
    if abilities := getattr(model, "abilities", None):
        found |= abilities()
    else:
        found |= {n: getattr(model, n) for n in ("device", "dtype", "context", "plain_because")}
    started = perf_counter()
    scores, text = model.answer(
        [Score(_TRIAL, (" Paris", " Oslo")), Generate(_TRIAL, ("\n",), max_tokens=16)]
    )
    return found | {
        "scoring": scores.scoring,
        "scores": dict(zip(("Paris", "Oslo"), scores.logprobs, strict=True)),
        "unreadable_votes": scores.spoilt_votes,
        "text": text.texts[0],
        "seconds": perf_counter() - started,
    }


def _installation(found: dict[str, Any]) -> str:
    lines = {"foreplan": f"{__version__}, on Python {found['python']}, {found['platform']}"}
    for part, (names, extra) in _PARTS.items():
        versions = {name: found["packages"][name] for name in names.split()}
        missing = [name for name, version in versions.items() if not version]
        remedy = f'"foreplan[{extra}]"' if extra else " ".join(missing)
        present = ", ".join(f"{name} {version}" for name, version in versions.items())
        lines[part] = f"lacks {', '.join(missing)}: pip install {remedy}" if missing else present
    return _aligned(lines | {"Device": found["device"]})


def _abilities(model: dict[str, Any]) -> str:
    lines = {"Model": model["name"]}
    if model.get("control"):
        return _aligned(lines | {"Scoring": "all choices alike. It writes no text."})
    if "address" in model:
        lines["Server"] = f'{model["address"]}, serving "{model["served"]}"'
        lines["At once"] = counted(model["concurrency"], "request")
        lines["Writing"] = (
            "continues a begun reply"
            if model["continues_replies"]
            else "in a chat; a begun reply is put into the question"
        )
        lines["Thinking"] = "yes: counted, and kept out of answers" if model["thinks"] else "no"
    else:
        lines["Runs"] = f"on {model['device']} in {model['dtype']}"
        lines["Context"] = counted(model["context"], "token")
        plain = model["plain_because"]
        lines["Engine"] = f"plain, since {plain}" if plain else "computes each distinct token once"
    scores = ", ".join(f"{name} {score:.2f}" for name, score in model["scores"].items())
    if model["unreadable_votes"]:
        scores += f", with {counted(model['unreadable_votes'], 'unreadable vote')}"
    lines["Scoring"] = _SCORINGS[model["scoring"]]
    lines["Trial"] = f'{_TRIAL.question} "{_TRIAL.reply}{model["text"]}"'
    lines[""] = f"{scores}; {model['seconds']:.2f} s"
    return _aligned(lines)


def _aligned(lines: dict[str, str]) -> str:
    return "\n".join(f"{name:<15}{text}" for name, text in lines.items())
