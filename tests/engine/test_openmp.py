import os
import time

import pytest
import torch

from foreplan.engine import openmp


@pytest.mark.skipif(not openmp._pause() or torch.get_num_threads() < 2, reason="needs GNU OpenMP")
def test_asking_ends_the_callers_team_which_comes_back_when_needed(model):
    model.score("a", ["b"])
    before = set(os.listdir("/proc/self/task"))
    assert torch.ones(10**6).sum() == 10**6
    team = set(os.listdir("/proc/self/task")) - before
    model.score("a", ["c"])
    time.sleep(0.2)
    assert team
    assert not team & set(os.listdir("/proc/self/task"))
