import pytest
from samples import BACKUP
from scripted import Scripted

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.methods.subject import OwnSubject, RuleSubject
from foreplan.tasks.games.maze import Maze
from foreplan.tasks.play.dialects import Prose, Words, dialect_of
from foreplan.tasks.play.episode import Episode

MAZE = Maze(3, [(0, 1)], (0, 0), (0, 2))
PLAN = ["down", "right", "right", "up"]


def test_a_blocked_action_counts_and_those_after_the_goal_do_not():
    episode = Episode(OwnSubject(MAZE), Prose())
    episode.take("<thought>or <answer>up</answer>?</thought><answer>Right; jump; down.</answer>")
    assert (episode.state, episode.actions, episode.effective) == ((1, 0), 3, ["down"])
    turn = episode.take("<answer>right\nright; up; down</answer>")
    assert (episode.solved, episode.actions, turn.names) == (True, 6, PLAN[1:])


@pytest.mark.parametrize(
    ("dialect", "reply"),
    [
        (Prose(), "down; right"),
        (Prose(), "<answer> ; </answer>"),
        (Words(), ""),
        (Words(), "at(1,0)"),
        (Words(), "!down at(1,0)"),
        (Words(thinking=False), "at(1,0) !down"),
    ],
)
def test_a_malformed_turn_is_counted_and_changes_nothing(dialect, reply):
    episode = Episode(OwnSubject(MAZE), dialect)
    assert episode.take(reply).names is None
    assert (len(episode.turns), episode.state, episode.actions) == (1, (0, 0), 0)


@pytest.mark.parametrize("dialect", [Prose(), Prose(False), Words(), Words(False)])
def test_a_worked_turn_solves_a_game_and_a_tool_task(dialect):
    task = RuleSubject(fp.load_problem(BACKUP), NEVER)
    operators = {task.task.step(n): n for n in range(len(task.task))}
    steps = [operators[step] for step in fp.solve(task.task.problem).actions]
    for level, plan in ((OwnSubject(MAZE), PLAN), (task, steps)):
        episode = Episode(level, dialect)
        reply = dialect.worked(level, episode.state, plan)
        assert reply.startswith(dialect.split(reply) + dialect.first(dialect.name(level, plan[0])))
        episode.take(reply)
        assert episode.solved and episode.effective == plan
    assert dialect_of({"plays": dialect.traits()}) == dialect


def test_a_model_of_a_newer_format_is_refused():
    with pytest.raises(fp.InputError, match="newer foreplan"):
        dialect_of({"plays": Words().traits() | {"version": 99}})


def test_any_model_plays_with_its_history_and_the_plan_is_verified():
    turns = ["<answer>down; down; down", "oops", "<answer>up; right; right; up"]
    model = Scripted(lambda prompt: turns[len(prompt.examples)])
    result = fp.solve(MAZE, "multi-turn", model=model)
    assert result.verified and result.plan == ["down", "down", "up", *PLAN[1:]]
    assert (result.llm_calls, result.unusable_replies) == (3, 1)
    assert fp.solve(MAZE, "single-turn", model=model).status == "not_found"


@pytest.mark.parametrize(("suite", "tokens"), [("maze", 256), ("maze-long", 512)])
def test_only_a_harder_suite_gives_a_turn_more_room(tmp_path, suite, tokens):
    model = Scripted(lambda prompt: "")
    fp.benchmark(suite, "single-turn", tmp_path, model=model, limit=1)
    assert [request.max_tokens for request in model.asked] == [tokens]
