"""Small pieces of English, and text that is safe to show."""

import re
from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(items: Sequence[str], most: int | None = None) -> str:
    """`a, b and c`; past `most` items, the rest are counted."""
    if most is not None and len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def natural_order(text: str) -> list[str | int]:
    """A sort key under which "p2" comes before "p10"."""
    parts = re.split(r"([0-9]{1,18})", text)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot drive a terminal."""
    # The last three are ordinary parts of writing: a fixed space, and the two joiners.
    harmless = "\n\u00a0\u200c\u200d"
    return "".join(c if c.isprintable() or c in harmless else ascii(c)[1:-1] for c in text)
