"""Between the Python values that tools take and give, and the names that facts use."""

import inspect
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache
from pathlib import PurePath
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect as types

from foreplan.strips.rules import ANY, Type

_SIMPLE = (
    *(types.StrType, types.IntType, types.FloatType, types.DecimalType, types.UUIDType),
    *(types.DateType, types.DateTimeType, types.AnyType, types.NoneType),
)


def name_of(value: object) -> str:
    if isinstance(value, Enum):
        value = value.value
    return str(value).lower() if isinstance(value, bool) else str(value)


def part_of(result: object, path: list[str]) -> str | None:
    """The name of a field of a result, or of the whole. None if that is no single value."""
    for key in path:
        result = result.get(key) if isinstance(result, Mapping) else getattr(result, key, None)
    return None if result is None or isinstance(result, Mapping | list | tuple) else name_of(result)


class Kind(NamedTuple):
    """A parameter's type. It takes the objects whose names convert to it."""

    annotation: Any
    choices: tuple[str, ...] = ()
    """All its values, if they are few."""

    @property
    def type(self) -> Type:
        return ANY if self.annotation is str else (str(self.annotation),)

    def value(self, name: str) -> Any:
        return msgspec.convert(name, self.annotation, strict=False, dec_hook=_construct)


def kind_of(annotation: Any) -> Kind | None:
    """None if one name cannot stand for such a value."""
    if annotation in (inspect.Parameter.empty, Any, str):
        return Kind(str)
    try:
        choices = _choices(types.type_info(annotation))
    except (TypeError, NameError):
        return None
    return None if choices is None else Kind(annotation, tuple(map(name_of, choices)))


@lru_cache(maxsize=1 << 16)
def fits(name: str, kind: Kind) -> bool:
    try:
        kind.value(name)
    except (msgspec.ValidationError, UnicodeError):
        return False
    return True


def _choices(info: types.Type) -> list[object] | None:
    match info:
        case types.Metadata():
            return _choices(info.type)
        case types.LiteralType():
            return list(info.values)
        case types.EnumType():
            return list(info.cls)
        case types.BoolType():
            return [True, False]
        case types.UnionType():
            parts = list(map(_choices, info.types))
            return None if None in parts else [one for part in parts for one in part or ()]
        case types.CustomType() if issubclass(info.cls, PurePath):
            return []
    return [] if isinstance(info, _SIMPLE) else None


def _construct(kind: type, name: str) -> object:
    return kind(name)
