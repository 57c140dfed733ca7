"""Suites of planning problems."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random

from foreplan.bench.cases import PlanCase
from foreplan.bench.records import json_lines
from foreplan.core.errors import InputError
from foreplan.core.notices import notify
from foreplan.core.words import listed, natural_order
from foreplan.strips.load import load_problem
from foreplan.strips.tooltask import read_tool_task
from foreplan.system.files import read_source
from foreplan.system.jsonfile import read_json, read_json_file
from foreplan.tasks.blocksworld.problems import random_problem
from foreplan.tasks.tools.generator import random_tool_task

_SPLITS = "rap_splits.json"


def pddl_folder(
    folder: Path, word: str, splits: Sequence[int]
) -> tuple[list[PlanCase], list[Path]]:
    """Every problem under the folder whose domain's name holds `word`, and their files."""
    if not folder.is_dir():
        raise InputError(f"{folder}: expected a folder of PDDL files.")
    domains = _Domains()
    files = sorted(_pddl_in(folder.rglob("*")), key=lambda path: natural_order(path.as_posix()))
    paths = _split(folder, splits) if splits else [p for p in files if not domains.name_in(p)]
    pairs = [(domains.nearest(path, folder), path) for path in paths]
    names = dict.fromkeys(domains.name_in(domain) for domain, _ in pairs)
    if others := [name for name in names if word not in name]:
        pairs = [pair for pair in pairs if domains.name_in(pair[0]) not in others]
        problems = f'problems of {listed(others, 3)}, which the suite "pddl" would take'
        if not pairs:
            raise InputError(f"{folder} has only {problems}.")
        notify(f"Leaving out the {problems}.")
    several = len({domain for domain, _ in pairs}) > 1
    cases = []
    for domain, path in pairs:
        name = path.relative_to(folder)
        group = name.parts[0] if several and len(name.parts) > 1 else ""
        cases.append(PlanCase(name.as_posix(), group, partial(load_problem, domain, path)))
    return cases, list(dict.fromkeys(path for pair in pairs for path in pair))


def _pddl_in(paths: Iterator[Path]) -> list[Path]:
    # Archives made on a Mac hold a binary "._" twin of each file.
    return [p for p in paths if p.suffix.lower() == ".pddl" and p.name[0] != "." and p.is_file()]


def _split(folder: Path, lengths: Sequence[int]) -> list[Path]:
    splits = read_json_file(folder / _SPLITS, dict[str, list[str]])
    if missing := [length for length in lengths if str(length) not in splits]:
        raise InputError(
            f"{folder / _SPLITS} has no split {missing[0]}. It has {', '.join(splits)}."
        )
    return list(dict.fromkeys(folder / path for length in lengths for path in splits[str(length)]))


class _Domains:
    def __init__(self) -> None:
        self._heads: dict[Path, tuple[str, str]] = {}
        self._in_folder: dict[Path, list[Path]] = {}

    def name_in(self, path: Path) -> str:
        """The domain that the file defines, or nothing if it is a problem."""
        return self._head(path)[0]

    def nearest(self, problem: Path, top: Path) -> Path:
        """A domain beside the problem or above it, up to the folder that holds `top`."""
        wanted = self._head(problem)[1]
        for folder in problem.resolve().parents[: len(problem.relative_to(top).parts) + 1]:
            if folder not in self._in_folder:
                self._in_folder[folder] = sorted(filter(self.name_in, _pddl_in(folder.iterdir())))
            here = self._in_folder[folder]
            here = [domain for domain in here if self.name_in(domain) == wanted] or here
            # Some collections give each problem a domain of its own, named after it.
            own = [d for d in here if re.sub("[-_]?domain[-_]?", "", d.stem) == problem.stem]
            if len(own or here) > 1:
                raise InputError(f"{problem}: its domain could be {here[0]} or {here[1]}.")
            if here:
                return (own or here)[0]
        raise InputError(f"{problem}: there is no domain file beside it or above it.")

    def _head(self, path: Path) -> tuple[str, str]:
        if path not in self._heads:
            text = re.sub(";.*", "", read_source(path).text.lower())
            found = [
                re.search(rf"\(\s*{word}\s+([^\s()]+)", text)
                for word in (r"define\s*\(\s*domain", ":domain")
            ]
            defines, uses = (match[1] if match else "" for match in found)
            self._heads[path] = defines, uses
        return self._heads[path]


def tool_tasks(path: Path) -> Iterator[PlanCase]:
    """A task on each line, or one task in the whole file."""
    source = read_source(path)
    if source.text.lstrip().startswith("["):
        raise source.error(0, "expected one tool task on each line, not a list of them.")
    lines = list(json_lines(source))
    seen = set()
    for number, line in enumerate(
        lines if lines and lines[0].text.rstrip().endswith("}") else [source], 1
    ):
        read_tool_task(line)
        labels = read_json(line, dict[str, object])
        name = str(labels.get("id", number))
        if name in seen:
            raise line.error(0, f'the id "{name}" is used twice.')
        seen.add(name)
        yield PlanCase(name, str(labels.get("category", "")), partial(read_tool_task, line))


def generated_blocks(random: Random, index: int) -> PlanCase:
    problem = random_problem(random, 3 + index % 3, f"blocks-{index + 1}")
    return PlanCase(problem.name, "", lambda: problem)


def generated_tools(random: Random, index: int) -> PlanCase:
    problem = random_tool_task(random, 3 + index % 8, f"tools-{index + 1}")
    return PlanCase(problem.name, "", lambda: problem)
