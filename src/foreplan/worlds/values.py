"""Telling when two of a user's states are equal, whatever they are made of."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

_SIMPLE = frozenset([int, float, str, bool, bytes, type(None)])


def is_only_itself(value: object) -> bool:
    """Whether it is compared by identity, as functions and plain objects are."""
    method: object = type(value).__hash__
    return method is object.__hash__


def _parts(value: Any) -> Iterable[Any] | None:
    """What a container holds. None for anything else."""
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, tuple | list | set | frozenset | deque):
        return value
    if is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name) for field in fields(value)]
    return None


def has_identity(value: Any) -> bool:
    """Whether some part of it is an object with attributes that is equal only to itself."""
    if type(value) in _SIMPLE:
        return False
    if is_only_itself(value):
        return not callable(value)
    return any(map(has_identity, _parts(value) or ()))


def is_value(state: object) -> bool:
    """Whether it is hashed by its content, which by Python's convention means it is immutable."""
    try:
        hash(state)
    except TypeError:
        return False
    return not has_identity(state)


def frozen(value: Any, look_inside: int = 0) -> Any:
    """Equal for equal values. `look_inside` that many levels of objects that have an identity."""
    if look_inside and is_only_itself(value):
        return id(value), frozen(getattr(value, "__dict__", ()), look_inside - 1)
    if not look_inside or is_value(value):
        with suppress(TypeError):
            hash(value)
            return value
    if hasattr(value, "tobytes"):
        return getattr(value, "shape", None), value.tobytes()
    if (parts := _parts(value)) is None:
        return type(value), frozen(vars(value), look_inside) if hasattr(
            value, "__dict__"
        ) else object()
    unordered = isinstance(value, dict | set | frozenset)
    return type(value), (frozenset if unordered else tuple)(frozen(p, look_inside) for p in parts)
