"""Whether an unknown name is likely to be a slip for a known one."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

# Among shorter words, such as "card" and "cart", one letter often makes another word.
_SHORTEST_MISSPELT, _SHORTEST_SUBSTITUTED = 4, 5
_SHORTEST_PREFIX = 3


class _Spelling(NamedTuple):
    words: tuple[str, ...]
    """In lower case and without accents. Numbers have no leading zeros."""
    numbers: tuple[str, ...]
    joined: str


def close_name(name: str, known: Iterable[str], *, prefixes: bool) -> str | None:
    """A known name that differs only in case, Unicode form, spacing, zeros or one letter.

    Names that differ in a number, like `v1` and `v2`, are meant to differ. With `prefixes`,
    `is_admin` and `admins` are close to `admin` too.
    """
    mine = _spelling(name)
    close = [
        (theirs.joined != mine.joined, other)
        for other in known
        if (theirs := _spelling(other)).numbers == mine.numbers
        and (
            theirs.joined == mine.joined
            or _is_misspelt(mine, theirs)
            or (prefixes and (_is_extended(mine, theirs) or _is_extended(theirs, mine)))
        )
    ]
    return min(close)[1] if close else None


@lru_cache(maxsize=1 << 17)
def _spelling(name: str) -> _Spelling:
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.strip())
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    if "/" in text:
        text = posixpath.normpath(text)
    text = re.sub(r"^([+-]?\d+)\.0*$", r"\1", text.casefold())
    found = re.findall(r"^-\d+|\d+|[^\W\d_]+", text)
    if not re.fullmatch(r"-?\d+\.\d+", text):  # 1.05 is not 1.5.
        found = [re.sub(r"^0+(?=\d)", "", word) for word in found]
    numbers = tuple(word for word in found if word[-1].isdigit())
    return _Spelling(tuple(found), numbers, "".join(found) or text)


def _is_misspelt(mine: _Spelling, theirs: _Spelling) -> bool:
    """Whether one word has a letter added, dropped, changed, or swapped with the next."""
    if len(mine.words) != len(theirs.words):
        return False
    differing = [(a, b) for a, b in zip(mine.words, theirs.words, strict=True) if a != b]
    if len(differing) != 1:
        return False
    short, long = sorted(differing[0], key=len)
    at = len(posixpath.commonprefix([short, long]))
    if len(short) < len(long):
        # A letter in front makes another word, as in "blocked".
        return at > 0 and len(long) >= _SHORTEST_MISSPELT and short[at:] == long[at + 1 :]
    swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return (swapped and len(long) >= _SHORTEST_PREFIX) or (
        at > 0 and len(long) >= _SHORTEST_SUBSTITUTED and short[at + 1 :] == long[at + 1 :]
    )


def _is_extended(short: _Spelling, long: _Spelling) -> bool:
    """Whether the long name has one more word in front, or more letters in its last word."""
    if short.words and long.words[1:] == short.words:
        return True
    same_words = len(short.words) == len(long.words)
    return (
        same_words
        and len(short.joined) >= _SHORTEST_PREFIX
        and long.joined.startswith(short.joined)
    )
