"""What a report's file name asks for."""

import os
from contextlib import suppress

from foreplan.core.errors import InputError
from foreplan.system.files import FilePath

MARK = "foreplan"
"""The first key of an export."""
FORMATS = {"search": ("html", "json", "dot"), "run": ("html", "json"), "folder": ("html",)}


def format_of(path: FilePath, subject: str) -> str:
    name = os.fspath(path)
    kind = os.path.splitext(name)[1].lower().removeprefix(".")
    kind = {"htm": "html", "gv": "dot"}.get(kind, kind)
    if kind not in FORMATS[subject]:
        endings = " or ".join(f".{one}" for one in FORMATS[subject])
        raise InputError(f"{name}: the report of a {subject} must end in {endings}.")
    if kind == "json" and os.path.isfile(name):
        # Tasks and settings are JSON too, and one word out of place would overwrite them.
        with suppress(OSError), open(name, "rb") as file:
            if (start := file.read(32)) and not start.startswith(f'{{"{MARK}":'.encode()):
                raise InputError(f"{name} is there and is no report. Choose another name.")
    return kind
