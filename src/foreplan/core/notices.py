"""Word of slow one-off work, for whoever listens. The command line does; a library is quiet."""

from collections.abc import Callable

listeners: list[Callable[[str], None]] = []
_said: set[str] = set()


def notify(message: str) -> None:
    """Pass a message on, the first time that it comes up."""
    if message not in _said:
        _said.add(message)
        for listener in listeners:
            listener(message)
