"""Asking a model for text that has to be read, and counting what cannot be."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from foreplan.core.model import Generate
from foreplan.lm.meter import Meter

T = TypeVar("T")


def read_replies(
    model: Meter, requests: Sequence[Generate], read: Callable[[str], T | None]
) -> list[list[T | None]]:
    """For each request, what `read` makes of each sample. None stands for an unusable one.

    A reply that the token limit cut off is unusable, however well its beginning reads.
    """
    found = []
    for reply in model.answer(requests):
        cut_off = reply.cut_off or [False] * len(reply.texts)
        values = [
            None if cut else read(text) for text, cut in zip(reply.texts, cut_off, strict=True)
        ]
        for sample, value in enumerate(values):
            if value is None:
                model.unusable(reply, sample)
        found.append(values)
    return found
