"""What the games on a grid share: pictures, and the few words that a tiny model reads."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from typing import ClassVar, Generic, TypeVar

from foreplan.system.resources import package_text

S = TypeVar("S", bound=Hashable)
Cell = tuple[int, int]
"""A row and a column, from the top left."""

DIRECTIONS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
VIEW = 5
"""A tiny model sees a square of this side: all of a standard level. What lies beyond it, walls
aside, shows at its edge."""


class GridLevel(ABC, Generic[S]):
    """One level. `step` takes any of the `moves`; one that is blocked changes nothing."""

    game: ClassVar[str]
    moves: ClassVar[tuple[str, ...]] = tuple(DIRECTIONS)
    kinds: ClassVar[tuple[str, ...]]
    """What can be in a cell, the player first and walls second."""
    legend: ClassVar[Mapping[str, str]]
    """What each character of a picture means."""
    admissible = True

    def __init__(self, height: int, width: int, walls: Iterable[Cell]) -> None:
        self.height, self.width, self.walls = height, width, frozenset(walls)

    @abstractmethod
    def start(self) -> S: ...

    @abstractmethod
    def step(self, state: S, action: str) -> S: ...

    @abstractmethod
    def goal(self, state: S) -> bool: ...

    @abstractmethod
    def heuristic(self, state: S) -> float: ...

    @abstractmethod
    def things(self, state: S) -> list[tuple[str, Cell]]:
        """Everything but the walls, the player first."""

    @abstractmethod
    def picture(self, state: S) -> list[str]: ...

    @property
    def layout(self) -> object:
        """Levels that share it are all for training or all for tests."""
        return sorted(self.walls)

    @property
    def instruction(self) -> str:
        return package_text(__package__, f"{self.game}.txt")

    def actions(self, state: S) -> list[str]:
        return [move for move in self.moves if self.step(state, move) != state]

    def reward(self, state: S, action: str) -> float:
        """For Gymnasium."""
        return float(self.goal(self.step(state, action)))

    def describe(self, state: S) -> str:
        # With spaces, each cell is a token of its own.
        return "".join(f"\n{' '.join(row)}" for row in self.picture(state))

    def words(self, state: S) -> list[str]:
        """The walls and things, each with its place in the view. The player comes last."""
        player, *things = self.things(state)
        top, left = self._view(state)
        walls = [(r - top, c - left) for r, c in sorted(self.walls)]
        seen = [_word("wall", r, c) for r, c in walls if 0 <= r < VIEW and 0 <= c < VIEW]
        return seen + [_word(kind, r - top, c - left) for kind, (r, c) in (*things, player)]

    def note(self, start: S, state: S) -> str:
        """What a worked example thinks after a step: the player's place in the turn's view."""
        (top, left), (kind, (row, column)) = self._view(start), self.things(state)[0]
        return _word(kind, row - top, column - left)

    @classmethod
    def vocabulary(cls) -> list[str]:
        """Every word that `words` and `note` can give, on a level of any size."""
        return [_word(kind, *cell) for kind in cls.kinds for cell in cells(VIEW)]

    def _view(self, state: S) -> Cell:
        """The corner of a view that holds the player, and is near the middle of all things."""
        if max(self.height, self.width) <= VIEW:
            return 0, 0
        rows, columns = zip(*[cell for _, cell in self.things(state)], strict=True)
        return _view_from(rows, self.height), _view_from(columns, self.width)

    def moved(self, cell: Cell, action: str) -> Cell | None:
        """The next cell in that direction, if it is floor."""
        down, right = DIRECTIONS[action]
        after = row, column = cell[0] + down, cell[1] + right
        inside = 0 <= row < self.height and 0 <= column < self.width
        return after if inside and after not in self.walls else None

    def drawn(self, marks: Mapping[Cell, str], floor: str) -> list[str]:
        marks = dict.fromkeys(self.walls, "#") | dict(marks)
        rows, columns = range(self.height), range(self.width)
        return ["".join(marks.get((r, c), floor) for c in columns) for r in rows]


def distance(one: Cell, other: Cell) -> int:
    return abs(one[0] - other[0]) + abs(one[1] - other[1])


def _view_from(places: Sequence[int], size: int) -> int:
    centred, player = (min(places) + max(places) - VIEW + 1) // 2, places[0]
    return max(0, min(max(centred, player - VIEW + 1), player, size - VIEW))


@cache
def cells(size: int) -> Sequence[Cell]:
    return [(row, column) for row in range(size) for column in range(size)]


@cache
def _word(kind: str, row: int, column: int) -> str:
    return f"{kind}({min(max(row, 0), VIEW - 1)},{min(max(column, 0), VIEW - 1)})"
