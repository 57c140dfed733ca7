"""Planning with world models.

Look ahead before acting, and call a language model only where nothing cheaper knows the answer.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foreplan.core.errors import ForeplanError, InputError, ModelError, NoEffect
from foreplan.core.model import Chat, LanguageModel
from foreplan.core.notebook import Shown
from foreplan.core.result import Result
from foreplan.core.world import Problem
from foreplan.domain.rules import RuleProblem
from foreplan.lm.load import load_model
from foreplan.methods.solve import solve
from foreplan.strips.check import Verdict
from foreplan.strips.load import load_problem, parse_problem
from foreplan.strips.plans import validate

if TYPE_CHECKING:
    from foreplan.agent.agent import Agent
    from foreplan.agent.tools.tool import tool
    from foreplan.bench.runner import benchmark
    from foreplan.core.answer import Answer
    from foreplan.knowledge.store import Knowledge
    from foreplan.learning.learner import Learner
    from foreplan.learning.logs import learn
    from foreplan.lm.cache import CachedModel
    from foreplan.methods.ask import ask
    from foreplan.report.pages import write_report
    from foreplan.training.run import train

__version__ = "0.1.0"

__all__ = [
    "Agent",
    "Answer",
    "CachedModel",
    "Chat",
    "ForeplanError",
    "InputError",
    "Knowledge",
    "LanguageModel",
    "Learner",
    "ModelError",
    "NoEffect",
    "Problem",
    "Result",
    "RuleProblem",
    "Verdict",
    "ask",
    "benchmark",
    "learn",
    "load_model",
    "load_problem",
    "parse_problem",
    "solve",
    "tool",
    "train",
    "validate",
    "write_report",
]

# Imported on first use, so that planning with rules starts sooner.
_LAZY = {
    "Agent": "agent.agent",
    "Answer": "core.answer",
    "CachedModel": "lm.cache",
    "Knowledge": "knowledge.store",
    "Learner": "learning.learner",
    "ask": "methods.ask",
    "benchmark": "bench.runner",
    "learn": "learning.logs",
    "tool": "agent.tools.tool",
    "train": "training.run",
    "write_report": "report.pages",
}


def _for_notebook(value: Any) -> str:
    from foreplan.report.pages import for_notebook

    return for_notebook(value)


Shown.renderer = _for_notebook


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
