"""Suites of game levels: those that training never sees, or a file of Sokoban levels."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from foreplan.bench.cases import Clock, PlanCase, Row, as_row, recorded
from foreplan.bench.variants import Variant
from foreplan.core.errors import InputError
from foreplan.core.model import LanguageModel
from foreplan.methods.registry import FOR_PLANS
from foreplan.methods.solve import solve
from foreplan.tasks.games.levelfile import read_levels
from foreplan.tasks.games.levels import GAMES, draw
from foreplan.tasks.play.dialects import dialect_of


@dataclass
class LevelCase(PlanCase):
    is_harder: bool = False

    def attempt(
        self, variant: Variant, model: LanguageModel | None, clock: Clock, seed: int
    ) -> Row:
        if variant.optimal_depth or variant.easy_examples:
            raise InputError("an optimal depth and easy examples are for PDDL and tool tasks.")
        options = variant.options
        if self.is_harder and model and "turn_tokens" in FOR_PLANS[variant.method].usable:
            options = {"turn_tokens": dialect_of(model.traits).roomy().turn_tokens, **options}
        result = solve(
            self.load(), variant.method, model=model, time_limit=clock.start(), seed=seed,
            record=recorded(variant), **options,
        )  # fmt: skip
        return {"correct": result.verified, "unreadable": False} | as_row(result)


def generated_level(game: str, random: Random, index: int) -> LevelCase:
    return _case(f"{game}-{index + 1}", draw(GAMES[game], random, test=True), "-" in game)


def sokoban_file(path: Path) -> Iterator[LevelCase]:
    return (_case(str(number), level, True) for number, level in enumerate(read_levels(path), 1))


def _case(name: str, level: Any, is_harder: bool) -> LevelCase:
    return LevelCase(name, getattr(level, "group", "all"), lambda: level, is_harder=is_harder)
