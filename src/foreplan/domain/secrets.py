"""Which names mark a value as secret."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote, quote_plus

from foreplan.domain.terms import Atom, Secret, is_variable

_SECRET = re.compile(
    r"(?:pass(?:word|wd|phrase)|(?:^|_)(?:passcode|pwd?|pin_code|secret|token|credential|cookie|cvv"
    r"|authorization|(?:api|access|private|secret|signing|ssh|auth|encryption|license)_?key))s?"
    r"(?:_?\d+|_hash|_value|_str|_string)?$"
)
# `has_password(alice)` is about a password, and holds none.
_ABOUT = re.compile(r"(?:has|is|needs?|requires?|uses|no|max|min|num|n|total)_")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")
_URL_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s]+@")
_SHORTEST_HIDDEN = 3


@lru_cache(maxsize=1 << 15)
def is_secret_name(name: str) -> bool:
    """Whether a field or parameter is named like `password`, `db_password` or `apiKey`."""
    words = _WORD_BREAK.sub("_", name).lower()
    return bool(_SECRET.search(words)) and not _ABOUT.match(words)


def masked(atom: Atom) -> Atom:
    """The fact with its secrets marked.

    Those are URLs with a password, and the last term of `api_key(KEY)` or `env(API_KEY, KEY)`.
    """
    if len(atom) < 2:
        return atom
    is_named = is_secret_name(atom[0]) or (len(atom) > 2 and is_secret_name(str(atom[-2])))
    if is_named and not is_variable(atom[-1]):
        atom = (*atom[:-1], Secret(atom[-1]))
    if "@" in "".join(atom):
        return tuple([Secret(term) if _URL_WITH_PASSWORD.search(term) else term for term in atom])
    return atom


def holds_secret(text: str) -> bool:
    """Whether the text of a value has a field named like a secret, or a URL with a password."""
    fields = re.findall(r"""(\w+)['"]?\s*[:=]""", text)
    return any(map(is_secret_name, fields)) or bool(_URL_WITH_PASSWORD.search(text))


def has_secret(atom: Atom) -> bool:
    return Secret in map(type, atom)


def hidden(text: str, secrets: Iterable[Secret]) -> str:
    """The text without the secrets: as they are, and as Python, JSON and URLs write them."""
    values = [secret.value for secret in secrets if len(secret.value) >= _SHORTEST_HIDDEN]
    forms = {form for value in values for form in _forms(value)}
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, Secret(form))
    return text


def _forms(value: str) -> list[str]:
    raw = value.encode(errors="replace")
    return [value, repr(value)[1:-1], json.dumps(value)[1:-1], quote(raw, safe=""), quote_plus(raw)]
