from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of public benchmark data, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("needs the benchmark data in ../shared/data")
    return DATA
