"""A disk that fills at any point gives a clear error, and the same command then finishes."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

pytest.importorskip("resource")

# A cap on the size of files fails a write halfway, as a full disk does.
SQUEEZE = """
import resource, sys, foreplan as fp
from scripted import Scripted

def squeezed(work, sizes):
    for size in sizes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
        try:
            outcome = work()
            assert getattr(outcome, "status", "") == "error", f"{size} bytes were enough"
        except fp.InputError:
            pass
    resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
    return work()
"""


@pytest.fixture
def run(tmp_path, request):
    def program(text):
        path = f"import sys; sys.path.append({str(request.path.parent)!r})"
        done = subprocess.run(
            [sys.executable, "-B", "-c", path + SQUEEZE + text],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
        return done.stdout

    return program


def is_sound(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_results_and_the_call_cache_survive(run, tmp_path):
    run("""
model = Scripted(rate=lambda prompt, step: -len(step))
def bench(out):
    return fp.benchmark("blocksworld", "rap:iterations=2", out, model=model, limit=30)
squeezed(lambda: bench("squeezed"), [100, 3000, 20_000, 40_000, 100_000])
bench("whole")
""")

    def rows(name):
        lines = (tmp_path / name / "results.jsonl").read_text().splitlines()
        return [json.loads(line) | {"seconds": 0} for line in lines]

    assert rows("squeezed") == rows("whole")
    assert is_sound(tmp_path / "squeezed" / "calls.sqlite")


def test_an_agents_memory_survives_and_no_call_is_made_twice(run, tmp_path):
    made = run("""
done = []
def step(n):
    return fp.tool(requires=[f"f{n}"], adds=[f"f{n + 1}"], name=f"t{n}")(lambda: done.append(n))
def work():
    observe = lambda: ["f0", *[f"f{n + 1}" for n in done]]
    with fp.Agent([step(n) for n in range(30)], observe, memory="agent.db") as agent:
        return agent.run(["f30"])
assert squeezed(work, [100, 5000, 40_000, 60_000, 90_000]).verified
print(done)
""")
    assert json.loads(made) == list(range(30))
    assert is_sound(tmp_path / "agent.db")


def test_a_checkpoint_survives(run, tmp_path):
    run("""
def train(out):
    return fp.train("maze", out, warm_start=2, episodes=4, iterations=2, turns=1, width=16,
                    check_levels=2, test_levels=2)
train("whole")
import os
last = os.path.getsize("whole/checkpoint.safetensors")
squeezed(lambda: train("squeezed"), [100, 2000, last * 2 // 3])
""")
    first, second = (tmp_path / name / "model.safetensors" for name in ("whole", "squeezed"))
    assert first.read_bytes() == second.read_bytes()
