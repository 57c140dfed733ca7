"""The tools and the observation of a Python file."""

import os
import sys
import traceback
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

from foreplan.agent.agent import Agent
from foreplan.agent.tools import Tool
from foreplan.core.errors import ForeplanError, InputError
from foreplan.lm.database import IN_MEMORY

_OBSERVERS = ("observe", "read_facts")


def read_tool_file(path: str) -> dict[str, Any]:
    """Run the file as a module, and give the arguments for an `Agent` that it holds."""
    names = _executed(path)
    agents = [value for value in names.values() if isinstance(value, Agent)]
    if len(agents) > 1:
        raise InputError(f"{path}: it makes several agents. Keep one, or none.")
    for agent in agents:
        agent.close()
        memory = None if agent.memory.path == IN_MEMORY else agent.memory.path
        kept = {"tools": agent.tools, "observe": agent.observe, "facts": agent.facts}
        return kept | {"model": agent.model, "memory": memory} | vars(agent.settings)
    tools = list({id(value): value for value in names.values() if isinstance(value, Tool)}.values())
    if not tools:
        raise InputError(f"{path}: there is no tool in it. Mark functions with @foreplan.tool.")
    observe = next((names[name] for name in _OBSERVERS if callable(names.get(name))), None)
    if observe is None:
        raise InputError(f'{path}: it needs a function "observe" that returns the facts that hold.')
    return {"tools": tools, "observe": observe, "facts": names.get("FACTS", ())}


def _executed(path: str) -> dict[str, Any]:
    spec = spec_from_file_location("foreplan_tools", full := os.path.abspath(path))
    if not os.path.isfile(path) or not spec or not spec.loader:
        raise InputError(f"{path}: cannot read it: there is no such file.")
    # As for a script, its neighbours can be imported.
    sys.path.insert(0, os.path.dirname(full))
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == full]
        text = str(error)
        if isinstance(error, SyntaxError) and error.filename == full:
            lines, text = [error.lineno], error.msg
        kind = "" if isinstance(error, ForeplanError) else f"{type(error).__name__}: "
        raise InputError(f"{path}:{(lines or [1])[-1] or 1}: {kind}{text}") from None
    return vars(module)
