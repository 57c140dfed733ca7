"""Comparisons that follow from others: redundant constraints (Scala, Haslum and Thiébaux, 2016).

A relaxation meets `a < b` and `b < c` each alone. Told that `c - a` must be large too, it sees more
of the work that is left.
"""

from collections.abc import Sequence

from foreplan.domain.rules import bits_of
from foreplan.strips.comparisons import SignTest, in_lowest_terms
from foreplan.strips.linear import Linear, summed

_MOST_SUMS = 4000
_MOST_BITS = 30


def implied_tests(given: Sequence[SignTest]) -> list[SignTest] | None:
    """Sums of these tests in which a quantity cancels. None if they contradict each other."""
    by_sign: dict[tuple[int, bool], list[tuple[SignTest, int]]] = {}
    for test in given:
        for quantity, weight in test.linear.weights:
            if weight:
                by_sign.setdefault((quantity, weight > 0), []).append((test, abs(weight.numerator)))
    found, seen, sums = list(given), set(given), 0
    for test in found:
        for quantity, weight in test.linear.weights:
            for other, size in by_sign.get((quantity, weight < 0), ()) if weight else ():
                if (sums := sums + 1) > _MOST_SUMS:
                    return found[len(given) :]
                total = summed([test.linear.times(size), other.linear.times(abs(weight.numerator))])
                weights = tuple([pair for pair in total.weights if pair[1]])
                new = SignTest(
                    in_lowest_terms(Linear(total.constant, weights)), test.strict or other.strict
                )
                if not weights and not new.holds(()):
                    return None
                # A longer sum than its parts says little, and there is no end to those.
                if (
                    0 < len(weights) <= len(test.linear.weights)
                    and _is_small(new)
                    and new not in seen
                ):
                    seen.add(new)
                    found.append(new)
    return found[len(given) :]


def _is_small(test: SignTest) -> bool:
    numbers = [test.linear.constant, *[weight for _, weight in test.linear.weights]]
    return max(map(bits_of, numbers)) <= _MOST_BITS
