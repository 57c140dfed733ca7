"""Where a continuation begins and ends. The engine and the servers must agree on both."""

from collections.abc import Sequence


def shared_tokens(prompt: Sequence[object], joint: Sequence[Sequence[object]]) -> int:
    """How many of the prompt's tokens no continuation changes, when each is encoded with it."""
    columns = enumerate(zip(prompt, *joint, strict=False))
    differing = (index for index, column in columns if len(set(column)) > 1)
    return next(differing, min(map(len, [prompt, *joint])))


def until_stop(text: str, stops: Sequence[str]) -> tuple[str, bool]:
    """The text before its first stop string, and whether it has one."""
    end = min((text.find(stop) for stop in stops if stop in text), default=None)
    return text[:end], end is not None
