"""On a real Ray cluster of two nodes, on loopback."""

import json
import os
import shutil
import signal
from contextlib import suppress

import pytest
import ray
from ray.cluster_utils import Cluster
from samples import BLOCKS, ROOT, blocks_text
from scripted import Scripted
from servers import SMALL, free_port
from standin import StandIn

import foreplan as fp
from foreplan.bench.cluster import divided, on_loopback
from foreplan.bench.jobs import Job
from foreplan.bench.remote import Card, Worker
from foreplan.bench.variants import Variant


def rows(folder, name="results.jsonl"):
    return [json.loads(line) | {"seconds": 0} for line in (folder / name).read_text().splitlines()]


def test_with_no_address_it_starts_a_cluster_of_its_own(cli, tmp_path):
    command = "bench tools --method auto,rap --model uniform --limit 4 --out".split()
    assert cli(*command, "here").returncode == cli(*command, "there", "--ray").returncode == 0
    assert rows(tmp_path / "here") == rows(tmp_path / "there")


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch, on_loopback():
        patch.setenv("PYTHONPATH", str(ROOT / "tests"))
        cluster = Cluster()
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=1, include_dashboard=False, object_store_memory=10**8)
            ray.init(cluster.address, log_to_driver=False)
            yield cluster.address
        finally:
            ray.shutdown()
            cluster.shutdown()


def scripted_loader(log, dies=lambda: False):
    """Each engine notes its process in the log."""

    def load(name):
        def rate(prompt, text):
            (log / str(os.getpid())).touch()
            if dies():
                os.kill(os.getpid(), signal.SIGKILL)
            return len(prompt.question + text) % 3

        model = Scripted(lambda prompt: f" The answer is {len(prompt.question) % 2 == 0}.", rate)
        model.name, model.traits = name, {"trained": "so"}
        return model

    log.mkdir(exist_ok=True)
    return load


def test_a_worker_killed_midway_changes_no_row(address, tmp_path):
    def dies():
        results = tmp_path / "there" / "results.jsonl"
        if results.exists() and results.read_text().count("\n") > 4:
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                return False
            return True
        return False

    common = {"model": "scripted", "limit": 20, "workers": 3, "iterations": 4}
    load = scripted_loader(tmp_path / "engines", dies)
    fp.benchmark("blocksworld", "rap,auto", tmp_path / "there", load=load, ray=address, **common)
    load = scripted_loader(tmp_path / "local")
    fp.benchmark("blocksworld", "rap,auto", tmp_path / "here", load=load, **common)
    assert (tmp_path / "killed").exists()
    for name in ("results.jsonl", "controls.jsonl"):
        assert rows(tmp_path / "there", name) == rows(tmp_path / "here", name)
    engines = {path.name for path in (tmp_path / "engines").iterdir()}
    assert len(engines) >= 2
    assert str(os.getpid()) not in engines
    assert fp.CachedModel("scripted", tmp_path / "there" / "calls.sqlite").traits == {
        "trained": "so"
    }


def test_a_search_on_a_worker_sees_the_models_traits():
    class Case:
        id = "case"

        def attempt(self, variant, model, clock, seed):
            return dict(model.traits)

    job = Job(Case(), Variant("m", "m", {}), 0)
    assert Worker().begin(0, job, Card("m", "m", {"trained": "so"}), None) == {"trained": "so"}


def test_a_problem_that_kills_every_worker_is_a_row_to_try_again(address, tmp_path):
    load = scripted_loader(tmp_path / "engines", lambda: True)
    fp.benchmark("logic", "rap", tmp_path / "o", model="scripted", load=load, limit=1, ray=address)
    assert rows(tmp_path / "o")[0]["status"] == "model_failed"


def test_a_real_engine_runs_on_a_worker_and_its_cache_replays_here(address, tmp_path):
    common = {"model": SMALL, "limit": 2, "iterations": 1, "cache": tmp_path / "calls"}
    fp.benchmark("tools", "rap", tmp_path / "there", ray=address, ray_workers=1, **common)
    fp.benchmark("tools", "rap", tmp_path / "here", replay=True, **common)
    assert rows(tmp_path / "there") == rows(tmp_path / "here")
    assert "exact" in {row["scoring"] for row in rows(tmp_path / "here")}


def test_files_are_read_by_the_driver_and_limits_hold_for_the_whole_run(address, tmp_path):
    shutil.copy(BLOCKS, tmp_path)
    (tmp_path / "a.pddl").write_text(blocks_text(3)[:-1])
    (tmp_path / "b.pddl").write_text(blocks_text(3))
    for out, where in (("here", False), ("there", address)):
        fp.benchmark(tmp_path, "auto", tmp_path / out, ray=where)
    assert rows(tmp_path / "here") == rows(tmp_path / "there")
    model = Scripted(lambda _: "True")
    part = fp.benchmark("logic", "cot", tmp_path / "o", model=model, run_max_calls=5, ray=address)
    assert (part["complete"], len(model.asked)) == (False, 5)


def test_a_model_that_does_not_load_on_a_worker_fails_with_its_cause(address, tmp_path):
    with pytest.raises(fp.InputError, match="not a folder"):
        fp.benchmark("logic", "cot", tmp_path / "o", model="./nowhere", ray=address)


def test_the_command_joins_a_cluster_and_keeps_a_servers_bound(address, cli, tmp_path):
    command = "bench logic --method cot --model openai:toy --limit 8 --concurrency 3 --out o"
    with StandIn(say=lambda _: "The answer is true.", delay=0.05) as server:
        done = cli(*command.split(), "--base-url", server.url, "--ray", address)
    assert done.returncode == 0, done.stderr
    assert (len(rows(tmp_path / "o")), server.most_at_once <= 3) == (8, True)


def test_nothing_listens_beyond_loopback_and_no_dashboard_runs(address):
    import psutil  # Ray brings its own.

    listening, words = [], []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # Ray ends idle workers at any moment.
            listening += [one for one in process.net_connections() if one.status == "LISTEN"]
            words += process.cmdline()
    assert {one.laddr.ip.removeprefix("::ffff:") for one in listening} == {"127.0.0.1"}
    assert not any(word.endswith("dashboard.py") for word in words)


def test_a_wrong_address_fails_at_once(cli):
    command = "bench tools --method auto --limit 1 --out o --ray".split()
    assert cli(*command, f"127.0.0.1:{free_port()}").returncode == 3
    assert cli(*command, "nonsense").returncode == 2


def test_a_cluster_is_divided_by_gpu_node_or_cpu():
    nodes = [{"CPU": 16}, {"CPU": 8}, {}]
    assert divided(nodes, None, False) == (24, {"num_cpus": 1})
    assert divided(nodes, None, True) == (2, {"num_cpus": 8})
    assert divided(nodes, 5, True) == (5, {"num_cpus": 4})
    assert divided([*nodes, {"GPU": 4}], None, True) == (4, {"num_gpus": 1, "num_cpus": 0})
    with pytest.raises(fp.InputError, match="has 24"):
        divided(nodes, 25, True)
