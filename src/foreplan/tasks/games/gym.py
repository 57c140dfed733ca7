"""A game as a Gymnasium environment."""

from random import Random
from typing import Any, ClassVar

import gymnasium
import numpy as np
from numpy.typing import NDArray

from foreplan.tasks.games.grid import GridLevel
from foreplan.tasks.games.levels import GAMES, draw

Planes = NDArray[np.int8]


class GameEnv(gymnasium.Env[Planes, int]):
    """An action is an index into `level.moves`. An observation has a plane for each of its `kinds`.

    `reset(options={"level": level})` plays a given level of the same size.
    """

    metadata: ClassVar = {"render_modes": ["ansi"], "render_fps": 4}  # type: ignore[misc]

    def __init__(self, game: str, *, test: bool = False, render_mode: str | None = None) -> None:
        self._generator, self._test, self.render_mode = GAMES[game], test, render_mode
        self.level: GridLevel[Any] = self._generator(Random(0))
        self.state = self.level.start()
        self.action_space = gymnasium.spaces.Discrete(len(self.level.moves))  # type: ignore[assignment]
        self.observation_space = gymnasium.spaces.MultiBinary(self._planes().shape)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Planes, dict[str, Any]]:
        super().reset(seed=seed)
        random = Random(int(self.np_random.integers(2**63)))
        self.level = (options or {}).get("level") or draw(self._generator, random, test=self._test)
        self.state = self.level.start()
        return self._planes(), {}

    def step(self, action: int) -> tuple[Planes, float, bool, bool, dict[str, Any]]:
        level, before = self.level, self.state
        self.state = level.step(before, move := level.moves[action])
        info = {"effective": self.state != before}
        return self._planes(), level.reward(before, move), level.goal(self.state), False, info

    def render(self) -> Any:
        return "\n".join(self.level.picture(self.state)) if self.render_mode else None

    def _planes(self) -> Planes:
        level = self.level
        planes = np.zeros((len(level.kinds), level.height, level.width), np.int8)
        for kind, cell in [*level.things(self.state), *[("wall", cell) for cell in level.walls]]:
            planes[level.kinds.index(kind), *cell] = 1
        return planes


for _game in GAMES:
    gymnasium.register(
        f"foreplan/{_game}-v0", f"{__name__}:GameEnv", max_episode_steps=200, kwargs={"game": _game}
    )
