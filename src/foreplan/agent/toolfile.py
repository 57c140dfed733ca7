"""The tools and the observation of a Python file."""

from contextlib import ExitStack
from typing import Any

from foreplan.agent.agent import Agent
from foreplan.agent.tools import Tool
from foreplan.core.errors import InputError
from foreplan.core.scripts import run_script
from foreplan.lm.database import IN_MEMORY

_OBSERVERS = ("observe", "read_facts")


def read_tool_file(path: str, resources: ExitStack) -> dict[str, Any]:
    """Run the file as a module, and give the arguments for an `Agent` that it holds."""
    names = run_script(path)
    agents = [value for value in names.values() if isinstance(value, Agent)]
    if len(agents) > 1:
        raise InputError(f"{path}: it makes several agents. Keep one, or none.")
    for agent in agents:
        resources.enter_context(agent)  # Its tools may live on its servers.
        memory = None if agent.memory.path == IN_MEMORY else agent.memory.path
        kept = {"tools": agent.tools, "observe": agent.observe, "facts": agent.facts}
        kept |= {"approve": agent.approve, "on_event": agent.on_event}
        return kept | {"model": agent.model, "memory": memory} | vars(agent.settings)
    tools = list({id(value): value for value in names.values() if isinstance(value, Tool)}.values())
    if not tools:
        raise InputError(f"{path}: there is no tool in it. Mark functions with @foreplan.tool.")
    observe = next((names[name] for name in _OBSERVERS if callable(names.get(name))), None)
    if observe is None:
        raise InputError(f'{path}: it needs a function "observe" that returns the facts that hold.')
    return {"tools": tools, "observe": observe, "facts": names.get("FACTS", ())}
