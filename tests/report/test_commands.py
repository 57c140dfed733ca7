import json
import os
import pty
import shutil
import subprocess
import sys

import pytest
from samples import BACKUP, FERRY, ROOT, TWO_CARS
from shown import EGGS, ESCAPE, MARKUP, reasoner

import foreplan as fp
from foreplan.cli import ask, main

STORED = ROOT / "tests" / "stored"


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "foreplan", *arguments]
    subprocess.run(command, stdout=theirs, env=os.environ | {"TERM": "xterm"} | environment)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(4096).decode()


def test_colour_is_for_a_terminal_that_wants_it(cli):
    assert "\x1b[1;32m; cost = " in on_a_terminal("solve", BACKUP, NO_COLOR="")
    plain = on_a_terminal("solve", BACKUP, NO_COLOR="1")
    piped = cli("solve", BACKUP, NO_COLOR="", TERM="xterm").stdout
    assert "\x1b" not in plain + piped
    assert plain.splitlines()[:-1] == piped.splitlines()[:-1]


def test_a_reply_cannot_drive_the_terminal(monkeypatch, capsys, tmp_path):
    model = reasoner()
    model.say = lambda prompt: f" {ESCAPE}\x9b\x07{MARKUP} The answer is 31."
    monkeypatch.setattr(ask, "loader", lambda given: lambda name: model)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    page = tmp_path / "a.html"
    assert main(["ask", EGGS, "--method", "cot", "--model", "m", "--report", str(page)]) == 0
    shown = capsys.readouterr().out
    assert "\\x1b[2J\\x9b\\x07" in shown and ESCAPE not in shown
    assert "By cot: 1 model call, 11 tokens, " in shown
    assert "Answer: 31" in page.read_text()


def test_solve_writes_each_report_and_keeps_its_output_clean(cli, tmp_path):
    reports = [word for name in ("a.HTML", "a.json", "a.dot") for word in ("--report", name)]
    done = cli("solve", FERRY, TWO_CARS, "--method", "bfs", "--json", *reports)
    assert json.loads(done.stdout) == json.loads((tmp_path / "a.json").read_text())["result"]
    assert (tmp_path / "a.dot").read_text().startswith("digraph")
    assert (tmp_path / "a.HTML").read_text().startswith("<!doctype html>")
    done = cli("solve", FERRY, TWO_CARS, "--method", "bfs", "--max-depth", 1, "--report", "b.html")
    assert done.returncode == 1 and "No plan (budget)" in (tmp_path / "b.html").read_text()


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("a.pdf", "must end in .html or .json or .dot"),
        ("no/a.html", "there is no folder no"),
        ("task.json", "is there and is no report"),
    ],
)
def test_a_report_with_nowhere_to_go_is_refused_before_the_search(cli, tmp_path, name, complaint):
    shutil.copy(BACKUP, tmp_path / "task.json")
    done = cli("solve", "task.json", "--report", name)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr
    assert (tmp_path / "task.json").read_text() == BACKUP.read_text()


def test_report_prints_where_the_page_is(cli, tmp_path):
    shutil.copytree(STORED / "run-1", tmp_path / "run")
    done = cli("report", "run")
    assert (done.returncode, done.stdout) == (0, f"{os.path.join('run', 'report.html')}\n")
    assert (tmp_path / "run" / "report.html").exists()
    assert f"Name one of {tmp_path / 'run'}" in cli("report", tmp_path).stderr
    assert 'no problem "x"' in cli("report", "run", "--problem", "x").stderr


@pytest.mark.parametrize(
    ("folder", "name", "text", "complaint"),
    [
        ("run-1", "results.jsonl", "\n{nonsense}\n", r"results.jsonl:2:2: not valid JSON"),
        ("run-1", "results.jsonl", '{"id": "a", "method": "m", "seed": 0}\n', '"correct" is miss'),
        ("run-1", "results.jsonl", "", "no results yet"),
        ("run-1", "settings.json", '{"version": 2, "suite": "s"}', "has format 2"),
        ("run-1", "settings.json", '{"editor": "vi"}', "is not the --out"),
        ("report-training-1", "metrics.jsonl", '{"iteration": "one"}\n', "metrics.jsonl:1:"),
        ("report-training-1", "summary.json", "[]", "summary.json:1:1"),
    ],
)
def test_a_damaged_folder_is_named_with_its_line(tmp_path, folder, name, text, complaint):
    (shutil.copytree(STORED / folder, tmp_path / "run") / name).write_text(text)
    with pytest.raises(fp.InputError, match=complaint):
        fp.write_report(tmp_path / "run", tmp_path / "a.html")


def test_a_result_that_was_not_recorded_says_how_to(tmp_path):
    with pytest.raises(fp.InputError, match="record=True"):
        fp.write_report(fp.solve(fp.load_problem(BACKUP)), tmp_path / "a.html")
