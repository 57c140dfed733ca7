import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file
from samples import BACKUP, FERRY, ROOT, TWO_CARS
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModelForCausalLM, AutoTokenizer

import foreplan as fp
from foreplan.training import ppo
from foreplan.training.environment import environment_of

BRIEF = {"warm_start": 3, "warm_episodes": 4, "episodes": 8, "iterations": 4, "turns": 2}
BRIEF |= {"checks": 2, "check_levels": 4, "test_levels": 4, "width": 16, "anneal_every": 2}
STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def flags(settings):
    return [text for k, v in settings.items() for text in (f"--{k.replace('_', '-')}", str(v))]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def outcome(folder):
    """All that a run leaves, but for how long it took."""
    curve = [row | {"seconds": 0} for row in lines(folder / "metrics.jsonl")]
    return (folder / "model.safetensors").read_bytes(), curve, lines(folder / "samples.jsonl")


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maze")
    settings = {"warm_start": 40, "iterations": 60, "episodes": 128, "turns": 3, "anneal_every": 3}
    more = {"thinking": False, "width": 32, "test_levels": 200, "checks": 2, "learning_rate": 4e-3}
    return folder, fp.train("maze", folder, **settings, **more)


def test_a_short_run_learns_and_anneals_to_one_turn(learned):
    folder, summary = learned
    assert summary["untrained"]["multi_turn_success"] < 0.05
    assert summary["single_turn_success"] > summary["warm_start"]["single_turn_success"] + 0.1
    assert [row["turn_limit"] for row in lines(folder / "metrics.jsonl")] == [3, 1, 1]
    assert json.loads((folder / "summary.json").read_text()) == summary
    logged = EventAccumulator(str(folder / "tensorboard")).Reload().Tags()["scalars"]
    assert {"single_turn_success", "turn_limit", "kl", "explained_variance"} <= {*logged}


def test_the_saved_plans_bear_out_the_reported_success(learned):
    folder, summary = learned
    won = 0
    for row in lines(folder / "test_episodes.jsonl"):
        grid = {(r, c): char for r, text in enumerate(row["level"]) for c, char in enumerate(text)}
        (here,) = (cell for cell in grid if grid[cell] == "P")
        for down, right in map(STEPS.get, row["actions"]):
            there = here[0] + down, here[1] + right
            here = here if grid.get(there, "#") == "#" else there
        won += grid[here] == "G"
    assert won / 200 == summary["single_turn_success"]


def test_plain_transformers_plays_the_saved_model_as_the_trainer_did(learned):
    folder, _ = learned
    module, tokenizer = (c.from_pretrained(folder) for c in (AutoModelForCausalLM, AutoTokenizer))
    for sample in lines(folder / "samples.jsonl"):
        turn = sample["turns"][0]
        ids = tokenizer.apply_chat_template([{"role": "user", "content": turn["observation"]}])
        written = module.generate(torch.tensor([ids["input_ids"]]), max_new_tokens=11)[0]
        reply = tokenizer.decode(written[len(ids["input_ids"]) :], skip_special_tokens=True)
        assert reply == turn["reply"].strip()


def test_bench_plays_the_model_and_its_prior_beats_uniform(learned, tmp_path):
    def accuracy(**more):
        methods = "single-turn,multi-turn,rap:iterations=1:max_depth=8"
        summary = fp.benchmark("maze", methods, tmp_path / str(more), model=learned[0], **more)
        return [row["accuracy"] for row in summary["methods"]]

    single, multi, prior, uniform = found = accuracy(limit=60, cache=tmp_path / "calls")
    assert multi > single and prior > uniform + 0.1
    assert accuracy(limit=60, cache=tmp_path / "calls", replay=True) == found


def test_solve_plays_the_test_levels_as_the_trainer_did(learned):
    model, levels = (
        fp.load_model(learned[0]),
        environment_of("maze").levels(60, 0, "test", test=True),
    )
    solved = [bool(fp.solve(level.problem, "single-turn", model=model)) for level in levels]
    assert solved == [row["solved"] for row in lines(learned[0] / "test_episodes.jsonl")[:60]]


def test_a_killed_run_resumes_to_the_same_result(tmp_path):
    settings = BRIEF | {"iterations": 24, "checks": 8, "kl": 0.1}
    command = [sys.executable, "-m", "foreplan", "train", "maze", "--out", tmp_path / "killed"]
    with subprocess.Popen([*command, *flags(settings)], stderr=subprocess.DEVNULL) as process:
        metrics = tmp_path / "killed" / "metrics.jsonl"
        while process.poll() is None and not (metrics.exists() and len(lines(metrics)) > 1):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (tmp_path / "killed" / "summary.json").exists()
    for name in ("killed", "whole"):
        fp.train("maze", tmp_path / name, **settings)
    assert outcome(tmp_path / "killed") == outcome(tmp_path / "whole")
    with pytest.raises(fp.InputError, match="iterations was 24"):
        fp.train("maze", tmp_path / "killed", **BRIEF)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(tmp_path, monkeypatch):
    def progress(stage, done, total, figures):
        if (stage, done) == ("PPO", 3):
            monkeypatch.setattr(ppo, "rewards_of", lambda one, _: [torch.nan] * len(one.values))

    with pytest.raises(fp.ModelError, match=r"not finite.*iteration 2 is kept"):
        fp.train("maze", tmp_path, progress=progress, **BRIEF)
    assert all(t.isfinite().all() for t in load_file(tmp_path / "checkpoint.safetensors").values())
    monkeypatch.undo()
    assert fp.train("maze", tmp_path, learning_rate=1e-4, **BRIEF)["episodes"] == 32


def test_two_processes_keep_one_model(tmp_path):
    (tmp_path / "both.py").write_text(f"""
import os, foreplan as fp
from foreplan.training.trainer import Trainer
finish = Trainer._finish
def noting(self, folder):
    total = sum(weight.double().sum().item() for weight in self.policy.learned().values())
    with open(f"rank{{self.rank}}of{{self.processes}}", "w") as file:
        file.write(repr((total, self.state.turn_limit, self.state.curve[-1]["reward"])))
    return finish(self, folder)
Trainer._finish = noting
fp.train("maze", "run", pass_tokens=64, **{BRIEF | {"test_levels": 5}})
""")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    place = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    environment = os.environ | loopback | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([*launcher, *place, "both.py"], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "rank0of2").read_text() == (tmp_path / "rank1of2").read_text()
    assert len(lines(tmp_path / "run" / "test_episodes.jsonl")) == 5


@pytest.mark.parametrize(
    ("environment", "unseen"),
    [
        (f"{ROOT}/examples/counter.py:level", True),
        ("sokoban", True),
        ("taxi", True),
        (BACKUP, False),
        ([FERRY, TWO_CARS], False),
    ],
)
def test_any_problem_is_an_environment(tmp_path, environment, unseen):
    more = {} if unseen else {"warm_start": 60, "width": 48, "turn_tokens": 16}
    summary = fp.train(environment, tmp_path, **BRIEF | more | {"iterations": 1})
    assert summary["unseen"] == unseen
    if not unseen:
        assert summary["warm_start"]["single_turn_success"] == 1


class Chain:
    """Only the search gets to its end. Its optional parts are methods."""

    def __init__(self, length, colours):
        self.length, self.colours = length, colours

    def start(self):
        return 0

    def actions(self, state):
        return ["finish"] if state == self.length else ["go on", "reset"]

    def step(self, state, action):
        return 0 if action == "reset" else state + 1

    def goal(self, state):
        return state > self.length

    def words(self, state):
        return [f"at {state}", self.length]

    def layout(self):
        return self.colours

    def group(self):
        return self.length


def chains(length):
    return lambda random: Chain(length, {f"colour {random.random()}", "red"})


def test_a_tiny_model_knows_every_word_of_a_plan_and_never_resumes_in_another_world(tmp_path):
    summary = fp.train(chains(15), tmp_path, **BRIEF)
    assert list(summary["groups"]) == ["15"]
    assert {"!finish", "!go_on", "at_15", "15"} <= AutoTokenizer.from_pretrained(
        tmp_path
    ).vocab.keys()
    with pytest.raises(fp.InputError, match="different settings"):
        fp.train(chains(3), tmp_path, **BRIEF)


def test_a_tiny_model_trains_on_in_its_own_words(learned, tmp_path):
    settings = {k: v for k, v in BRIEF.items() if k not in ("width", "warm_start")}
    settings |= {"model": learned[0], "thinking": False, "check_levels": 30}
    assert fp.train("maze", tmp_path, **settings)["untrained"]["single_turn_success"] > 0.2
    with pytest.raises(fp.InputError, match="another game"):
        fp.train("taxi", tmp_path / "taxi", **settings)


def test_the_cure_that_an_error_names_is_accepted(tmp_path):
    with pytest.raises(fp.InputError, match="Raise --context"):
        fp.train("maze", tmp_path, context=24, **BRIEF)
    assert fp.train("maze", tmp_path, **BRIEF)["episodes"] == 32


def test_a_folder_that_holds_a_model_is_left_alone(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(fp.InputError, match="would replace"):
        fp.train("maze", tmp_path, **BRIEF)


def test_lora_trains_a_real_model_that_then_loads_like_any_other(tmp_path, small_model):
    settings = {"warm_start": 1, "warm_episodes": 1, "iterations": 1, "episodes": 2, "turns": 1}
    settings |= {"minibatches": 1, "checks": 1, "check_levels": 1, "test_levels": 1}
    own = f"{ROOT}/examples/counter.py"
    fp.train(own, tmp_path, model=small_model.name, turn_tokens=8, **settings)
    assert all("lora" in n or "value" in n for n in load_file(tmp_path / "checkpoint.safetensors"))
    trained = fp.load_model(tmp_path)
    assert trained.traits["plays"]["dialect"] == "prose"
    assert trained.generate("The capital of France is", max_tokens=1) == [" Paris"]


def test_a_stored_run_of_format_1_resumes_and_plays(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "stored" / "training-1", tmp_path / "run")
    before = load_file(folder / "model.safetensors")
    assert fp.load_model(folder).traits["plays"]["dialect"] == "words"
    stored = json.loads((folder / "settings.json").read_text())
    labels = {"version", "versions", "kind", "environment", "data"}
    own = f"{ROOT}/examples/counter.py"
    fp.train(own, folder, **{name: stored[name] for name in stored.keys() - labels})
    after = load_file(folder / "model.safetensors")
    assert all(torch.equal(before[name], after[name]) for name in before)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_training_runs_on_cuda(tmp_path):
    torch.cuda.reset_peak_memory_stats()
    fp.train("maze", tmp_path, **BRIEF)
    assert torch.cuda.max_memory_allocated() > 0
