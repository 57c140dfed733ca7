"""Which names mark a value as secret."""

import re
from functools import lru_cache

from foreplan.domain.terms import Atom, Secret, is_variable

_SECRET = (
    r"(?:^|_)(?:pass(?:word|wd|phrase|code)|pwd|secret|token|credential|authorization|cookie|cvv"
    r"|(?:api|access|private|secret|signing|ssh|auth|encryption|license)_?key)s?"
    r"(?:_(?:hash|value|str|string))?$"
)
# `has_password(alice)` is about a password, and holds none.
_ABOUT = r"(?:has|is|needs?|requires?|uses|no|max|min|num|n|total)_"


@lru_cache(maxsize=1 << 15)
def is_secret_name(name: str) -> bool:
    """Whether a field or parameter is named like `password`, `db_password` or `apiKey`."""
    words = re.sub(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    return bool(re.search(_SECRET, words)) and not re.match(_ABOUT, words)


def masked(atom: Atom) -> Atom:
    """The fact with its last term made a `Secret`, if its predicate is named like one."""
    if len(atom) > 1 and is_secret_name(atom[0]) and not is_variable(atom[-1]):
        return (*atom[:-1], Secret(atom[-1]))
    return atom


def has_secret(atom: Atom) -> bool:
    return any(isinstance(term, Secret) for term in atom)
