"""Prompts are text files beside their task."""

from functools import cache
from importlib.resources import files


@cache
def task_text(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8").strip()
