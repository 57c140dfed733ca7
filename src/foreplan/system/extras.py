"""Optional dependencies."""

from importlib.util import find_spec

from foreplan.core.errors import InputError
from foreplan.core.words import listed


def require_extra(extra: str, purpose: str, *packages: str, called: str = "") -> None:
    """Name the packages that are missing, or what they are `called`, and how to install them."""
    if missing := [package for package in packages if not find_spec(package)]:
        needed = called or listed(missing)
        raise InputError(f'{purpose} needs {needed}: pip install "foreplan[{extra}]"')
