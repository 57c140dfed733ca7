"""Walk to the goal."""

from collections.abc import Iterable
from random import Random
from typing import ClassVar

from foreplan.tasks.games.grid import Cell, GridLevel, cells, distance

_WALLS = 0.3


class Maze(GridLevel[Cell]):
    game = "maze"
    kinds = ("player", "wall", "goal")
    legend: ClassVar = {"#": "wall", ".": "floor", "P": "player", "G": "goal"}

    def __init__(self, size: int, walls: Iterable[Cell], player: Cell, target: Cell) -> None:
        super().__init__(size, size, walls)
        self.player, self.target = player, target

    def start(self) -> Cell:
        return self.player

    def step(self, state: Cell, action: str) -> Cell:
        return self.moved(state, action) or state

    def goal(self, state: Cell) -> bool:
        return state == self.target

    def heuristic(self, state: Cell) -> int:
        return distance(state, self.target)

    def things(self, state: Cell) -> list[tuple[str, Cell]]:
        return [("player", state), ("goal", self.target)]

    def picture(self, state: Cell) -> list[str]:
        return self.drawn({self.target: "G", state: "P"}, ".")

    def shortest(self, longest: int) -> int | None:
        """The length of a shortest path, if it is at most `longest`."""
        layer = seen = {self.player}
        for steps in range(1, longest + 1):
            reached = {self.step(cell, move) for cell in layer for move in self.moves} - seen
            if self.target in reached:
                return steps
            layer = {cell for cell in reached if steps + self.heuristic(cell) <= longest}
            seen = seen | reached
        return None

    @property
    def group(self) -> str:
        """Whether some step has to lead away from the goal."""
        return "direct" if self.shortest(self.heuristic(self.player)) else "detour"


def random_maze(random: Random, size: int = 5, shortest: int = 3, longest: int = 8) -> Maze:
    while True:
        walls = {cell for cell in cells(size) if random.random() < _WALLS}
        if len(floor := [cell for cell in cells(size) if cell not in walls]) > shortest:
            maze = Maze(size, walls, *random.sample(floor, 2))
            if (maze.shortest(longest) or 0) >= shortest:
                return maze
