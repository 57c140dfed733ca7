import pytest

import foreplan as fp
from foreplan.tasks.tools.worlds import execute, random_world


@pytest.mark.parametrize(("seed", "tools"), [(0, 20), (1, 60), (2, 200)])
def test_every_episode_has_a_plan_that_really_works(seed, tools):
    world = random_world(seed, tools)
    assert tools <= len(world.tools) <= tools + 10
    for number in range(10):
        truth = world.episode(number)
        state = frozenset(truth.init)
        for call in fp.solve(truth).actions:
            assert not call[0].startswith("force")
            state = execute(truth, state, call)
        assert all(atom in state for atom, _ in truth.goal)


def test_logs_hold_what_really_happens_and_hidden_tools_keep_only_their_words():
    world = random_world(0, 20)
    name = world.tools[0]["name"]
    logs = list(world.logs(name))
    assert len(logs) == 16
    for before, call, after, success in logs:
        assert execute(world.episode(0), before, call) == (after if success else None)
    hidden = world.episode(0, frozenset([name])).domain.actions[name]
    assert (hidden.has_rules, hidden.precondition, hidden.effect) == (False, (), ())
    assert hidden.description
