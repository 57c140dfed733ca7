"""From a suite's name and a path to its problems."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from hashlib import file_digest, sha256
from pathlib import Path
from random import Random

from foreplan.bench import levels, problems, questions
from foreplan.bench.cases import Case, Suite
from foreplan.core.errors import InputError, unknown
from foreplan.core.seeds import stable_seed
from foreplan.system.files import FilePath, read_source
from foreplan.tasks.games.levels import GAMES

# Each with a word that the name of its domain must hold.
_FOLDERS = {"blocksworld": "block", "mystery": "mystery", "logistics": "logistics", "pddl": ""}
_FILES: dict[str, Callable[[Path], Iterable[Case]]] = {
    "gsm8k": lambda path: questions.questions(path, "math"),
    "prontoqa": questions.prontoqa,
    "multiple-choice": lambda path: questions.questions(path, "choice"),
    "questions": questions.questions,
    "tools": problems.tool_tasks,
    "sokoban": levels.sokoban_file,
}
_GENERATORS: dict[str, Callable[[Random, int], Case]] = {
    "blocksworld": problems.generated_blocks,
    "prontoqa": questions.generated_proofs,
    "logic": questions.generated_proofs,
    "tools": problems.generated_tools,
    **{game: partial(levels.generated_level, game) for game in GAMES},
}
SUITES = tuple(dict.fromkeys([*_FOLDERS, *_FILES, *_GENERATORS]))
_GENERATED = 100


def load_suite(
    name: FilePath,
    data: FilePath | None = None,
    *,
    limit: int | None = None,
    sample: int | None = None,
    splits: Sequence[int] = (),
    data_seed: int | None = None,
) -> Suite:
    """A suite by name, or a path whose kind shows which.

    `limit` takes the first problems, and `sample` some at random, in their order.
    """
    if name not in SUITES:
        if data is not None or not Path(name).exists():
            raise unknown("suite", str(name), SUITES)
        name, data = _kind_of(Path(name)), name
    name = str(name)
    if splits and (name not in _FOLDERS or data is None):
        raise InputError("splits are for a folder of PDDL that lists them in rap_splits.json.")
    if data is None:
        if sample is not None:
            raise InputError("sample is for files: generated problems are random already.")
        if name not in _GENERATORS:
            raise InputError(f'the suite "{name}" needs its files: give --data.')
        seed = data_seed or 0
        numbers = range(limit or _GENERATED)
        made = [_GENERATORS[name](Random(stable_seed(name, seed, n)), n) for n in numbers]
        return Suite(name, made, f"generated from seed {seed}")
    if data_seed is not None and sample is None:
        raise InputError("data_seed is for generated problems, or a sample.")
    if name in GAMES and name not in _FILES:
        raise InputError(f'the suite "{name}" is generated, and has no files.')
    if not (path := Path(data)).exists():
        raise InputError(f"{path}: there is no such file or folder.")
    # The folder may be a collection that holds the suite under its own name.
    path = path / name if (path / name).is_dir() else path
    cases: Sequence[Case]
    if name in _FOLDERS:
        cases, files = problems.pddl_folder(path, _FOLDERS[name], splits)
    else:
        files = [_one_file(path)]
        cases = list(_FILES.get(name, questions.prontoqa)(files[0]))
    if not cases:
        raise InputError(f"{path}: there are no problems in it.")
    cases, digest = cases[:limit], _digest(files)
    if sample is not None and sample < len(cases):
        chosen = Random(data_seed or 0).sample(range(len(cases)), sample)
        cases, digest = (
            [cases[at] for at in sorted(chosen)],
            f"{digest}, sampled by seed {data_seed or 0}",
        )
    return Suite(name, cases, digest)


def _kind_of(path: Path) -> str:
    if path.is_dir():
        return "pddl"
    text = "" if path.suffix.lower() == ".parquet" else read_source(path).text
    if text.lstrip().startswith(("{", "[")) and '"actions"' in text and '"goal"' in text:
        return "tools"
    if re.search(r"(?m)^[-_ ]*###[-_ #]*$", text):
        return "sokoban"
    return "prontoqa" if '"test_example"' in text else "questions"


def _one_file(path: Path) -> Path:
    """In a folder: its only data file, or else its only test file."""
    if not path.is_dir():
        return path
    suffixes = (".jsonl", ".json", ".csv", ".tsv", ".parquet")
    files = sorted(file for file in path.rglob("*") if file.suffix.lower() in suffixes)
    tests = [file for file in files if file.stem == "test" or file.stem.startswith("test-")]
    if len(tests or files) != 1:
        found = ", ".join(str(file.relative_to(path)) for file in (tests or files)[:6]) or "none"
        raise InputError(f"{path}: name one data file. This folder has: {found}.")
    return (tests or files)[0]


def _digest(files: Sequence[Path]) -> str:
    digest = sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"
