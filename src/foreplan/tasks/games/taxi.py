"""Fetch a passenger and drive to a destination (Dietterich, 2000), as in Gymnasium."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import ClassVar

from foreplan.tasks.games.grid import Cell, GridLevel, cells, distance

State = tuple[Cell, Cell | None]
"""The taxi, and the stand at which the passenger waits; None is in the taxi."""

CLASSIC_WALLS = ((0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2))
_HEADINGS = ("south", "north", "east", "west")


class Taxi(GridLevel[State]):
    """A wall stands on the east side of its cell."""

    game = "taxi"
    moves = (*_HEADINGS, "pickup", "dropoff")
    kinds = ("player", "wall", "stand", "destination", "passenger", "aboard")
    legend: ClassVar = {
        "|": "wall",
        ":": "road",
        ".": "floor",
        "o": "stand",
        "D": "destination",
        "P": "passenger",
        "T": "taxi",
        "F": "taxi with the passenger",
    }

    def __init__(
        self, size: int, walls: Iterable[Cell], stands: Sequence[Cell], first: State, target: Cell
    ) -> None:
        super().__init__(size, size, walls)
        self.stands, self.first, self.target = stands, first, target

    def start(self) -> State:
        return self.first

    def step(self, state: State, action: str) -> State:
        taxi, passenger = state
        if action == "pickup":
            return (taxi, None) if passenger == taxi else state
        if action == "dropoff":
            return (taxi, taxi) if passenger is None and taxi in self.stands else state
        (row, column), last = taxi, self.width - 1
        if action == "east" and taxi not in self.walls:
            column = min(column + 1, last)
        elif action == "west" and (row, column - 1) not in self.walls:
            column = max(column - 1, 0)
        elif action in ("south", "north"):
            row = min(row + 1, last) if action == "south" else max(row - 1, 0)
        return (row, column), passenger

    def goal(self, state: State) -> bool:
        return state[1] == self.target

    def reward(self, state: State, action: str) -> float:
        after = self.step(state, action)
        if after == state:
            return -1 if action in _HEADINGS else -10
        return 20 if action == "dropoff" and self.goal(after) else -1

    def heuristic(self, state: State) -> int:
        taxi, passenger = state
        if passenger is None:
            return distance(taxi, self.target) + 1
        trip = distance(passenger, self.target)
        return trip and distance(taxi, passenger) + trip + 2

    @property
    def layout(self) -> object:
        """The journey: on the classic map, all levels have the same walls."""
        return self.first[1], self.target

    def things(self, state: State) -> list[tuple[str, Cell]]:
        taxi, passenger = state
        others = [("stand", cell) for cell in self.stands if cell not in (passenger, self.target)]
        rider = ("aboard", taxi) if passenger is None else ("passenger", passenger)
        return [("player", taxi), *others, ("destination", self.target), rider]

    def picture(self, state: State) -> list[str]:
        taxi, passenger = state
        marks = dict.fromkeys(self.stands, "o") | {self.target: "D"}
        marks |= {taxi: "F"} if passenger is None else {passenger: "P", taxi: "T"}
        columns = range(self.width)
        return [
            "".join(marks.get((r, c), ".") + ":|"[(r, c) in self.walls] for c in columns)[:-1]
            for r in range(self.height)
        ]

    def describe(self, state: State) -> str:
        # The taxi hides what is under it.
        places = [f"{kind} {cell}" for kind, cell in self.things(state)[1:] if kind != "stand"]
        return f"{super().describe(state)}\ntaxi {state[0]}, {', '.join(places)}"


def random_taxi(random: Random, size: int = 5) -> Taxi:
    """Four stands anywhere. At size 5 the walls are Gymnasium's; otherwise they are random."""
    walls: Sequence[Cell] = CLASSIC_WALLS
    if size != 5:
        # One row stays open, so every cell can be reached.
        street = random.randrange(size)
        places = [cell for cell in cells(size) if cell[0] != street and cell[1] < size - 1]
        walls = random.sample(places, size * size // 4)
    stands = random.sample(cells(size), 4)
    return Taxi(size, walls, sorted(stands), (random.choice(cells(size)), stands[0]), stands[1])
