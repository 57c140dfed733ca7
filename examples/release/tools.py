"""A release pipeline on the git repository in the current folder.

    foreplan run tools.py --goal "published(1.2.0)" --dry-run

It expects a package in src/, tests in tests/, and a remote named origin.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import foreplan as fp

NOTES, VERSION, DIST = Path("CHANGELOG.md"), Path("VERSION"), Path("dist")


def git(*arguments: str) -> str:
    done = subprocess.run(["git", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout.strip()


def observe() -> dict:
    clean = not git("status", "--porcelain", "--untracked-files=no")
    passed = DIST / f"passed-{git('rev-parse', 'HEAD')}"
    return {
        "version": VERSION.read_text().strip(),
        "noted": re.findall(r"^## (\S+)", NOTES.read_text(), re.MULTILINE),
        "clean": clean,
        "tested": clean and passed.exists(),
        "tagged": [tag[1:] for tag in git("tag", "--list", "v*").split()],
        "packed": [path.stem for path in DIST.glob("*.zip")],
        "published": re.findall(r"refs/tags/v([^^\s]+)$", git("ls-remote", "origin"), re.MULTILINE),
    }


@fp.tool(
    requires=["version(?old)", "not tagged(?version)"],
    adds=["version(?version)"],
    removes=["version(?old)", "clean", "tested"],
    idempotent=True,
    irreversible=False,
)
def set_version(version: str) -> None:
    VERSION.write_text(f"{version}\n")


@fp.tool(
    requires=["version(?version)"],
    adds=["noted(?version)"],
    removes=["clean", "tested"],
    irreversible=False,
)
def write_notes(version: str) -> None:
    tags = git("tag", "--merged", "HEAD", "--sort=-creatordate").split()
    changes = git("log", "--format=- %s", f"{tags[0]}..HEAD" if tags else "HEAD")
    NOTES.write_text(f"## {version}\n\n{changes}\n\n{NOTES.read_text()}")


@fp.tool(requires=["not clean"], adds=["clean"], irreversible=False)
def commit() -> None:
    git("commit", "--all", "--message", f"Prepare release {VERSION.read_text().strip()}")


@fp.tool(requires=["clean"], adds=["tested"], idempotent=True)
def run_tests() -> None:
    command = [sys.executable, "-B", "-m", "unittest", "discover", "--quiet", "tests"]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": "src"}, timeout=600)
    DIST.mkdir(exist_ok=True)
    (DIST / f"passed-{git('rev-parse', 'HEAD')}").touch()


@fp.tool(requires=["version(?version)", "noted(?version)", "tested"], adds=["tagged(?version)"])
def tag(version: str) -> None:
    git("tag", "--annotate", "--message", f"Release {version}", f"v{version}")


@fp.tool(requires=["tagged(?version)"], adds=["packed(?version)"], idempotent=True)
def pack(version: str) -> None:
    DIST.mkdir(exist_ok=True)
    git("archive", f"--output={DIST / version}.zip", f"v{version}", "src")


@fp.tool(
    requires=["tagged(?version)", "packed(?version)"],
    adds=["published(?version)"],
    idempotent=True,
    irreversible=True,
)
def publish(version: str) -> None:
    git("push", "origin", "HEAD", f"v{version}")
