"""`foreplan mcp`."""

from argparse import Namespace

from foreplan.cli.terminal import Commands, add_command


def declare(commands: Commands) -> None:
    summary = "serve planning and plan checking to other agents, as an MCP server on stdio"
    parser = add_command(commands, "mcp", summary, "", "--time-limit 5")
    parser.set_defaults(run=run)
    parser.add_argument(
        "--time-limit", type=float, default=30, metavar="S", help="the most for one request (30)"
    )


def run(given: Namespace) -> int:
    from foreplan.agent.mcp.tools import require_mcp
    from foreplan.system.settings import check_number

    check_number("--time-limit", given.time_limit, 0.0, above=True, endless=True)
    require_mcp()
    from foreplan.agent.mcp.service import planning_server

    planning_server(given.time_limit).run("stdio")
    return 0
