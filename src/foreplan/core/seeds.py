"""Seeds that do not depend on the process, the order of threads or `PYTHONHASHSEED`."""

from hashlib import blake2b


def stable_seed(*parts: int | str) -> int:
    """A 63-bit seed that depends on the parts alone."""
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1
