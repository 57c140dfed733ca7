"""The tools and the observation of a Python file."""

from contextlib import ExitStack
from typing import Any

from foreplan.agent.agent import Agent
from foreplan.agent.tools.tool import Tool
from foreplan.core.errors import InputError
from foreplan.system.database import IN_MEMORY
from foreplan.system.scripts import run_script

_OBSERVERS = ("observe", "read_facts")


def read_tool_file(path: str, resources: ExitStack) -> dict[str, Any]:
    """Run the file as a module, and give the arguments for an `Agent` that it holds."""
    names = run_script(path)
    agents = [value for value in names.values() if isinstance(value, Agent)]
    if len(agents) > 1:
        raise InputError(f"{path}: it makes several agents. Keep one, or none.")
    for agent in agents:
        resources.enter_context(agent)  # Its tools may live on its servers.
        path = agent.memory.journal.path
        memory = None if path == IN_MEMORY else path
        kept = {"tools": agent.tools, "observe": agent.observe, "facts": agent.facts}
        kept |= {"approve": agent.approve, "on_event": agent.on_event, "keep": agent.keep}
        kept["clock"] = agent.clock
        return kept | {"model": agent.model, "memory": memory} | vars(agent.settings)
    tools = list({id(value): value for value in names.values() if isinstance(value, Tool)}.values())
    if not tools:
        raise InputError(f"{path}: there is no tool in it. Mark functions with @foreplan.tool.")
    observe = next((names[name] for name in _OBSERVERS if callable(names.get(name))), None)
    if observe is None:
        raise InputError(f'{path}: it needs a function "observe" that returns the facts that hold.')
    return {"tools": tools, "observe": observe, "facts": names.get("FACTS", ())}
