"""A tested episode as plain data, and what many of them come to."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from foreplan.tasks.play.dialects import Level, own_problem
from foreplan.tasks.play.episode import Episode
from foreplan.worlds.own import optional_part, picture_of


class Tested(NamedTuple):
    """The single-turn test is the first turn of the multi-turn one."""

    at_once: bool
    solved: bool
    group: str
    level: list[str]
    actions: list[str]

    @classmethod
    def of(cls, episode: Episode) -> "Tested":
        level = episode.level
        return cls(
            episode.solved and len(episode.turns) == 1,
            episode.solved,
            "" if (group := optional_part(own_problem(level), "group")) is None else str(group),
            _picture(level, level.world.start()),
            episode.turns[0].names or [],
        )


def rates(tested: Sequence[Tested]) -> dict[str, float]:
    return {
        "single_turn_success": fmean(one.at_once for one in tested),
        "multi_turn_success": fmean(one.solved for one in tested),
    }


def rates_by_group(tested: Sequence[Tested]) -> dict[str, dict[str, float]]:
    names = sorted({one.group for one in tested} - {""})
    groups = {name: [one for one in tested if one.group == name] for name in names}
    return {name: {"levels": len(some), **rates(some)} for name, some in groups.items()}


def playback(episode: Episode) -> dict[str, Any]:
    """The episode with a picture after every action."""
    level, again = episode.level, Episode(episode.level, episode.dialect)
    start, turns = _picture(level, again.state), []
    for turn in episode.turns:
        steps = [
            {"action": name, "effective": again.act(name), "picture": _picture(level, again.state)}
            for name in turn.names or ()
        ]
        said = {"observation": turn.observation, "reply": turn.reply}
        turns.append(said | {"malformed": turn.names is None, "steps": steps})
    legend = optional_part(own_problem(level), "legend")
    return {"solved": episode.solved, "legend": legend, "start": start, "turns": turns}


def _picture(level: Level, state: Any) -> list[str]:
    rows = picture_of(own_problem(level), state)
    return level.wording.situation(state).split("\n") if rows is None else rows
