import json
import time
from pathlib import Path

import pytest
from samples import FERRY, TWO_CARS, ferry

import foreplan as fp
from foreplan.strips import native


def test_the_first_run_ever_answers_at_once_and_leaves_machine_code(cli, tmp_path):
    cache = tmp_path / "cache"
    first = cli("solve", FERRY, TWO_CARS, "--json", FOREPLAN_CACHE=str(cache))
    assert json.loads(first.stdout)["plan"] == fp.solve(ferry()).plan
    assert not list(cache.glob("*.o"))
    patience = time.monotonic() + 240
    while not list(cache.glob("*.o")) and time.monotonic() < patience:
        time.sleep(0.2)
    (code,) = cache.glob("*.o")
    again = cli("solve", FERRY, TWO_CARS, "--json", FOREPLAN_CACHE=str(cache))
    assert json.loads(again.stdout)["plan"] == json.loads(first.stdout)["plan"]
    assert code.stat().st_size > 10_000


def code_file():
    return Path(native._folder(), native._file_name())


@pytest.mark.parametrize("damage", [lambda code: code[:5000], lambda code: b"", bytes.swapcase])
def test_damaged_code_is_never_run(tmp_path, damage):
    assert native.stored_code(str(code_file()))
    (tmp_path / "code.o").write_bytes(damage(code_file().read_bytes()))
    assert native.stored_code(str(tmp_path / "code.o")) is None
