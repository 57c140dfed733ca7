"""One level, played in turns on its true rules."""

from typing import Any, NamedTuple

from foreplan.tasks.play.dialects import Dialect, Level, own_problem
from foreplan.worlds.own import optional_part


class Turn(NamedTuple):
    observation: str
    reply: str
    names: list[str] | None
    """The actions that were carried out, whether or not they had an effect. None is malformed."""


class Episode:
    """It ends at the goal, even in the middle of a turn."""

    def __init__(self, level: Level, dialect: Dialect) -> None:
        self.level, self.dialect = level, dialect
        self.state = level.world.start()
        self.solved = level.world.is_goal(self.state)
        self.turns: list[Turn] = []
        self.actions = 0
        self.effective: list[Any] = []
        """The actions that changed the state."""
        self._seen: str | None = None
        # A problem that lists its `moves` takes any of them in any state.
        self._moves = optional_part(own_problem(level), "moves")

    @property
    def observation(self) -> str:
        if self._seen is None:
            self._seen = self.dialect.observation(self.level, self.state)
        return self._seen

    def take(self, reply: str, *, cut_off: bool = False) -> Turn:
        """A malformed turn, or one that the token limit cut off, counts and does nothing."""
        seen, names = self.observation, None if cut_off else self.dialect.read(reply)
        for count, name in enumerate(names or (), 1):
            self.act(name)
            if self.solved and names:
                names = names[:count]
                break
        self.turns.append(Turn(seen, reply, names))
        return self.turns[-1]

    def act(self, name: str) -> bool:
        """Whether the action changed the state. One that is not on offer does not."""
        self.actions += 1
        level, world, state = self.level, self.level.world, self.state
        for action in self._moves or world.actions(state):
            if self.dialect.name(level, action) == name:
                after, key = world.step(state, action), world.key(state)
                if after != state if key is None else world.key(after) != key:
                    self.effective.append(action)
                    self.state, self._seen = after, None
                    self.solved = world.is_goal(self.state)
                    return True
        return False
