"""The errors that foreplan raises on purpose, and the words that go into them."""

from collections.abc import Collection, Iterable


class ForeplanError(Exception):
    """An error whose message says all that the user needs."""

    exit_code: int


class InputError(ForeplanError, ValueError):
    """A file, option or argument cannot be used."""

    exit_code = 2


class PromptTooLong(InputError):
    """A request does not fit the model's context, or the memory set aside for it."""


class StorageError(InputError):
    """A cache or a run's folder cannot be read or written. No other problem would fare better."""


class ModelError(ForeplanError, RuntimeError):
    """A model or service failed."""

    exit_code = 3


class NoEffect(Exception):
    """A tool raises this to say that its call changed nothing and never will: a declined card."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or nothing if none is close."""
    from difflib import get_close_matches

    close = get_close_matches(word, sorted(known), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""


def unknown(what: str, name: str, known: Collection[str]) -> InputError:
    """For a name that is none of a few: offers the closest, or else lists them."""
    hint = did_you_mean(name, known) or f" There are: {', '.join(known)}."
    return InputError(f'unknown {what} "{name}".{hint}')
