"""Files of records: JSON Lines, a JSON list, CSV or Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from foreplan.core.errors import InputError
from foreplan.system.extras import require_extra
from foreplan.system.files import MAX_CHARACTERS, Source, read_source
from foreplan.system.jsonfile import line_of_items, read_json

_HEADER_WITHIN = 20


class Record(NamedTuple):
    place: str
    """`file:line`, for messages."""
    fields: Mapping[str, Any]
    """By lower-case name, without the empty ones."""
    decimal_comma: bool = False
    """Whether the file is of a kind in which a comma may be the decimal mark."""

    def error(self, message: object) -> InputError:
        return InputError(f"{self.place}: {message}")


def json_lines(source: Source) -> Iterator[Source]:
    """Each line that is not blank, as a source that knows its line number."""
    for number, line in enumerate(source.text.split("\n"), 1):
        if line.strip():
            yield Source(source.name, line, number)


def read_records(path: Path) -> list[Record]:
    if path.suffix.lower() == ".parquet":
        return list(_parquet(path))
    source = read_source(path)
    source.require_utf8()
    if re.match(r"\s*\[\s*[]{]", source.text):
        items = read_json(source, list[dict[str, Any]])
        return [
            _record(f"{path}:{n}", one) for n, one in zip(line_of_items(source), items, strict=True)
        ]
    if source.text.lstrip().startswith("{"):
        lines = json_lines(source)
        return [
            _record(f"{path}:{one.first_line}", read_json(one, dict[str, Any])) for one in lines
        ]
    return list(_csv(source))


def _record(place: str, fields: Mapping[str, Any], decimal_comma: bool = False) -> Record:
    tidy = {k.strip().lower(): v.strip() if isinstance(v, str) else v for k, v in fields.items()}
    if len(tidy) < len(fields):
        raise InputError(f"{place}: two fields have the same name but for letter case.")
    return Record(place, {k: v for k, v in tidy.items() if v not in (None, "")}, decimal_comma)


def _parquet(path: Path) -> Iterator[Record]:
    require_extra("parquet", f"{path}: Parquet", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.read_table(path).to_pylist()
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path}: cannot read it as Parquet: {error}") from None
    return (_record(f"{path}: row {number}", row) for number, row in enumerate(rows, 1))


def _csv(source: Source) -> Iterator[Record]:
    """The header is the first line with a cell "question", and shows the separator."""
    lines = source.text.split("\n")
    cell = re.compile(r'(?i)(?:^|([,;\t|])) *"?question"? *(?:$|([,;\t|]))')
    found = ((at, cell.search(line)) for at, line in enumerate(lines[:_HEADER_WITHIN]))
    skipped, header = next(((at, m) for at, m in found if m and (m[1] or m[2])), (0, None))
    if header is None:
        raise source.error(
            0, 'expected JSON Lines, or CSV with the columns "question" and "answer".'
        )
    separator = header[1] or header[2]
    csv.field_size_limit(MAX_CHARACTERS)
    text = io.StringIO("\n".join(lines[skipped:]))
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        names = [name.strip().lower() for name in next(reader)]
        if repeated := [name for at, name in enumerate(names) if name and name in names[:at]]:
            raise InputError(f'{source.name}:{line}: two columns are named "{repeated[0]}".')
        while True:
            line = skipped + reader.line_num + 1
            if (row := next(reader, None)) is None:
                return
            if any(cell.strip() for cell in row[len(names) :]):
                raise InputError(
                    f"{source.name}:{line}: {len(row)} cells under {len(names)} columns. "
                    f"Put a cell that holds {json.dumps(separator)} in quotes."
                )
            if any(map(str.strip, row)) and [cell.strip().lower() for cell in row] != names:
                fields = {name: cell for name, cell in zip(names, row, strict=False) if name}
                yield _record(f"{source.name}:{line}", fields, separator != ",")
    except csv.Error as error:
        raise InputError(
            f"{source.name}:{line}: not valid CSV: {error}. Is a quote left open?"
        ) from None
