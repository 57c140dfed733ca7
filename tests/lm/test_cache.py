import itertools
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from samples import ROOT
from scripted import Scripted

import foreplan as fp


def counting():
    numbers = itertools.count()
    return Scripted(lambda _: str(next(numbers)), lambda _, text: -len(text) / 3)


def test_a_reply_is_asked_for_once_and_replays_with_no_model(tmp_path):
    model = counting()
    cached = fp.CachedModel(model, tmp_path / "c")

    def ask(one):
        return one.generate(fp.Chat("q"), n=2, temperature=1, seed=4), one.score("p", ["a", "bb"])

    assert ask(cached) == ask(cached) == (["0", "1"], [-1 / 3, -2 / 3])
    assert len(model.asked) == 2
    replay = fp.CachedModel("scripted", tmp_path / "c")
    assert ask(replay) == ask(cached)
    with pytest.raises(fp.InputError, match="lacks a reply"):
        replay.generate(fp.Chat("q"), n=2, temperature=1, seed=5)


def test_another_model_under_the_same_name_is_asked_afresh(tmp_path):
    retrained = Scripted(lambda _: "new")
    retrained.identity = "other weights"
    fp.CachedModel(counting(), tmp_path / "c").generate("p")
    assert fp.CachedModel(retrained, tmp_path / "c").generate("p") == ["new"]


def test_processes_that_share_a_cache_agree_on_every_reply(tmp_path):
    program = """
import os, sys, foreplan as fp
from scripted import Scripted
model = fp.CachedModel(Scripted(lambda _: str(os.getpid())), sys.argv[1])
print([model.generate(f"p{n}") for n in range(300)])
"""
    command = [sys.executable, "-c", program, tmp_path / "c"]
    running = [
        subprocess.Popen(command, cwd=ROOT / "tests", stdout=subprocess.PIPE) for _ in range(4)
    ]
    outputs = {process.communicate()[0] for process in running}
    assert [process.returncode for process in running] == [0] * 4
    assert len(outputs) == 1


def test_a_file_that_is_no_cache_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes").write_text("my notes, " * 50)
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE orders (id)")
    for name in ("notes", "other"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(fp.InputError, match="call cache"):
            fp.CachedModel(counting(), tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_stored_cache_of_format_1_replays(tmp_path):
    shutil.copy(ROOT / "tests" / "stored" / "calls-1.sqlite", tmp_path / "c")
    replay = fp.CachedModel("scripted", tmp_path / "c")
    assert replay.generate(fp.Chat("q", "i", (("a", "b"),), "r"), n=2, temperature=1, seed=4) == [
        "0",
        "1",
    ]
    assert replay.score("p", ["a"]) == [-1 / 3]
