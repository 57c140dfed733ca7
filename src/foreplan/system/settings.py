"""Settings whose type, bounds and help are written once, for Python and for the command line."""

import math
from typing import NamedTuple, get_type_hints

from foreplan.core.errors import InputError


class Spec(NamedTuple):
    help: str
    least: float = 0
    choices: tuple[str, ...] = ()


def specs_of(settings: type) -> dict[str, tuple[type, Spec]]:
    """The class's fields that are `Annotated` with a `Spec`, each with its type."""
    hints = get_type_hints(settings, include_extras=True)
    return {
        name: (hint.__origin__, hint.__metadata__[0])
        for name, hint in hints.items()
        if hasattr(hint, "__metadata__")
    }


def check_number(
    name: str, value: object, least: float, *, above: bool = False, endless: bool = False
) -> None:
    """Refuse all but a number of `least` or more. If `least` is an integer, it must be one too.

    With `above`, `least` itself is refused. With `endless`, infinity is allowed.
    """
    whole = isinstance(least, int)
    if (
        not isinstance(value, int if whole else int | float)
        or not (value > least if above else value >= least)
        or (value == math.inf and not endless)
    ):
        kind = "a whole number" if whole else "a number"
        bound = f" above {least:g}" if above else f", {least:g} or more"
        raise InputError(f"{name} must be {kind}{bound}, not {value!r:.80}.")
