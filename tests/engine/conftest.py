import pytest
from engine.tiny import Reference, random_module


@pytest.fixture(scope="session")
def tiny():
    """A random Llama that never ends its text."""
    module = random_module()
    module.lm_head.weight.data[:3] = 0
    return Reference(module)


@pytest.fixture
def model(tiny):
    return tiny.engine()
