"""Push every box onto a target."""

import math
from collections.abc import Iterable
from functools import cached_property
from random import Random
from typing import ClassVar

from foreplan.tasks.games.grid import Cell, GridLevel, cells, distance

State = tuple[Cell, frozenset[Cell]]
"""The player and the boxes."""

_WALLS = 0.15


class Sokoban(GridLevel[State]):
    """The height, width and cells leave out the outer wall, so a 7x7 level is all in view."""

    game = "sokoban"
    kinds = ("player", "wall", "target", "box")
    legend: ClassVar = {
        "#": "wall",
        "-": "floor",
        ".": "target",
        "$": "box",
        "*": "box on a target",
        "@": "player",
        "+": "player on a target",
    }

    def __init__(
        self, height: int, width: int, walls: Iterable[Cell], first: State, targets: Iterable[Cell]
    ) -> None:
        super().__init__(height, width, walls)
        self.first, self.targets = first, frozenset(targets)

    def start(self) -> State:
        return self.first

    def step(self, state: State, action: str) -> State:
        player, boxes = state
        if (cell := self.moved(player, action)) is None:
            return state
        if cell not in boxes:
            return cell, boxes
        if (beyond := self.moved(cell, action)) is None or beyond in boxes:
            return state
        return cell, boxes - {cell} | {beyond}

    def goal(self, state: State) -> bool:
        return state[1] == self.targets

    def heuristic(self, state: State) -> float:
        player, boxes = state
        walk = min((distance(player, box) - 1 for box in boxes), default=0)
        pushes = sum(self._pushes.get(box, math.inf) for box in boxes)
        return pushes and walk + pushes

    @cached_property
    def _pushes(self) -> dict[Cell, int]:
        """The fewest pushes from a cell to a target, were there no other box."""
        pushes, waiting = dict.fromkeys(self.targets, 0), sorted(self.targets)
        for cell in waiting:
            for move in self.moves:
                before = self.moved(cell, move)
                if before and before not in pushes and self.moved(before, move):
                    pushes[before] = pushes[cell] + 1
                    waiting.append(before)
        return pushes

    @property
    def layout(self) -> object:
        return sorted(self.walls), sorted(self.targets)

    def things(self, state: State) -> list[tuple[str, Cell]]:
        targets = [("target", cell) for cell in sorted(self.targets)]
        return [("player", state[0]), *targets, *[("box", cell) for cell in sorted(state[1])]]

    def picture(self, state: State) -> list[str]:
        player, boxes = state
        marks = dict.fromkeys(self.targets, ".")
        marks |= {box: "$*"[box in self.targets] for box in boxes}
        marks[player] = "@+"[player in self.targets]
        edge = "#" * (self.width + 2)
        return [edge, *[f"#{row}#" for row in self.drawn(marks, "-")], edge]


def random_sokoban(random: Random, size: int = 7, boxes: int = 2) -> Sokoban:
    """The targets are where a random walk leaves the boxes, so there is always a solution."""
    inner = size - 2
    while True:
        walls = {cell for cell in cells(inner) if random.random() < _WALLS}
        if len(floor := [cell for cell in cells(inner) if cell not in walls]) <= 2 * boxes:
            continue
        player, *placed = random.sample(floor, 1 + boxes)
        level = Sokoban(inner, inner, walls, state := (player, frozenset(placed)), ())
        for move in random.choices(level.moves, k=2 * inner * inner):
            state = level.step(state, move)
            if state[1].isdisjoint(placed):
                return Sokoban(inner, inner, walls, level.first, state[1])
