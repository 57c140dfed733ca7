import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import foreplan as fp
from foreplan.strips.native import MACHINE_CODE

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# A background job starts with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of public benchmark data, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("needs the benchmark data in ../shared/data")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def compiled_search():
    """Tests run on machine code, whether or not this machine has made it before."""
    assert MACHINE_CODE.wait(), "the search did not compile"


@pytest.fixture(scope="session")
def small_model():
    return fp.load_model("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in a process of its own."""

    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, "-m", "foreplan", *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | environment,
            timeout=300,
        )

    return run
