import json
import time

from samples import FERRY, TWO_CARS, ferry

import foreplan as fp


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
