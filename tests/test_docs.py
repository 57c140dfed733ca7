"""Every Python example and `foreplan` command in the manual runs."""

import re
import shlex
import shutil

import pytest
from samples import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, folder):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_commands_print_what_the_page_shows(page, folder, cli, tmp_path):
    """A shown line that ends in "..." or in a time need only begin the same way."""
    for block in blocks(page, "console"):
        for command, shown in re.findall(
            r"^\$ foreplan (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE
        ):
            command, _, saved_as = command.partition(" > ")
            done = cli(*shlex.split(command))
            assert done.returncode in (0, 1), done.stderr
            if saved_as:
                (tmp_path / saved_as).write_text(done.stdout)
            for line in shown.splitlines():
                assert re.sub(r"(\.\.\.|[\d.]+ s)$", "", line) in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
