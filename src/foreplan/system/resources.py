"""Text files that are shipped inside the package, such as prompts."""

from functools import cache
from importlib.resources import files


@cache
def package_text(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8").strip()
