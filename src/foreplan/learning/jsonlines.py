"""One line of a JSON Lines log as an observation."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

import msgspec

from foreplan.core.errors import InputError
from foreplan.core.words import listed
from foreplan.domain.syntax import Fact, read_fact
from foreplan.domain.terms import Atom
from foreplan.learning.vocabulary import Vocabulary

_Value = str | int | float | bool
_Arguments = list[_Value] | dict[str, _Value]
_State = list[str | tuple[str | int, ...]] | dict[str, bool]


class _Call(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    args: _Arguments | None = None
    arguments: _Arguments | None = None


# Each part of a line, with its type and the keys that it may go by. Other keys are labels.
_PARTS: dict[tuple[str, ...], Any] = {
    ("before", "state_before", "state", "pre_state", "pre"): _State,
    ("call", "action", "tool"): str | tuple[str | int, ...] | _Call,
    ("args", "arguments", "parameters", "params"): _Arguments,
    ("after", "state_after", "next_state", "post_state", "post"): _State,
    ("success", "ok", "succeeded"): bool,
}
_BEFORE, _CALL, _ARGUMENTS, _AFTER, _SUCCESS = _PARTS
_VALUES = {keys: attrgetter(*keys) for keys in _PARTS}
_DECODER = msgspec.json.Decoder(
    msgspec.defstruct(
        "Line", [(key, kind, msgspec.UNSET) for keys, kind in _PARTS.items() for key in keys]
    )
)


class LineReader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._order = {
            action.lower(): [name.removeprefix("?").lower() for name, _ in parameters]
            for action, parameters in vocabulary.parameters.items()
        }

    def read(self, text: str) -> tuple[Iterable[Fact], Fact, Iterable[Fact], bool]:
        """The state before, the call, the state after, and whether it succeeded."""
        line = _decode(text)
        before, call = _part(line, _BEFORE), _part(line, _CALL)
        success, arguments = _part(line, _SUCCESS, True), _part(line, _ARGUMENTS, ())
        after = _part(line, _AFTER, None if success else before)
        if isinstance(call, _Call):
            arguments = call.args or call.arguments or arguments
            call = (call.name,)
        if arguments:
            call = self._with_arguments(read_fact(call), arguments)
        return _facts(before), call, _facts(after), success

    def _with_arguments(self, call: Atom, arguments: _Arguments) -> Atom:
        if len(call) > 1:
            raise InputError(f'the arguments of "{call[0]}" are given twice.')
        if isinstance(arguments, dict):
            # JSON's keys have no order: the signature gives one, or else the first call does.
            named = {key.lower(): value for key, value in arguments.items()}
            order = self._order.setdefault(call[0].lower(), list(named))
            if sorted(order) != sorted(map(str.lower, arguments)):
                raise InputError(
                    f'the arguments of "{call[0]}" are {listed(order) or "none"}, '
                    f"not {listed(list(arguments), 8)}."
                )
            arguments = [named[key] for key in order]
        return (*call, *[str(a).lower() if isinstance(a, bool) else str(a) for a in arguments])


def _decode(text: str) -> object:
    try:
        return _DECODER.decode(text)
    except msgspec.ValidationError as error:
        message = str(error).replace(" - at `$.", " at `")
        raise InputError(f"{message[0].lower()}{message[1:]}.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if isinstance(error, UnicodeError) or "\0" in text:
            raise InputError("this is not UTF-8 text. Save the file as UTF-8.") from None
        reason = str(error).removeprefix("JSON is malformed: ").lower()
        raise InputError(f"not valid JSON: {reason}. A log has one object on each line.") from None


def _part(line: object, keys: tuple[str, ...], default: object = None) -> Any:
    given = [value for value in _VALUES[keys](line) if value is not msgspec.UNSET]
    if len(given) == 1:
        return given[0]
    if given:
        twice = [f'"{key}"' for key in keys if getattr(line, key) is not msgspec.UNSET]
        raise InputError(f"{listed(twice)} mean the same: give one of them.")
    if default is None:
        others = ", ".join(f'"{key}"' for key in keys[1:])
        raise InputError(f'the key "{keys[0]}" is missing (or one of {others}).')
    return default


def _facts(state: list[Fact] | dict[str, bool]) -> Iterable[Fact]:
    return [fact for fact, holds in state.items() if holds] if isinstance(state, dict) else state
