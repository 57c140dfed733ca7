"""Sokoban's usual level files: .xsb, .sok and Boxoban's .txt."""

import re
from collections.abc import Iterator
from itertools import groupby

from foreplan.core.errors import InputError
from foreplan.core.words import counted
from foreplan.system.files import FilePath, read_source
from foreplan.tasks.games.grid import DIRECTIONS, Cell
from foreplan.tasks.games.sokoban import Sokoban

MAX_SIDE = 256
_ROW = re.compile(r"[-_ \t]*#[-_ \t#@+$*.]*|[-_ \t]*\*[-_ \t#@+$*.]*#[-_ \t*]*")
# A row of a level with a slip in it, as against a title or a comment.
_NEARLY = re.compile(r"[-_ ]*#.*#[-_ ]*")


def read_levels(path: FilePath) -> list[Sokoban]:
    """Lines that are no part of a map, such as titles and comments, separate the levels."""
    source = read_source(path)
    lines = [line.partition(";")[0].rstrip() for line in source.text.split("\n")]
    levels = []
    for is_map, block in groupby(enumerate(lines, 1), lambda line: _is_row(line[1])):
        numbers, rows = zip(*block, strict=True)
        # A lone rule of # signs is decoration.
        if is_map and any(row.strip("# -_") for row in rows):
            levels.append(_level(rows, source.name, numbers[0]))
    if not levels:
        source.require_utf8()
        raise InputError(f'{source.name}: there is no Sokoban level in it, drawn with "#@$.".')
    return levels


def _is_row(line: str) -> bool:
    if _ROW.fullmatch(line):
        return True
    return bool(_NEARLY.fullmatch(line)) and not re.search(r"\w\w", line.replace("_", " "))


def _level(rows: tuple[str, ...], name: str, line: int) -> Sokoban:
    def error(message: str, row: int = 0) -> InputError:
        return InputError(f"{name}:{line + row}: {message}")

    if max(len(rows), *map(len, rows)) > MAX_SIDE:
        raise error(f"the level is past the limit of {MAX_SIDE} rows or columns.")
    grid = {(r, c): char for r, row in enumerate(rows) for c, char in enumerate(row)}
    for (row, _), char in grid.items():
        if char not in "-_ #@+$*.":
            raise error(f'{char!a} is not one of the characters of a level, "#@+$*. ".', row)
    players, boxes, targets = (
        [cell for cell, char in grid.items() if char in chars] for chars in ("@+", "$*", ".*+")
    )
    if len(players) != 1:
        raise error(f"the level has {counted(len(players), 'player')}, and needs one.")
    if len(boxes) != len(targets) or not boxes:
        raise error(f"the level has {len(boxes)} boxes and {counted(len(targets), 'target')}.")
    floor = {*players, *boxes, *targets}
    for cell in _reach(players[0], grid):
        if cell not in grid:
            raise error("the level's outer wall is open.", min(max(cell[0], 0), len(rows) - 1))
        floor.add(cell)
    # The outer wall is implied, and whatever lies outside it counts as wall.
    top, bottom = min(1, *(r for r, _ in floor)), max(len(rows) - 2, *(r for r, _ in floor))
    margin = min(len(row) - len(row.lstrip("-_ ")) for row in rows)
    left = min(margin + 1, *(c for _, c in floor))
    right = max(max(len(row.rstrip("-_ ")) for row in rows) - 2, *(c for _, c in floor))
    box = [(r, c) for r in range(top, bottom + 1) for c in range(left, right + 1)]

    def shifted(cells: list[Cell]) -> list[Cell]:
        return [(r - top, c - left) for r, c in cells]

    walls = shifted([cell for cell in box if cell not in floor])
    first = shifted(players)[0], frozenset(shifted(boxes))
    return Sokoban(bottom - top + 1, right - left + 1, walls, first, shifted(targets))


def _reach(start: Cell, grid: dict[Cell, str]) -> Iterator[Cell]:
    """The cells that no wall parts from the start."""
    waiting, seen = [start], {start}
    for row, column in waiting:
        yield row, column
        for down, right in DIRECTIONS.values():
            if (cell := (row + down, column + right)) not in seen and grid.get(cell) != "#":
                seen.add(cell)
                waiting.append(cell)
