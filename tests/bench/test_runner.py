import csv
import json
import random
import shutil
import subprocess
import sys
import time

import pytest
from samples import BLOCKS, ROOT, blocks_text
from scripted import Scripted

import foreplan as fp
from foreplan.system import folders


def rows(folder, name="results.jsonl"):
    return [json.loads(line) | {"seconds": 0} for line in (folder / name).read_text().splitlines()]


def judge():
    return Scripted(
        lambda p: f" The answer is {len(p.question) % 2 == 0}.",
        lambda p, t: len(p.question + t) % 3,
    )


@pytest.fixture
def sums(tmp_path):
    lines = [
        {"question": f"What is {n} + 0?", "answer": n, "category": "=cmd|<b>" * (n % 2) or "even"}
        for n in range(6)
    ]
    (tmp_path / "sums.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path / "sums.jsonl"


def test_rows_tables_and_the_control(tmp_path):
    summary = fp.benchmark(
        "blocksworld", "auto,rap", tmp_path, model=judge(), limit=6, seeds=[0, 1], budgets=[1, 9]
    )
    labels = ["auto", "rap:iterations=1", "rap:iterations=9"]
    assert [(r["id"], r["method"], r["seed"]) for r in rows(tmp_path)] == [
        (f"blocks-{n}", label, seed) for n in range(1, 7) for label in labels for seed in (0, 1)
    ]
    assert {row["llm_calls"] for row in rows(tmp_path, "controls.jsonl")} == {0}
    figures = {one["method"]: one for one in summary["methods"]}
    assert list(figures) == [*labels, "rap:iterations=1 (uniform)", "rap:iterations=9 (uniform)"]
    assert (figures["auto"]["accuracy"], figures["auto"]["optimal"]) == (1, 1)
    assert 0 < figures[labels[1]]["llm_calls"] < figures[labels[2]]["llm_calls"]
    assert [(one["method"], one["budget"]) for one in summary["budgets"]][:2] == [
        ("rap", 1),
        ("rap", 9),
    ]
    assert json.loads((tmp_path / "summary.json").read_text()) == summary
    assert "McNemar" in (tmp_path / "summary.md").read_text()
    assert (
        json.loads((tmp_path / "settings.json").read_text())["versions"][0]["foreplan"]
        == fp.__version__
    )


def test_the_number_of_workers_changes_no_row(tmp_path):
    for workers in (1, 16):
        fp.benchmark(
            "logic", "rap,sc,ltm", tmp_path / str(workers), model=judge(), limit=12, workers=workers
        )
    assert rows(tmp_path / "1") == rows(tmp_path / "16")


def test_unreadable_is_wrong_and_reported_apart_and_text_stays_text(tmp_path, sums):
    said = {"0": "0", "1": "1", "2": "7", "3": "pass"}
    model = Scripted(lambda prompt: said[prompt.question.split()[3]])
    (figures,) = fp.benchmark(sums, "cot", tmp_path / "o", model=model)["methods"]
    assert (figures["accuracy"], figures["unreadable"], figures["errors"]) == (2 / 6, 1, 2)
    assert rows(tmp_path / "o")[-1]["error"] == "KeyError('5')"
    with (tmp_path / "o" / "summary.csv").open() as file:
        assert [row["group"] for row in csv.DictReader(file)] == ["", "'=cmd|<b>", "even"]
    assert "=cmd\\|\\<b\\>" in (tmp_path / "o" / "summary.md").read_text()


def test_pass_at_k_counts_any_sample_and_the_vote_does_not(tmp_path, sums):
    said = iter(["9", "9", "0"])
    summary = fp.benchmark(
        sums,
        "sc,pass@k",
        tmp_path / "o",
        model=Scripted(lambda _: next(said)),
        limit=1,
        samples=3,
        workers=1,
    )
    assert [one["accuracy"] for one in summary["methods"]] == [0, 1]


def test_a_bad_problem_file_is_a_row_with_its_error(tmp_path):
    shutil.copy(BLOCKS, tmp_path)
    (tmp_path / "a.pddl").write_text(blocks_text(3)[:-1])
    (tmp_path / "b.pddl").write_text(blocks_text(3))
    fp.benchmark(tmp_path, "rap", tmp_path / "out", model="uniform", iterations=40)
    bad, good = rows(tmp_path / "out")
    assert "a.pddl:1:1: unbalanced" in bad["error"]
    assert (bad["correct"], good["correct"]) == (False, True)


@pytest.mark.parametrize(
    "change",
    [{"limit": 4}, {"seeds": [1]}, {"iterations": 3}, {"data_seed": 1}, {"model": judge()}],
)
def test_different_settings_on_the_same_folder_are_refused(tmp_path, change):
    settings = {"model": "uniform", "limit": 3}
    fp.benchmark("tools", "rap", tmp_path, **settings)
    before = (tmp_path / "results.jsonl").read_text()
    with pytest.raises(fp.InputError, match="different settings"):
        fp.benchmark("tools", "rap", tmp_path, **settings | change)
    assert (tmp_path / "results.jsonl").read_text() == before


def test_changed_data_is_refused(tmp_path, sums):
    fp.benchmark(sums, "cot", tmp_path / "o", model=judge())
    sums.write_text(sums.read_text().replace("+ 0", "+ 1"))
    with pytest.raises(fp.InputError, match="data was"):
        fp.benchmark(sums, "cot", tmp_path / "o", model=judge())


def test_two_runs_cannot_share_a_folder(tmp_path):
    with folders.held(tmp_path), pytest.raises(fp.InputError, match="another run"):
        fp.benchmark("tools", "auto", tmp_path, limit=1)


@pytest.mark.parametrize(
    ("suite", "methods", "options", "message"),
    [
        ("gsm8k", "cot", {}, "give --data"),
        ("blockworld", "auto", {}, 'Did you mean "blocksworld"'),
        ("logic", "react", {}, "needs a world to act in"),
        ("tools", "cot", {"model": "uniform"}, '"uniform" only scores'),
        ("tools", "auto", {"iterations": 3}, "iterations has no meaning for any"),
        ("tools", "rap:iteration=3", {}, 'Did you mean "iterations"'),
        ("tools", "rap:iterations=x", {}, '"x" is no value'),
        ("tools", "rap", {"examples": "easy"}, "for Blocksworld"),
        ("logic", "rap:heuristic=1", {}, 'no reward "heuristic"'),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_anything_is_written(
    tmp_path, suite, methods, options, message
):
    with pytest.raises(fp.InputError, match=message):
        fp.benchmark(suite, methods, tmp_path / "o", **{"model": judge()} | options)
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize(("suite", "count"), [("blocksworld", 12), ("logic", 5)])
def test_an_ablation_table_is_one_command(tmp_path, suite, count):
    summary = fp.benchmark(suite, "rap-ablation", tmp_path, model=judge(), limit=2, iterations=2)
    assert len(summary["methods"]) == count
    assert summary["methods"][0]["llm_calls"] > summary["methods"][4]["llm_calls"]


def test_a_run_stops_at_its_limit_and_resumes_to_the_unbroken_rows(tmp_path):
    fp.benchmark("logic", "sc", tmp_path / "whole", model=judge(), limit=10)
    model = judge()
    for _ in range(2):
        part = fp.benchmark(
            "logic", "sc", tmp_path / "parts", model=model, limit=10, run_max_calls=45, workers=1
        )
        assert (part["complete"], len(model.asked), len(rows(tmp_path / "parts"))) == (False, 4, 4)
    assert "45 calls" in part["stopped_because"]
    assert fp.benchmark("logic", "sc", tmp_path / "parts", model=model, limit=10)["complete"]
    assert (len(model.asked), rows(tmp_path / "parts")) == (10, rows(tmp_path / "whole"))


def test_a_problem_cut_short_by_the_runs_clock_leaves_no_row(tmp_path):
    shutil.copy(BLOCKS, tmp_path)
    (tmp_path / "p.pddl").write_text(blocks_text(26, seed=1))
    assert not fp.benchmark(tmp_path, "astar", tmp_path / "o", run_time_limit=0.5)["complete"]
    assert not (tmp_path / "o" / "results.jsonl").exists()
    assert fp.benchmark(tmp_path, "astar", tmp_path / "p", time_limit=0.1)["complete"]
    assert rows(tmp_path / "p")[0]["status"] == "budget"


def test_kill_9_at_random_moments_loses_and_doubles_nothing(tmp_path):
    program = """
import sys, time, foreplan as fp
from scripted import Scripted
def rate(prompt, text):
    time.sleep(float(sys.argv[2]))
    return len(prompt.question + text) % 3
print(flush=True)
fp.benchmark("tools", "rap,auto", sys.argv[1], model=Scripted(rate=rate), limit=60, workers=4)
"""

    def start(name, pause):
        command = [sys.executable, "-c", program, tmp_path / name, str(pause)]
        return subprocess.Popen(command, cwd=ROOT / "tests", stdout=subprocess.PIPE)

    results, kept, chance = tmp_path / "broken" / "results.jsonl", [], random.Random(0)
    for _ in range(14):
        with start("broken", 0.002) as process:
            process.stdout.readline()
            time.sleep(chance.uniform(0, 0.5))
            process.kill()
        lines = results.read_text().split("\n")[:-1] if results.exists() else []
        assert set(kept) <= set(lines)
        kept = lines
    with results.open("a") as file:
        file.write('{"id": "tools-60", "meth')
    for name in ("broken", "whole"):
        with start(name, 0) as process:
            assert process.wait() == 0
    assert kept
    assert rows(tmp_path / "broken") == rows(tmp_path / "whole")


def test_a_real_run_replays_exactly_with_no_model(cli, tmp_path):
    common = ["bench", "logic", "--method", "rap:iterations=2:max_depth=3,cot", "--limit", 3]
    common += ["--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--cache", "calls", "--json"]
    assert cli(*common, "--out", "first").returncode == 0
    (tmp_path / "torch.py").write_text("raise SystemExit('the model was loaded')")
    again = cli(*common, "--out", "again", "--replay")
    assert json.loads(again.stdout)["methods"][0]["proof_accuracy"] is not None
    assert rows(tmp_path / "first") == rows(tmp_path / "again")
    assert cli(*common, "--out", "other", "--replay", "--seed", 1).returncode == 2


def test_a_stored_run_of_format_1_resumes(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored" / "run-1", tmp_path / "run")
    (first,) = rows(tmp_path / "run")
    assert fp.benchmark(ROOT / "tests" / "stored" / "tasks.jsonl", "auto", tmp_path / "run")[
        "complete"
    ]
    assert [row == first for row in rows(tmp_path / "run")] == [True, False]


def test_rows_in_which_the_model_failed_are_made_again(tmp_path, sums):
    def fail(prompt):
        raise fp.ModelError("out of memory")

    broken = fp.benchmark(sums, "cot", tmp_path / "o", model=Scripted(fail))
    assert broken["methods"][0]["model_failures"] == 6
    mended = fp.benchmark(sums, "cot", tmp_path / "o", model=Scripted(lambda _: "0"))
    assert (mended["methods"][0]["errors"], len(rows(tmp_path / "o"))) == (0, 6)


def test_a_run_of_nothing_but_errors_is_bad_input(cli, tmp_path):
    shutil.copy(BLOCKS, tmp_path)
    (tmp_path / "a.pddl").write_text(blocks_text(3)[:-1])
    assert cli("bench", ".", "--method", "auto", "--out", "out").returncode == 2
