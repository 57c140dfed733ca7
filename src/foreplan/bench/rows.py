"""A run's rows, in files that survive a kill at any moment."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from foreplan.bench.cases import Row
from foreplan.core.errors import StorageError
from foreplan.system.atomic import write_json_lines
from foreplan.system.files import Source
from foreplan.system.jsonfile import read_json

Key = tuple[str, str, int]


def key_of(row: Row) -> Key:
    return row["id"], row["method"], row["seed"]


class RowFile:
    """JSON Lines that only grow. A last line that was cut short is no row, and is dropped."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def rows(self) -> Iterator[Row]:
        if not self.path.exists():
            return
        whole = 0
        with self.path.open("r+b") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    file.truncate(whole)
                    return
                whole += len(line)
                if line.strip():
                    source = Source(str(self.path), line.decode(errors="surrogateescape"), number)
                    row = read_json(source, dict[str, Any])
                    if not {"id", "method", "seed", "correct"} <= row.keys():
                        raise source.error(0, "this is not a row of a run. Remove the line.")
                    yield row

    def append(self, row: Row) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(f"{json.dumps(row)}\n".encode())
        except OSError as error:
            raise StorageError(f"{self.path}: cannot write it: {error.strerror}.") from None

    def sort(self, order: Sequence[Key]) -> None:
        """So that a finished file does not show in which order its rows came."""
        rows = {key_of(row): row for row in self.rows()}
        if rows:
            write_json_lines(self.path, [rows[key] for key in order if key in rows])
