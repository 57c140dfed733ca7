"""Guesses at what a model will write next, by copying. A wrong guess costs only time."""

from collections.abc import Iterable, Sequence

Evidence = tuple[int, int]
"""Why a token was guessed: the length of the matched suffix, and how its matches voted."""

_SUFFIXES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_VOTERS = 4
_MEMORY = 16_384
_BREAK = chr(0x10FFFF)


def spell(tokens: Iterable[int]) -> str:
    """A character for each token, so that string search finds sequences of tokens."""
    return "".join(map(chr, tokens))


class Drafter:
    """Continues a text as its longest suffix went on before: in itself or in a recent reply.

    It learns how often each kind of evidence is right, so that it drafts far for a model that
    copies, and hardly at all for one that does not.
    """

    def __init__(self) -> None:
        self._replies = ""
        self._record: dict[Evidence, tuple[float, float]] = {}

    def remember(self, reply: str) -> None:
        """Keep a finished reply to copy from."""
        self._replies = (self._replies + reply + _BREAK)[-_MEMORY:]

    def draft(self, text: str, limit: int, least: float) -> list[tuple[int, Evidence]]:
        """Up to `limit` tokens, for as long as the chance that all are right exceeds `least`."""
        source = self._replies + text
        guesses: list[tuple[int, Evidence]] = []
        chance = 1.0
        tail = text[-_SUFFIXES[-1] :]
        while len(guesses) < limit and (found := _follow(source, tail)):
            letter, evidence = found
            right, tried = self._tally(evidence)
            chance *= right / tried
            if chance < least or letter == _BREAK:
                break
            guesses.append((ord(letter), evidence))
            tail += letter
        return guesses

    def learn(self, guesses: Sequence[tuple[int, Evidence]], written: Sequence[int]) -> None:
        """Count the guesses against what the model wrote, up to the first wrong one."""
        for (guess, evidence), token in zip(guesses, written, strict=False):
            right, tried = self._tally(evidence)
            # Old outcomes fade, since the next task may copy more or less than this one.
            self._record[evidence] = (0.99 * right + (guess == token), 0.99 * tried + 1)

    def _tally(self, evidence: Evidence) -> tuple[float, float]:
        return self._record.get(evidence, (3.0, 4.0))


def _follow(source: str, tail: str) -> tuple[str, Evidence] | None:
    """What most often followed the longest suffix of `tail`, in its last few occurrences."""
    suffix, at = "", -1
    end = len(source) - 1
    for length in _SUFFIXES:
        # A longer suffix cannot end later than the shorter one did.
        if length > len(tail) or (found := source.rfind(tail[-length:], 0, end)) < 0:
            break
        suffix, at, end = tail[-length:], found, found + length
    votes: list[str] = []
    while at >= 0 and len(votes) < _VOTERS:
        votes.append(source[at + len(suffix)])
        at = source.rfind(suffix, 0, at + len(suffix) - 1)
    if not votes:
        return None
    best = max(votes, key=votes.count)
    return best, (len(suffix), 2 * votes.count(best) - len(votes))
