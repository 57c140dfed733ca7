"""Between the Python values that tools take and give, and the names that facts use."""

import inspect
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from enum import Enum
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple, get_args

import msgspec
from msgspec import inspect as types

from foreplan.domain.rules import ANY, Type
from foreplan.domain.secrets import is_secret_name
from foreplan.domain.terms import UNSPECIFIED, Secret, revealed

_SIMPLE = (
    *(types.StrType, types.IntType, types.FloatType, types.DecimalType, types.UUIDType),
    *(types.DateType, types.DateTimeType, types.AnyType, types.NoneType),
)


class Parameter(NamedTuple):
    """A tool's parameter. It takes the objects whose names convert to its type."""

    type: Type
    convert: Callable[[Any], Any]
    """From an object's name, or a given value, to the argument. Raises `ValueError` on a misfit."""
    is_simple: bool = True
    """Whether one name can stand for a value."""
    choices: tuple[str, ...] = ()
    """All its values, if they are few."""
    default: str | None = None
    """None if it has none, and `UNSPECIFIED` if that has no name."""
    is_secret: bool = False

    def canonical(self, name: str) -> str:
        """The one name for all that convert to the same value: `7` for `7.0`."""
        if isinstance(name, Secret) or not self.fits(name):
            return name
        value = self.convert(name)
        if isinstance(value, Decimal):
            text = f"{value:f}".rstrip("0").rstrip(".") if "." in f"{value:f}" else f"{value:f}"
        else:
            text = name_of(value).removesuffix(".0") if isinstance(value, float) else name_of(value)
        return text if self.fits(text) and self.convert(text) == value else name

    def fits(self, name: str) -> bool:
        try:
            self.convert(name)
        except ValueError:
            return False
        return True


def name_of(value: object) -> str:
    """The object that a value stands for in facts."""
    if type(value) is str or isinstance(value, Secret):
        return value
    if hasattr(value, "get_secret_value"):
        return Secret(str(value.get_secret_value()))
    if isinstance(value, Enum):
        value = value.value
    return str(value).lower() if isinstance(value, bool) else str(value)


def part_of(result: object, path: list[str]) -> str | None:
    """The name of a field of a result, or of the whole. None if that is no single value."""
    for key in path:
        result = result.get(key) if isinstance(result, Mapping) else getattr(result, key, None)
    return None if result is None or isinstance(result, Mapping | list | tuple) else name_of(result)


def read_parameter(declared: inspect.Parameter) -> Parameter:
    annotation, default = declared.annotation, None
    if declared.default is not declared.empty:
        default = UNSPECIFIED if declared.default is None else name_of(declared.default)
    is_secret = is_secret_name(declared.name)
    if annotation in (declared.empty, Any):
        return Parameter(ANY, _as_it_is, default=default, is_secret=is_secret)
    if annotation is str:
        return Parameter(ANY, _as_text, default=default, is_secret=is_secret)
    # Without the addresses of objects in it, so that it is the same in every process.
    kind = (re.sub(r" at 0x\w+", "", str(annotation)),)
    try:
        choices = _choices(types.type_info(annotation))
    except (TypeError, NameError):
        return Parameter(kind, _as_it_is, False, (), default, is_secret)
    is_secret |= any(hasattr(t, "get_secret_value") for t in (annotation, *get_args(annotation)))
    if choices is None:
        return Parameter(kind, partial(_checked, annotation), False, (), default, is_secret)
    names = tuple(map(name_of, choices))
    return Parameter(kind, _converter(annotation), True, names, default, is_secret)


def _converter(annotation: Any) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        return None if value is None else _checked(annotation, _as_text(value))

    if not _has_pydantic_bounds(annotation):
        return convert
    from pydantic import TypeAdapter

    validate = TypeAdapter(annotation).validate_python
    return lambda value: validate(convert(value))


def _has_pydantic_bounds(annotation: Any) -> bool:
    """msgspec passes over `Annotated` metadata that is not its own."""
    modules = [type(extra).__module__ for extra in getattr(annotation, "__metadata__", ())]
    return any(name.startswith(("pydantic", "annotated_types")) for name in modules) or any(
        map(_has_pydantic_bounds, get_args(annotation))
    )


def _as_it_is(value: Any) -> Any:
    return revealed(value) if isinstance(value, str) else value


def _as_text(value: Any) -> str:
    return revealed(name_of(value))


def _checked(annotation: Any, value: Any) -> Any:
    return msgspec.convert(value, annotation, strict=False, dec_hook=_construct)


def _choices(info: types.Type) -> list[object] | None:
    """Empty if the values are many. None if one name cannot stand for a value."""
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
            return None if None in parts else [value for part in parts for value in part or ()]
        case types.CustomType() if _is_made_from_text(info.cls):
            return []
    return [] if isinstance(info, _SIMPLE) else None


def _is_made_from_text(kind: type) -> bool:
    return issubclass(kind, PurePath) or hasattr(kind, "get_secret_value")


def _construct(kind: type, value: object) -> object:
    return kind(value) if _is_made_from_text(kind) else value
