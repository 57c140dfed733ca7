import json
import signal
import subprocess
import sys
import time

import pytest
from naive import tool
from samples import BACKUP, BLOCKS, FERRY, TWO_CARS, blocks_text


def test_a_printed_plan_is_a_plan_file(cli, tmp_path):
    solved = cli("solve", FERRY, TWO_CARS)
    assert (solved.returncode, solved.stderr) == (0, "")
    (tmp_path / "plan").write_text(solved.stdout)
    assert cli("validate", FERRY, TWO_CARS, "plan").stdout.startswith("valid: 7 steps")
    (tmp_path / "plan").write_text(solved.stdout.split("\n", 1)[1])
    broken = cli("validate", FERRY, TWO_CARS, "plan")
    assert broken.returncode == 1
    assert broken.stdout == "invalid: step 3, (land van south), fails: it lacks (aboard van)\n"


def test_json_has_the_promised_fields(cli):
    result = json.loads(cli("solve", BACKUP, "--json").stdout)
    promised = {"status": "solved", "cost": 9, "optimal": True, "verified": True, "llm_calls": 0}
    assert promised.items() <= result.items()
    assert result["plan"] == ["(snapshot)", "(stop_db)", "(migrate)", "(start_db)"]
    assert result["reason"] and result["seconds"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.pddl", TWO_CARS], "nowhere.pddl: cannot read it: No such file"),
        ([TWO_CARS, FERRY], "Are the files swapped?"),
        ([FERRY], "PDDL needs two files"),
        ([BACKUP, "--method", "rap", "--model", "./no-such-folder"], "no-such-folder"),
        ([BACKUP, "--method", "rap", "--model", "uniform", "--world", "model"], "cannot predict"),
        ([BACKUP, "--iterations", "many"], "--iterations"),
        ([BACKUP, "--time-limit", "-1"], "--time-limit"),
    ],
)
def test_bad_input_gets_exit_code_2_and_one_message(cli, arguments, message):
    done = cli("solve", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_no_plan_gets_exit_code_1_and_text_stays_text(cli, tmp_path):
    task = {"init": [], "goal": ["\x1b[2Jg\n(rm)"], "actions": [tool("t")]}
    (tmp_path / "t.json").write_text(json.dumps(task))
    done = cli("solve", "t.json")
    assert done.returncode == 1
    assert "\x1b" not in done.stdout
    assert all(line.startswith(";") for line in done.stdout.splitlines())


@pytest.mark.parametrize(
    "options", [[], ["--method", "gats"], ["--method", "rap", "--model", "uniform", "--seed", "3"]]
)
def test_the_hash_seed_changes_nothing(cli, tmp_path, options):
    (tmp_path / "p").write_text(blocks_text(4 if "rap" in options else 12))
    results = [
        json.loads(cli("solve", BLOCKS, "p", "--json", *options, PYTHONHASHSEED=seed).stdout)
        | {"seconds": 0}
        for seed in "012"
    ]
    assert results[0] == results[1] == results[2]
    assert results[0]["expanded"] > 0


def test_ctrl_c_stops_the_compiled_search_within_a_second(tmp_path):
    (tmp_path / "p").write_text(blocks_text(26, seed=1))
    command = [sys.executable, "-m", "foreplan", "solve", BLOCKS, tmp_path / "p", "--optimal"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=1) == 130
        assert process.stderr.read() == "Interrupted.\n"


def test_the_time_limit_covers_reading(cli, tmp_path):
    facts = "(clear a) " * 1_500_000
    (tmp_path / "p").write_text(f"(define (problem p) (:objects a) (:init {facts}) (:goal (and)))")
    done = cli("solve", BLOCKS, "p", "--time-limit", "0.1", "--json")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (1, "budget")
