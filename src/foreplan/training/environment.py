"""Where a run's levels come from: a game, a user's generator, or files of problems."""

import os
import re
from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from random import Random
from typing import Any

from foreplan.bench.cases import PlanCase
from foreplan.bench.suites import load_suite
from foreplan.core.errors import InputError, did_you_mean
from foreplan.core.seeds import stable_seed
from foreplan.domain.rules import RuleProblem, beyond_facts
from foreplan.methods.subject import Subject, subject_of
from foreplan.strips.load import load_problem
from foreplan.system.scripts import run_script
from foreplan.tasks.games.levels import GAMES, Generator, draw, is_for_tests

_TRIES = 100
_DIGESTED = 20


class Environment:
    """Levels for training, and others for tests."""

    def __init__(self, name: str, levels: Generator | Sequence[Any]) -> None:
        self.name, self.game = name, name if GAMES.get(name) is levels else ""
        self.harder = [game for game in GAMES if game.startswith(f"{self.game}-")]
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

    def digest(self) -> str:
        """Of a few steps in a few levels, so that a run never resumes in a changed world."""
        if self.game:
            return ""
        random, seen = Random(0), [str(len(self._fixed[False]))]
        for level in self.levels(_DIGESTED, "digest") + self.levels(1, "digest", test=True):
            world, state = level.world, level.world.start()
            seen.append(level.wording.rules)
            for _ in range(_DIGESTED):
                seen.append(level.wording.situation(state))
                if actions := world.actions(state):
                    state = world.step(state, random.choice(actions))
        return f"{stable_seed(*seen):x}"

    def _drawn(self, generator: Generator, random: Random, test: bool) -> Subject:
        for _ in range(_TRIES):
            if level := _unsolved(draw(generator, random, test=test)):
                return level
        raise InputError(f"{_TRIES} levels of {self.name} in a row are solved at their start.")


def _unsolved(problem: Any) -> Subject | None:
    if isinstance(problem, RuleProblem) and (feature := beyond_facts(problem)):
        raise InputError(f"{problem.source}: training cannot take a problem with {feature}.")
    level = subject_of(problem)
    if level.lacks_rules:
        raise InputError(f'the tool "{level.lacks_rules[0]}" has no rules, so it cannot be played.')
    return None if level.world.is_goal(level.world.start()) else level


def environment_of(source: Any) -> Environment:
    """From a game's name, a path, `file.py:function`, a generator, a problem, or several."""
    if callable(source):
        return Environment(getattr(source, "__name__", "environment"), _checked(source))
    if not isinstance(source, str | os.PathLike):
        problems = list(source) if isinstance(source, Sequence) else [source]
        if problems and isinstance(problems[0], str | os.PathLike):
            return _from_paths(*map(os.fspath, problems))
        return Environment("problems", problems)
    if (text := os.fspath(source)) in GAMES:
        return Environment(text, GAMES[text])
    if found := re.fullmatch(r"(.*\.py)(?::(\w+))?", text):
        script, name = found[1], found[2] or "level"
        if not callable(function := run_script(script).get(name)):
            raise InputError(f"{script} has no function {name}(random) that returns a level.")
        return Environment(f"{Path(script).name}:{name}", _checked(function))
    if not os.path.exists(text):
        hint = did_you_mean(text, GAMES) or f" The games are: {', '.join(GAMES)}."
        raise InputError(f'unknown environment "{text}": it is no game and no file.{hint}')
    if text.lower().endswith(".pddl"):
        raise InputError(f"{text}: PDDL needs the domain, then one or more problems; or a folder.")
    return Environment(Path(text).resolve().name, _problems_in(text))


def _from_paths(first: str, *others: str) -> Environment:
    if not others:
        return environment_of(first)
    if games := GAMES.keys() & {first, *others}:
        raise InputError(f'a run has one environment: give "{min(games)}" alone.')
    if not first.lower().endswith(".pddl"):
        return Environment("problems", [p for path in (first, *others) for p in _problems_in(path)])
    # A pattern such as *.pddl names the domain again.
    problems = [load_problem(first, path) for path in others if path != first]
    return Environment(Path(first).name, problems)


def _problems_in(path: str) -> list[Any]:
    problems = [case.load() for case in load_suite(Path(path)).cases if isinstance(case, PlanCase)]
    if not problems:
        raise InputError(f"{path} holds questions, and training needs problems to act in.")
    return problems


def _checked(generator: Generator) -> Generator:
    try:
        signature(generator).bind(Random())
    except TypeError:
        raise InputError("a generator of levels takes one argument, a random.Random.") from None
    return generator
