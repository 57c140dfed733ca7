"""Planning with world models.

Look ahead before acting, and call a language model only where nothing cheaper knows the answer.
"""

from foreplan.core.errors import ForeplanError, InputError, ModelError
from foreplan.core.model import Chat, LanguageModel
from foreplan.core.result import Result
from foreplan.core.world import Problem
from foreplan.lm.load import load_model
from foreplan.methods.solve import solve
from foreplan.strips.check import Verdict
from foreplan.strips.load import load_problem, parse_problem
from foreplan.strips.plans import validate
from foreplan.strips.rules import RuleProblem

__version__ = "0.1.0"

__all__ = [
    "Chat",
    "ForeplanError",
    "InputError",
    "LanguageModel",
    "ModelError",
    "Problem",
    "Result",
    "RuleProblem",
    "Verdict",
    "load_model",
    "load_problem",
    "parse_problem",
    "solve",
    "validate",
]
