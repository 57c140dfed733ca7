import asyncio
import json
import os
import pty
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
import zipfile

import pytest
from mcp import Client, StdioServerParameters
from samples import BACKUP, FERRY, ROOT, TWO_CARS, tool

import foreplan as fp
from foreplan.agent.mcp.service import planning_server

ORDER = ["customer(?o, alice)", "item(?o, desk)", "status(?o, shipped)"]

PAYMENT = """
import os, subprocess, foreplan as fp
print("loading")
def observe():
    return ["paid"] * os.path.exists("paid")
@fp.tool(adds=["paid"], irreversible=True, within=0)
def pay():
    subprocess.run(["echo", "paying"])
    if not os.path.exists("tried"):
        open("tried", "w").close()
        raise OSError("\\x1b[2Jreset")
    open("paid", "w").close()
"""


@pytest.fixture
def git(tmp_path, monkeypatch):
    for role in "AUTHOR", "COMMITTER":
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    def run(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=tmp_path, text=True).strip()

    run("init", "--quiet", "--initial-branch", "main")
    return run


def test_the_release_pipeline(tmp_path, tmp_path_factory, git, cli):
    outside = tmp_path_factory.mktemp("outside")
    check = "import unittest, app\nclass T(unittest.TestCase):\n def test(self): assert app.OK"
    files = {"VERSION": "1.0", "CHANGELOG.md": "", "src/app.py": "OK = 0", "tests/test_a.py": check}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    git("add", ".")
    git("commit", "--quiet", "--message", "Add the app")
    git("init", "--quiet", "--bare", outside / "origin")
    git("remote", "add", "origin", outside / "origin")
    tools = ROOT / "examples" / "release" / "tools.py"

    def release(*flags):
        goal = ["--goal", "published(1.1)", "--memory", outside / "m", "--tries", 1, "--json"]
        return json.loads(cli("run", tools, *goal, *flags).stdout)

    assert "run_tests failed" in release("--yes")["reason"] and not git("tag")
    (tmp_path / "src" / "app.py").write_text("OK = 1")
    assert release()["pending"]["subject"] == "publish(1.1)" and not git("ls-remote", "origin")
    assert release("--yes")["verified"]
    assert "refs/tags/v1.1" in git("ls-remote", "origin")
    assert git("show", "v1.1:CHANGELOG.md") == "## 1.1\n\n- Add the app"
    assert zipfile.ZipFile(tmp_path / "dist" / "1.1.zip").read("src/app.py") == b"OK = 1"


def test_the_public_git_server(tmp_path, git, monkeypatch):
    git("commit", "--quiet", "--allow-empty", "--message", "Begin")
    (tmp_path / "notes.txt").write_text("draft")
    monkeypatch.setenv("REPOSITORY", str(tmp_path))
    with fp.Agent.from_mcp(ROOT / "examples" / "git" / "mcp.json") as agent:
        outcome = agent.run(["on(feature)", "clean"])
        # The server calls it read-only, which counts for nothing.
        assert (
            next(tool for tool in agent.tools if tool.name == "git_log").action.irreversible is None
        )
    assert outcome and [step.status for step in outcome.steps] == ["done"] * 4
    assert git("show", "feature:notes.txt") == "draft"
    assert git("log", "--format=%s", "main") == "Begin"


@pytest.fixture
def orders(tmp_path):
    ignore = shutil.ignore_patterns("*.db*")
    return shutil.copytree(ROOT / "examples" / "orders", tmp_path / "orders", ignore=ignore)


def edit(folder, **parts):
    file = folder / "mcp.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | parts, indent=1))
    return file


def test_the_order_workflow_stops_for_approval_and_resumes(orders, cli, tmp_path):
    stopped = cli("run", orders / "mcp.json", "--goal", *ORDER)
    assert stopped.returncode == 1 and "pay_order(1) needs approval" in stopped.stdout
    done = cli("run", orders / "mcp.json", "--goal", *ORDER, "--yes", "--report", "run.html")
    assert done.returncode == 0 and "4 steps" in done.stdout, done.stderr
    assert "pay_order(1)" in (tmp_path / "run.html").read_text()
    shop = sqlite3.connect(orders / "shop.db")
    assert shop.execute("SELECT * FROM orders").fetchall() == [(1, "alice", "desk", "shipped")]
    assert shop.execute("SELECT * FROM payments").fetchall() == [(1, 1)]


@pytest.mark.parametrize(("kind", "path"), [("streamable-http", "mcp"), ("sse", "sse")])
def test_a_server_over_http_and_its_loss(orders, kind, path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/{path}"
    file = edit(
        orders, mcpServers={"shop": {"url": url, "type": kind, "headers": {"X-Key": "${KEY:-k}"}}}
    )
    program = f"from server import server; server.run({kind!r}, port={port})"
    server = subprocess.Popen([sys.executable, "-c", program], cwd=orders)
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.1)
        with fp.Agent.from_mcp(file, approve=lambda _: True, backoff=0) as agent:
            assert len(agent.run(ORDER).steps) == 4
            server.kill()
            server.wait()
            outcome = agent.run(ORDER)
    finally:
        server.kill()
        server.wait()
    assert outcome.status == "error" and 'the server "shop" failed' in outcome.reason


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"tools": {"restock": {"irreversable": True}}}, r'json:\d+:\d+: unknown key "irrevers'),
        ({"tools": {"restok": {}}}, r'json:\d+:\d+: no server has .* "restock"'),
        ({"mcpServers": {"shop": {"url": "localhost:1"}}}, "begins with http"),
        ({"observe": []}, "say how to observe"),
        ({"observe": {"tool": "a", "patterns": {"on(?x)": "(y)"}}}, r"no \(\?P<x>"),
        ({"mcpServers": {"shop": {}}}, 'either a "command" or a "url"'),
        ({"mcpServers": {"shop": {"command": "${NO_SUCH_NAME}"}}}, "NO_SUCH_NAME is not set"),
        ({"mcpServers": {"shop": {"command": "./missing"}}}, 'cannot connect to the server "shop"'),
    ],
)
def test_mistakes_in_a_server_file(orders, parts, message):
    with pytest.raises(fp.ForeplanError, match=message):
        fp.Agent.from_mcp(edit(orders, **parts))


def test_resources_shared_names_and_keys_in_errors(orders, monkeypatch):
    (orders / "door.py").write_text("""
import os
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
server = MCPServer("door", log_level="CRITICAL")
@server.resource("door://state")
def state(): return "locked(front)\\n\\n"
@server.tool()
def restock(item: str): raise ToolError("bad key " + os.environ["KEY"])
server.run()
""")
    monkeypatch.setenv("DOOR_KEY", "sk-0123456789")
    door = {"command": "python", "args": ["door.py"], "env": {"KEY": "${DOOR_KEY}"}}
    file = edit(
        orders,
        mcpServers={"door": door, "shop": {"command": "python", "args": ["server.py"]}},
        observe={"resource": "door://state", "server": "door"},
        tools={"door.restock": {"removes": ["locked(?item)"]}},
    )
    with fp.Agent.from_mcp(file, within=0) as agent:
        outcome = agent.run(["not locked(front)"])
        assert (
            next(tool for tool in agent.tools if tool.name == "shop.restock").action.has_rules
            is False
        )
    assert "bad key ***" in outcome.steps[0].error and "sk-01" not in json.dumps(outcome.to_dict())


def test_foreplan_serves_planning_and_checking():
    task, pddl = {"task": json.loads(BACKUP.read_text())}, {"domain": FERRY.read_text()}
    program = StdioServerParameters(command=sys.executable, args=["-m", "foreplan", "mcp"])

    async def main():
        async with Client(program) as client:
            found = (await client.call_tool("plan", task)).structured_content
            assert found["verified"] and found["plan"] == fp.solve(fp.load_problem(BACKUP)).plan
            for plan, valid in (found["plan"], True), (found["plan"][1:], False):
                verdict = await client.call_tool("check_plan", task | {"plan": plan})
                assert verdict.structured_content["valid"] is valid
            ferry = await client.call_tool("plan", pddl | {"problem": TWO_CARS.read_text()})
            assert ferry.structured_content["status"] == "solved"
            wrong = await client.call_tool("plan", pddl | {"problem": "(define"})
            assert wrong.is_error and "problem:1:" in wrong.content[0].text

    asyncio.run(main())


def test_a_cancelled_request_stops_its_search():
    free, home = [f"free{n}" for n in range(20)], [f"home{n}" for n in range(21)]
    actions = [tool(f"{h}_{f}", [f], [h], [f]) for h in home for f in free]
    pigeons = {"init": free, "goal": home, "actions": actions}

    def is_busy():
        before = time.process_time()
        time.sleep(0.2)
        return time.process_time() - before > 0.02

    async def main():
        async with Client(planning_server(60)) as client:
            request = asyncio.create_task(client.call_tool("plan", {"task": pigeons}))
            await asyncio.sleep(1)
            assert await asyncio.to_thread(is_busy) and request.cancel()
            assert not await asyncio.to_thread(lambda: all(is_busy() for _ in range(50)))

    asyncio.run(main())


def test_yes_does_not_repeat_a_call_in_doubt(tmp_path, cli):
    (tmp_path / "tools.py").write_text(PAYMENT)
    command = ["run", "tools.py", "--goal", "paid"]
    dry = cli(*command, "--dry-run")
    assert "[rules, confidence 1.00; needs approval: it is irreversible]" in dry.stdout
    assert dry.returncode == 0 and not list(tmp_path.glob("*.db"))
    for _ in range(2):
        stopped = cli(*command, "--yes", "--json")
        assert json.loads(stopped.stdout)["pending"]["kind"] == "repeat"
        assert "--repeat" in stopped.stderr and "\x1b" not in stopped.stderr
    assert cli(*command, "--repeat").returncode == 0


def test_a_terminal_is_asked(tmp_path):
    (tmp_path / "tools.py").write_text(PAYMENT)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\nn\n")
    command = [sys.executable, "-m", "foreplan", "run", "tools.py", "--goal", "paid"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, cwd=tmp_path)
    os.close(keyboard)
    os.close(terminal)
    assert done.stderr.count("Go ahead?") == 2 and "denied:" in done.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\ndef f(:", "tools.py:2: SyntaxError"),
        ("import foreplan as fp\n@fp.tool(add=[])\ndef f(): ...", 'tools.py:2: the tool "f"'),
        ("", "there is no tool"),
        ("import foreplan as fp\n@fp.tool\ndef f(): ...", 'a function "observe"'),
    ],
)
def test_mistakes_in_a_tool_file(tmp_path, cli, text, message):
    (tmp_path / "tools.py").write_text(text)
    done = cli("run", "tools.py", "--goal", "x")
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


def test_the_demo_is_surprised_once_and_then_needs_no_model(cli):
    done = cli("demo")
    first, second = done.stdout.splitlines()[-2:]
    assert done.returncode == 0 and done.stdout.count("had no effect") == 1
    assert "solved" in first and "0 model calls" not in first and "0 replans" not in first
    assert second == "Second run: solved, 3 steps, 0 replans, 0 model calls"


def test_repeat_does_not_cover_a_failure_that_nobody_has_seen(tmp_path, cli):
    (tmp_path / "tools.py").write_text(PAYMENT)
    done = cli("run", "tools.py", "--goal", "paid", "--yes", "--repeat")
    assert done.returncode == 1 and done.stderr.count("paying") == 1


def test_a_tool_that_exits_with_0_is_no_success(tmp_path, cli):
    text = PAYMENT.replace('subprocess.run(["echo", "paying"])', "raise SystemExit(0)")
    (tmp_path / "tools.py").write_text(text)
    done = cli("run", "tools.py", "--goal", "paid", "--yes")
    assert done.returncode == 3 and "sys.exit(0)" in done.stderr


def test_an_agent_in_a_file_keeps_its_servers_and_its_approver(orders, cli, tmp_path):
    agent = f"fp.Agent.from_mcp({str(orders / 'mcp.json')!r}, approve=lambda request: False)"
    (tmp_path / "tools.py").write_text(f"import foreplan as fp\nagent = {agent}")
    done = cli("run", "tools.py", "--goal", *ORDER, "--yes")
    assert "denied:" in done.stdout and "pay_order(1) was not approved" in done.stdout


def test_prose_is_no_observation_and_keys_in_it_stay_hidden(orders, monkeypatch):
    (orders / "door.py").write_text("""
import os, sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("door", log_level="CRITICAL")
@server.tool()
def state() -> str: return f"Error: {sys.argv[-1]} or {os.environ['DB'][9:20]} is refused"
server.run()
""")
    monkeypatch.setenv("DOOR_KEY", "sk-0123456789")
    arguments, database = ["door.py", "--token", "${DOOR_KEY}"], "pg://ann:pw-98765432@db/shop"
    door = {"command": "python", "args": arguments, "env": {"DB": database}}
    file = edit(orders, mcpServers={"door": door}, observe={"tool": "state"}, tools={})
    with fp.Agent.from_mcp(file, tries=1) as agent:
        outcome = agent.run(["not locked(front)"])
    assert outcome.status == "error" and "Error: *** or *** is refused" in outcome.reason


def test_a_report_cannot_overwrite_the_server_file(orders, cli):
    file = orders / "mcp.json"
    done = cli("run", file, "--goal", *ORDER, "--dry-run", "--report", "orders/mcp.json")
    assert done.returncode == 2 and "mcpServers" in file.read_text()


def test_without_torch_the_demo_runs_and_names_the_extra(cli, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    done = cli("demo", PYTHONPATH=str(tmp_path))
    assert done.returncode == 0 and "foreplan[local]" in done.stderr
