"""What is remembered of one action's calls, in bounded memory."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from foreplan.domain.terms import Atom
from foreplan.learning.lifting import Lifted

RECENT = 48
KINDS = 128
EXAMPLES = 3


class Reading(NamedTuple):
    before: list[Lifted]
    gained: list[Lifted]
    lost: list[Lifted]
    stray: bool
    """Whether something changed that no rule could name."""


@dataclass(slots=True)
class Sample:
    """One observation."""

    arguments: Atom
    before: tuple[Atom, ...]
    gained: tuple[Atom, ...]
    lost: tuple[Atom, ...]
    success: bool
    chained: bool = False
    """Whether the observation next to it in the log confirms one of its states."""
    reading: Reading | None = None
    """Made when a rule is first asked for: most lines of a long log never need it."""


@dataclass(slots=True)
class _Kind:
    count: int = 0
    examples: deque[Sample] = field(default_factory=lambda: deque(maxlen=EXAMPLES))


class History:
    """The latest calls in order; of earlier ones, a count and a few examples of each kind.

    A rare kind of call is thus not pushed out by a million common ones.
    """

    def __init__(self, constants: Iterable[str]) -> None:
        self.calls = 0
        self.failures = 0
        self.recent: deque[Sample] = deque()
        self._kinds: dict[Hashable, _Kind] = {}
        self._constants = {name: name for name in constants}

    def add(self, sample: Sample) -> None:
        self.calls += 1
        self.failures += not sample.success
        self.recent.append(sample)
        if len(self.recent) > RECENT:
            oldest = self.recent.popleft()
            key = self._kind_of(oldest)
            kind = self._kinds[key] = self._kinds.pop(key) if key in self._kinds else _Kind()
            kind.count += 1
            kind.examples.append(oldest)
            if len(self._kinds) > KINDS:
                del self._kinds[next(iter(self._kinds))]

    def weighted(self) -> Iterator[tuple[Sample, int]]:
        """Each sample kept, with the number of calls that it stands for. The recent come last."""
        for kind in self._kinds.values():
            share, rest = divmod(kind.count, len(kind.examples))
            yield from ((one, share + (at < rest)) for at, one in enumerate(kind.examples))
        yield from ((sample, 1) for sample in self.recent)

    def _kind_of(self, sample: Sample) -> Hashable:
        """Equal for calls that differ only in their objects' names and in unrelated facts."""
        terms = self._constants | {name: place for place, name in enumerate(sample.arguments)}
        term, related = terms.get, set(terms).issuperset
        return (
            sample.success,
            tuple(map(term, sample.arguments)),
            frozenset([(f[0], *map(term, f[1:])) for f in sample.before if related(f[1:])]),
            frozenset([(f[0], *map(term, f[1:])) for f in sample.gained]),
            frozenset([(f[0], *map(term, f[1:])) for f in sample.lost]),
        )
