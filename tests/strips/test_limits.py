"""Input past a limit, given to a process with little memory and time."""

import json
import subprocess
import sys

import pytest
from samples import pigeons

import foreplan as fp
from foreplan.strips import planner

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

CAPPED = """
import resource, sys
from foreplan.cli import main
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (280 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
sys.exit(main())
"""


def names(prefix, count):
    return " ".join(f"{prefix}{n}" for n in range(count))


def domain(parameters=0, effect="(g)", types=""):
    return (
        f"(define (domain d) (:types {types}) (:predicates (g) (p ?a ?b ?c ?d))"
        f" (:action a :parameters ({names('?v', parameters)}) :effect {effect}))"
    )


def problem(objects=1):
    return f"(define (problem t) (:objects {names('o', objects)}) (:init) (:goal (g)))"


def capped(folder, texts, *options):
    paths = [folder / str(at) for at in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    command = [sys.executable, "-c", CAPPED, "solve", *paths, *options]
    return subprocess.run(command, capture_output=True, text=True)


REFUSED = {
    "64,000,000 characters": lambda: (domain(), " " * 64_000_001),
    "5,000,000 brackets": lambda: (domain(), "()" * 5_000_001),
    "200 levels": lambda: (domain(), "(" * 1_000_000),
    "200 supertypes": lambda: (
        domain(types=" ".join(f"t{n} - t{n + 1}" for n in range(20_000))),
        problem(),
    ),
    "200 parameters": lambda: (domain(1500), problem()),
    "5,000,000 ground actions": lambda: (domain(5), problem(100)),
    'ground actions, reached in "a"': lambda: (
        domain(effect="(forall (?a ?b ?c ?d) (and (g) (p ?a ?b ?c ?d)))"),
        problem(100),
    ),
    "too large to read into the memory": lambda: (f'{{"init": [{"[]," * 9_000_000}[]]}}',),
}


@pytest.mark.parametrize("limit", REFUSED)
def test_a_refusal_names_the_limit(tmp_path, limit):
    done = capped(tmp_path, REFUSED[limit]())
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert limit in done.stderr


def test_grounding_that_fills_the_memory_is_budget(tmp_path):
    done = capped(tmp_path, (domain(4, "(and (g) (p ?v0 ?v1 ?v2 ?v3))"), problem(45)), "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"]) == (1, "budget")
    assert "memory" in result["reason"]


def test_a_search_keeps_within_a_containers_memory(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("1000000\n")
    monkeypatch.setattr(planner, "_CGROUP", str(tmp_path))
    monkeypatch.setattr(planner, "_container_memory", planner._container_memory.__wrapped__)
    result = fp.solve(pigeons(22))
    assert (result.status, result.reason[:28]) == ("budget", "the search filled its memory")
