import json

import pytest
from IPython.core.formatters import DisplayFormatter
from playwright.sync_api import expect
from shown import ESCAPE, MARKUP

import foreplan as fp

TOOLS = f"""
import foreplan as fp

facts = {{"written(v1)", ("written", {MARKUP!r})}}

def observe():
    return facts

@fp.tool(requires=["written(?v)"], adds=["built(?v)"], idempotent=True)
def build(v: str):
    facts.update([f"built({{v}})", f"logged({{v}})"])

@fp.tool(requires=["built(?v)"], adds=["uploaded(?v)"], idempotent=True)
def upload_by_cdn(v: str):
    raise OSError({MARKUP + ESCAPE!r})

@fp.tool(requires=["built(?v)"], adds=["uploaded(?v)"], idempotent=True, cost=3)
def upload_by_mirror(v: str):
    facts.add(f"uploaded({{v}})")

@fp.tool(requires=["uploaded(?v)"], adds=["live(?v)"], irreversible=True)
def go_live(v: str):
    facts.add(f"live({{v}})")
"""


@pytest.fixture
def run(cli, tmp_path):
    def run_agent(*flags):
        (tmp_path / "tools.py").write_text(TOOLS)
        reports = "--report", "run.html", "--report", "run.json"
        done = cli(
            "run", "tools.py", "--goal", "live(v1)", "--tries", 1, "--within", 0, *reports, *flags
        )
        assert done.returncode in (0, 1) and "\x1b" not in done.stdout + done.stderr, done.stderr
        return json.loads((tmp_path / "run.json").read_text())

    return run_agent


def test_the_timeline_sets_predicted_against_observed(run, visit, tmp_path):
    outcome = run("--yes")
    page = visit(tmp_path / "run.html")
    expect(page.locator("header")).to_contain_text("Solved")
    expect(page.locator(".timeline > li")).to_have_count(len(outcome["timeline"]))
    expect(page.locator(".card h3 code")).to_have_text([step["call"] for step in outcome["steps"]])
    built = page.locator(".card", has_text="build(v1)").locator(".pair > div")
    expect(built.first.locator("li")).to_have_text(["+built(v1)"])
    expect(built.last.locator("li")).to_have_text(["+built(v1)", "+logged(v1) not predicted"])
    failed = page.locator(".card", has_text="upload_by_cdn").first
    expect(failed).to_contain_text("+uploaded(v1) did not happen")
    expect(failed.locator("pre")).to_contain_text(MARKUP)
    expect(page.locator(".approval")).to_contain_text("approved go_live(v1)")
    expect(page.locator("#learned")).to_contain_text("upload_by_cdn has failed")
    expect(page.locator("section").last).to_contain_text(MARKUP)

    replan = page.locator(".replan").last
    replan.locator("summary").press("Enter")
    expect(replan.get_by_role("row").last).to_contain_text("go_live(v1) needs approval")
    page.get_by_label("Hide the steps").check()
    surprises = sum(step["status"] != "done" for step in outcome["steps"])
    expect(page.locator(".card:visible")).to_have_count(surprises)


def test_a_run_that_waits_shows_what_for(run, visit, tmp_path):
    assert run()["status"] == "needs_approval"
    page = visit(tmp_path / "run.html")
    expect(page.locator("main > .note")).to_contain_text("go_live(v1)")
    expect(page.locator("section", has_text="Still to do")).to_contain_text("+live(v1)")


def test_an_outcome_shows_itself_in_a_notebook(visit, tmp_path):
    names = {}
    exec(TOOLS, names)
    outcome = fp.Agent([names["build"]], names["observe"]).run(["built(v1)"])
    cell = DisplayFormatter().format(outcome)[0]["text/html"]
    (tmp_path / "cell.html").write_text(f'<meta charset="utf-8">{cell}')
    frame = visit(tmp_path / "cell.html").frame_locator("iframe")
    expect(frame.locator(".card h3 code")).to_have_text("build(v1)")
