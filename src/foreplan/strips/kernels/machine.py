"""The five operations that differ between interpreted and compiled code."""

Ints = memoryview
"""32-bit numbers. Compiled, it is a bare pointer: it has no length and no bounds check."""

Longs = memoryview
"""64-bit numbers, likewise."""


def view(numbers: Longs, start: int, length: int) -> Longs:
    return numbers[start : start + length]


def as_ints(numbers: Longs) -> Ints:
    return numbers.cast("B").cast("i")


def bit(index: int) -> int:
    """The signed 64-bit word with only bit `index % 64` set."""
    return -(1 << 63) if index & 63 == 63 else 1 << (index & 63)


def lowest_bit(word: int) -> int:
    return (word & -word).bit_length() - 1


def mix(digest: int, word: int) -> int:
    """One round of a hash. No result depends on its value."""
    return hash((digest, word))
