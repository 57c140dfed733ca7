"""A run's JSON Lines, read even while the run is writing them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from foreplan.core.errors import InputError
from foreplan.system.files import Source, open_text
from foreplan.system.jsonfile import read_json

T = TypeVar("T")


def read_rows(path: Path, shape: type[T]) -> Iterator[T]:
    """A file that is not there yet has none, and a last line that is not yet whole is none."""
    if not os.path.exists(path):
        return
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield read_json(Source(str(path), line, number), shape)
            except InputError:
                if line.endswith("\n"):
                    raise
