"""Planning and plan checking as an MCP server. It reads no file and calls no tool."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from foreplan import __version__
from foreplan.core.deadline import Deadline
from foreplan.core.errors import ForeplanError, InputError
from foreplan.domain.rules import RuleProblem
from foreplan.methods.solve import solve
from foreplan.strips.load import parse_problem
from foreplan.strips.plans import validate

Task = Annotated[
    dict[str, Any] | None,
    Field(
        description='A tool task: {"init": [facts], "goal": [facts], "actions": [{"name": text, '
        '"pre": [facts], "add": [facts], "del": [facts], "cost": number}]}. Or give PDDL instead.'
    ),
]
Domain = Annotated[str | None, Field(description="The text of a PDDL domain.")]
Problem = Annotated[str | None, Field(description="The text of a PDDL problem.")]


def planning_server(most_seconds: float) -> MCPServer:
    server = MCPServer("foreplan", version=__version__, log_level="WARNING")
    pure = ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False)

    @server.tool(annotations=pure)
    async def plan(
        task: Task = None,
        domain: Domain = None,
        problem: Problem = None,
        optimal: bool = False,
        time_limit: Annotated[float, Field(gt=0, le=most_seconds)] = most_seconds,
    ) -> dict[str, Any]:
        """Find a checked plan, or say why there is none. With `optimal`, the cheapest."""
        deadline = Deadline(time_limit)
        try:
            with _reported():
                read = await asyncio.to_thread(_problem, task, domain, problem)
                result = await asyncio.to_thread(solve, read, time_limit=deadline, optimal=optimal)
                return result.to_dict()
        finally:
            deadline.bring_forward("the request was cancelled")

    @server.tool(annotations=pure)
    def check_plan(
        plan: Annotated[list[str], Field(description='Steps such as "(stack a b)".')],
        task: Task = None,
        domain: Domain = None,
        problem: Problem = None,
    ) -> dict[str, Any]:
        """Replay a plan on the rules. If it is not valid, name the step and what it lacks."""
        with _reported():
            return asdict(validate(_problem(task, domain, problem), plan))

    return server


def _problem(task: Task, domain: Domain, problem: Problem) -> RuleProblem:
    if task is not None and domain is None and problem is None:
        return parse_problem(json.dumps(task, indent=1))
    if task is None and domain is not None and problem is not None:
        return parse_problem(domain, problem)
    raise InputError('give either "task", or both "domain" and "problem".')


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except ForeplanError as error:
        raise ToolError(str(error)) from None
