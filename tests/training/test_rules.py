from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foreplan as fp
from foreplan.methods.subject import OwnSubject
from foreplan.tasks.games.maze import Maze
from foreplan.tasks.play.dialects import Words
from foreplan.tasks.play.episode import Episode
from foreplan.training.ppo import advantages_of, rewards_of
from foreplan.training.records import playback
from foreplan.training.settings import Settings, settings_for
from foreplan.training.wmact import annealed_turn_limit, rescaled_reward


def test_rescaling_is_the_share_of_effective_actions():
    assert rescaled_reward(1.0, 3, 4) == 0.75
    assert rescaled_reward(1.0, 5, 5) == 1
    assert rescaled_reward(0.0, 3, 4) == rescaled_reward(1.0, 0, 0) == 0


def test_the_turn_limit_is_halfway_from_mean_to_longest_rounded_down():
    assert annealed_turn_limit([1, 2, 3, 10]) == 7
    assert annealed_turn_limit([2, 2, 3, 8]) == 5
    assert annealed_turn_limit([1, 2, 2, 2]) == annealed_turn_limit([1]) == 1
    assert annealed_turn_limit([8, 8]) == 8


@pytest.mark.parametrize(("rescale", "outcome"), [(True, 0.5), (False, 1)])
def test_a_penalty_is_never_rescaled(rescale, outcome):
    episode = Episode(OwnSubject(Maze(3, [], (0, 0), (0, 1))), Words())
    episode.take("nonsense")
    episode.take("!up !right")
    rollout = SimpleNamespace(episode=episode, logprobs=[0] * 5, turn_ends=[2, 5])
    assert rewards_of(rollout, Settings(rescale=rescale, penalty=0.3)) == [0, -0.3, 0, 0, outcome]


@given(st.lists(st.lists(st.tuples(*[st.floats(-1, 1)] * 2), min_size=1, max_size=6), min_size=1))
def test_gae_equals_its_definition_and_never_crosses_episodes(episodes):
    expected = []
    for steps in episodes:
        values = [value for _, value in steps] + [0]
        errors = [reward + 0.9 * values[t + 1] - values[t] for t, (reward, _) in enumerate(steps)]
        expected += [sum(0.72**k * e for k, e in enumerate(errors[t:])) for t in range(len(steps))]
    rewards, values = np.array([step for steps in episodes for step in steps], np.float32).T
    found = advantages_of(rewards, values, list(map(len, episodes)), 0.9, 0.8)
    assert found == pytest.approx(expected, abs=1e-5)


def test_each_rule_has_its_own_switch():
    def switches(**given):
        settings = settings_for("maze", "new", None, given)
        return settings.rescale, settings.anneal

    assert switches() == (True, True)
    assert switches(algo="multi-turn") == switches(algo="entire-plan") == (False, False)
    assert switches(algo="multi-turn", rescale=True) == switches(anneal=False) == (True, False)
    paper = settings_for("maze", "pretrained", "paper", {})
    assert (paper.episodes, paper.turns, paper.temperature, paper.history) == (256, 30, 1, True)


@pytest.mark.parametrize(
    ("environment", "settings", "message"),
    [
        ("mase", {}, 'Did you mean "maze"'),
        ("maze", {"iteration": 3}, 'Did you mean "iterations"'),
        ("maze", {"episodes": 0}, "1 or more"),
        ("maze", {"lora": 8}, "needs a --model"),
        ("maze", {"preset": "paper"}, "needs a --model"),
        ("maze", {"model": "uniform"}, "no weights"),
        ("maze", {"algo": "entire-plan", "anneal": True}, "no limit to anneal"),
        (["maze", "taxi"], {}, "one environment"),
        (lambda: None, {}, "takes one argument"),
        ("missing.py:level", {}, "no such file"),
    ],
)
def test_a_bad_request_fails_before_anything_is_written(tmp_path, environment, settings, message):
    with pytest.raises(fp.InputError, match=message):
        fp.train(environment, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_a_picture_that_is_one_text_is_saved_as_its_rows():
    class Drawn(Maze):
        def picture(self, state):
            return "\n".join(super().picture(state))

    plain, drawn = (OwnSubject(kind(3, [], (0, 0), (0, 1))) for kind in (Maze, Drawn))
    assert playback(Episode(drawn, Words())) == playback(Episode(plain, Words()))
