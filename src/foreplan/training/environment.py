"""Where a run's levels come from: a game, a user's generator, or files of problems."""

import os
import runpy
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from foreplan.bench.cases import PlanCase
from foreplan.bench.suites import load_suite
from foreplan.core.deadline import NEVER
from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.seeds import stable_seed
from foreplan.methods.subject import OwnSubject, RuleSubject, Subject
from foreplan.strips.load import load_problem
from foreplan.strips.rules import RuleProblem
from foreplan.tasks.games.levels import GAMES, Generator, draw, is_for_tests

_TRIES = 100


class Environment:
    """Levels for training, and others for tests."""

    def __init__(self, name: str, levels: Generator | Sequence[Any], data: str = "") -> None:
        self.name, self.data = name, data
        self.harder = [game for game in GAMES if game.startswith(f"{name}-") and not data]
        self._generator = levels if callable(levels) else None
        self._fixed: dict[bool, list[Subject]] = {False: [], True: []}
        for problem in () if callable(levels) else levels:
            if level := _unsolved(problem):
                self._fixed[is_for_tests(problem)].append(level)
        self.unseen = callable(levels) or all(self._fixed.values())
        """Whether there are enough levels to keep some from training."""
        if not self.unseen:
            self._fixed[False] = self._fixed[True] = self._fixed[False] + self._fixed[True]
            if not self._fixed[False]:
                raise InputError(f"{name} has no problem that is not solved at its start.")

    def levels(self, count: int, *seed: int | str, test: bool = False) -> list[Subject]:
        """Of fixed problems, a test takes each at most once."""
        random, fixed = Random(stable_seed(*seed)), self._fixed[test]
        if self._generator is None:
            if test:
                return random.sample(fixed, min(count, len(fixed)))
            return random.choices(fixed, k=count)
        return [self._drawn(self._generator, random, test) for _ in range(count)]

    def _drawn(self, generator: Generator, random: Random, test: bool) -> Subject:
        for _ in range(_TRIES):
            if level := _unsolved(draw(generator, random, test=test)):
                return level
        raise InputError(f"{_TRIES} levels of {self.name} in a row are solved at their start.")


def _unsolved(problem: Any) -> Subject | None:
    level = RuleSubject(problem, NEVER) if isinstance(problem, RuleProblem) else OwnSubject(problem)
    if level.lacks_rules:
        raise InputError(f'the tool "{level.lacks_rules[0]}" has no rules, so it cannot be played.')
    return None if level.world.is_goal(level.world.start()) else level


def environment_of(source: Any) -> Environment:
    """From a game's name, a path, `file.py:function`, a generator, a problem, or several."""
    if callable(source):
        return Environment(getattr(source, "__name__", "environment"), source, "a generator")
    if not isinstance(source, str | os.PathLike):
        problems = list(source) if isinstance(source, Sequence) else [source]
        if problems and isinstance(problems[0], str | os.PathLike):
            return _from_pddl(*problems) if problems[1:] else environment_of(problems[0])
        return Environment("problems", problems, f"{len(problems)} given")
    if (text := os.fspath(source)) in GAMES:
        return Environment(text, GAMES[text])
    script, _, function = text.rpartition(":")
    if script.endswith(".py") or text.endswith(".py"):
        script, function = (script, function) if script.endswith(".py") else (text, "level")
        return Environment(f"{Path(script).name}:{function}", _function(script, function), "a file")
    if not os.path.exists(text):
        hint = did_you_mean(text, GAMES) or f" The games are: {', '.join(GAMES)}."
        raise InputError(f'unknown environment "{text}": it is no game and no file.{hint}')
    if text.lower().endswith(".pddl"):
        raise InputError(f"{text}: PDDL needs the domain, then one or more problems; or a folder.")
    suite = load_suite(Path(text))
    problems = [case.load() for case in suite.cases if isinstance(case, PlanCase)]
    if not problems:
        raise InputError(f"{text} holds questions, and training needs problems to act in.")
    return Environment(suite.name, problems, suite.data_hash)


def _from_pddl(domain: str, *paths: str) -> Environment:
    problems = [load_problem(domain, path) for path in paths]
    digest = stable_seed(
        repr([(one.init, one.goal, one.goal_formulas, one.domain.actions) for one in problems])
    )
    return Environment(problems[0].domain.name, problems, f"{digest:x}")


def _function(script: str, name: str) -> Generator:
    if not os.path.isfile(script):
        raise InputError(f"{script}: there is no such file.")
    function: Generator | None = runpy.run_path(script).get(name)
    if not callable(function):
        raise InputError(f"{script} has no function {name}(random) that returns a level.")
    return function
