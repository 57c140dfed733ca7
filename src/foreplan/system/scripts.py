"""A Python file that the user names on the command line."""

import os
import sys
import traceback
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

from foreplan.core.errors import ForeplanError, InputError


def run_script(path: str) -> dict[str, Any]:
    """The names that the file defines. An error in it is reported with its line."""
    spec = spec_from_file_location("foreplan_script", full := os.path.abspath(path))
    if not os.path.isfile(path) or not spec or not spec.loader:
        raise InputError(f"{path}: cannot read it: there is no such file.")
    # As for a script, its neighbours can be imported.
    sys.path.insert(0, os.path.dirname(full))
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == full]
        text = str(error)
        if isinstance(error, SyntaxError) and error.filename == full:
            lines, text = [error.lineno], error.msg
        kind = "" if isinstance(error, ForeplanError) else f"{type(error).__name__}: "
        raise InputError(f"{path}:{(lines or [1])[-1] or 1}: {kind}{text}") from None
    return vars(module)
