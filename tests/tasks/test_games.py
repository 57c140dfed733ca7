import warnings
from itertools import product
from random import Random
from statistics import fmean

import gymnasium
import pytest
from gymnasium.envs.toy_text.taxi import TaxiEnv
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import foreplan as fp
import foreplan.tasks.games.gym
from foreplan.tasks.games.levelfile import read_levels
from foreplan.tasks.games.levels import GAMES, draw
from foreplan.tasks.games.taxi import CLASSIC_WALLS, Taxi

LEVEL = "#######\n#@ $ .#\n# *#  #\n#######\n"


def levels(game, count, test=False, seed=0):
    random = Random(seed)
    return [draw(GAMES[game], random, test=test) for _ in range(count)]


def read(tmp_path, content):
    path = tmp_path / "levels.xsb"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [level.picture(level.start()) for level in read_levels(path)]


@pytest.mark.parametrize("game", GAMES)
def test_levels_are_solvable_and_the_heuristic_keeps_plans_shortest(game):
    for level in levels(game, 2 if game.startswith("sokoban-") else 10):
        best = fp.solve(level)
        assert best.verified and best.plan
        if game != "sokoban-large":
            assert best.cost == fp.solve(level, "bfs").cost
        assert {*level.words(level.start())} <= {*level.vocabulary()}


@pytest.mark.parametrize("game", ["maze", "sokoban", "taxi"])
def test_training_never_sees_a_test_layout_whatever_the_seed(game):
    def layouts(**how):
        return {repr(level.layout) for level in levels(game, **how)}

    assert layouts(count=30, seed=1) == layouts(count=30, seed=1) != layouts(count=30, seed=2)
    assert layouts(count=100, test=True).isdisjoint(layouts(count=1500))


def test_mazes_are_of_the_stated_kind():
    mazes = levels("maze", 300)
    lengths = [fp.solve(maze, "bfs").cost for maze in mazes]
    assert set(lengths) == set(range(3, 9))
    assert 0.25 < fmean(len(maze.walls) / 25 for maze in mazes) < 0.32
    for maze, length in zip(mazes, lengths, strict=True):
        assert (maze.group == "detour") == (length > maze.heuristic(maze.start()))


@pytest.mark.parametrize("game", GAMES)
def test_gymnasium_accepts_each_game_and_pays_for_the_searchs_plan(game):
    env = gymnasium.make(f"foreplan/{game}-v0")
    with warnings.catch_warnings(action="error"):
        check_env(env.unwrapped)
    env.reset(seed=3)
    level = env.unwrapped.level
    steps = [env.step(level.moves.index(move)) for move in fp.solve(level).plan]
    assert [step[2] for step in steps] == [False] * (len(steps) - 1) + [True]
    assert steps[-1][1] == (20 if level.game == "taxi" else 1)


def test_taxi_matches_gymnasiums_transition_table():
    theirs = TaxiEnv()

    def ours(number):
        row, column, passenger, target = theirs.decode(number)
        return ((row, column), [*theirs.locs, None][passenger]), theirs.locs[target]

    for number, action in product(range(500), range(6)):
        ((_, after, reward, ended),) = theirs.P[number][action]
        state, target = ours(number)
        level, move = Taxi(5, CLASSIC_WALLS, theirs.locs, state, target), Taxi.moves[action]
        assert (level.step(state, move), level.reward(state, move)) == (ours(after)[0], reward)
        if not level.goal(state):
            assert level.goal(level.step(state, move)) == ended


def test_a_box_is_pushed_but_not_into_a_wall_or_a_box(tmp_path):
    (tmp_path / "a").write_text("######\n#@$$.#\n#$ ..#\n######\n")
    (level,) = read_levels(tmp_path / "a")
    assert level.actions(level.start()) == []
    (tmp_path / "a").write_text(LEVEL)
    assert fp.solve(read_levels(tmp_path / "a")[0]).plan == ["right"] * 3


def test_boxoban_levels_read_back_as_drawn(data):
    for path in sorted((data / "boxoban").glob("*.txt")):
        rows = [row for level in read_levels(path) for row in level.picture(level.start())]
        assert rows == [r.replace(" ", "-") for r in path.read_text().split("\n") if r[:1] == "#"]


@pytest.mark.parametrize(
    "content",
    [
        LEVEL.replace("\n", "\r\n"),
        "\ufeff" + LEVEL.rstrip(),
        f"\n\n; 1\n{LEVEL}\n\n",
        f"Title: No. #1\n\n##########\n\n{LEVEL}Author: A. B.\n",
        f"# first level #\n{LEVEL}",
        b"; caf\xe9\n" + LEVEL.encode(),
        LEVEL.replace(" ", "_"),
        "".join(f"   {row} \t\n" for row in LEVEL.split("\n")),
    ],
)
def test_a_level_file_as_people_save_it_gives_the_same_level(tmp_path, content):
    assert read(tmp_path, content) == [LEVEL.replace(" ", "-").splitlines()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LEVEL.replace("@", " "), "xsb:1: the level has 0 players"),
        ("\n" + LEVEL.replace(".", " "), "xsb:2: the level has 2 boxes and 1 target"),
        (LEVEL.replace("#  #", "#x #"), "xsb:3: 'x' is not one of"),
        (LEVEL.replace("#  #", "#"), "xsb:3: the level's outer wall is open"),
        (LEVEL.encode("utf-16"), "not UTF-8"),
        ("hello", "no Sokoban level"),
        ("#" * 300 + "\n#@$.#", "limit of 256"),
    ],
)
def test_a_bad_level_file_names_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(fp.InputError, match=message):
        read(tmp_path, content)


@given(st.lists(st.tuples(st.integers(0, len(LEVEL) - 1), st.sampled_from("#@$.*+ -\n;x\t"))))
def test_a_damaged_level_is_read_or_refused(tmp_path_factory, slips):
    text = list(LEVEL)
    for at, char in slips[:4]:
        text[at] = char
    try:
        pictures = read(tmp_path_factory.getbasetemp(), "".join(text))
    except fp.InputError as error:
        assert "levels.xsb" in str(error)
    else:
        assert all(sum(map("".join(rows).count, "@+")) == 1 for rows in pictures)
