import errno
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from naive import pddl_texts, successors
from samples import FERRY, TWO_CARS, ferry

import foreplan as fp
from foreplan.strips.pddl import read_domain
from foreplan.strips.writer import write_domain
from foreplan.system.atomic import write_text
from foreplan.system.files import Source


@pytest.fixture
def log(tmp_path):
    problem, random = ferry(), Random(0)
    state, lines = set(problem.init), []
    for _ in range(60):
        call, after = random.choice(list(successors(problem, state)))
        lines.append(json.dumps({"before": sorted(state), "call": call, "after": sorted(after)}))
        state = after
    full = ["docked north", "at van north", "aboard taxi", "full"]
    lines.append(json.dumps({"before": full, "call": "board van north", "success": False}))
    (path := tmp_path / "calls.jsonl").write_text("\n".join(lines))
    return path


@pytest.fixture
def odd_names(tmp_path):
    facts = ["Up", "up", "and", "9 lives", "é;)\n(:action evil", "?x"]
    lines = [
        {"before": [[old]], "call": [f"Run {old}", "a"], "after": [[new], ["in", "a", "New York"]]}
        for old, new in zip(facts, [*facts[1:], "done"], strict=True)
    ]
    lines.append({"before": [], "call": "look", "after": []})
    lines.append({"before": [], "call": ["x\n(:action evil)"], "success": False})
    (path := tmp_path / "odd.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (tmp_path / "p.pddl").write_text(
        "(define (problem p) (:domain learned) (:objects a) (:init (up_2)) (:goal (done)))"
    )
    return path


@pytest.mark.parametrize("source", [("--signature", FERRY), ("--problem", TWO_CARS)])
def test_the_learned_domain_solves_an_existing_problem(cli, log, tmp_path, source):
    assert cli("learn", log, *source, "--out", "d.pddl").returncode == 0
    plan = fp.solve(fp.load_problem(tmp_path / "d.pddl", TWO_CARS)).plan
    assert fp.validate(ferry(), plan)
    assert "; Evidence: " in (tmp_path / "d.pddl").read_text()


def test_names_stay_text_whatever_the_hash_order(cli, odd_names, tmp_path):
    for seed in "12":
        done = cli("learn", odd_names, "--out", f"{seed}.pddl", PYTHONHASHSEED=seed)
    assert "too rarely to trust" in done.stderr and "only ever failed" in done.stderr
    assert (tmp_path / "1.pddl").read_text() == (tmp_path / "2.pddl").read_text()
    problem = fp.load_problem(tmp_path / "1.pddl", tmp_path / "p.pddl")
    assert len(problem.domain.actions) == 7
    assert len(fp.solve(problem).plan) == 6


def test_other_planners_read_the_domain(cli, log, odd_names, tmp_path):
    downward = Path(pytest.importorskip("up_fast_downward").__file__).parent / "downward"
    from unified_planning.io import PDDLReader

    for arguments, problem in (
        ([odd_names], tmp_path / "p.pddl"),
        ([log, "--problem", TWO_CARS], TWO_CARS),
    ):
        assert cli("learn", *arguments, "--out", "d.pddl").returncode == 0
        assert PDDLReader().parse_problem(str(tmp_path / "d.pddl"), str(problem)).actions
        command = [downward / "fast-downward.py", "--alias", "lama-first", "d.pddl", problem]
        subprocess.run([sys.executable, *command], cwd=tmp_path, check=True)


def test_an_error_leaves_the_output_as_it_was(cli, log, tmp_path):
    (out := tmp_path / "d.pddl").write_text("mine")
    log.write_text(log.read_text() + "\n{")
    done = cli("learn", log, "--out", out)
    assert (done.returncode, out.read_text()) == (2, "mine")
    assert "calls.jsonl:62: not valid JSON" in done.stderr
    assert "overwrite an input" in cli("learn", log, "--out", log).stderr


def test_a_full_disk_leaves_the_output_as_it_was(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (out := tmp_path / "d.pddl").write_text("mine")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(fp.InputError, match="No space left"):
        write_text(out, "new")
    assert ([*tmp_path.iterdir()], out.read_text()) == ([out], "mine")


@settings(max_examples=40)
@given(pddl_texts())
def test_a_written_domain_reads_back_the_same(texts):
    domain = read_domain(Source("domain", texts[0]))
    assert read_domain(Source("written", write_domain(domain))) == domain


def test_other_commands_do_not_load_the_learner():
    program = "import sys, foreplan.cli; print([m for m in sys.modules if '.learning' in m])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize("name", ["blocksworld", "depots", "satellite"])
def test_amlgym_plans_hold_in_the_true_domain(data, name):
    folder = data / "amlgym" / name
    learner = fp.learn(sorted((folder / "traces").iterdir()), folder / "domain.pddl")
    for path in sorted((folder / "test_problems").iterdir())[:4]:
        true = fp.load_problem(folder / "domain.pddl", path)
        assert fp.validate(true, fp.solve(replace(true, domain=learner.domain())).plan)
