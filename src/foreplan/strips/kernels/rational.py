"""Exact fractions in two machine words: a numerator, and a denominator that is positive.

With a denominator of 0 it is no number: `(0, 0)` is undefined, and `(1, 0)` has overflowed. Either
spreads through arithmetic. Only `reduced` gives lowest terms.
"""

from foreplan.strips.kernels.table import BITS

Rational = tuple[int, int]

_LIMIT = float(1 << BITS)


def _fits(left: int, right: int) -> bool:
    """Whether their product is in range. Two such products also sum within a word."""
    return abs(float(left) * float(right)) <= _LIMIT


def _gcd(left: int, right: int) -> int:
    while right != 0:
        left, right = right, left % right
    return left


def _no_number(left: Rational, right: Rational) -> Rational:
    overflowed = (left[1] == 0 and left[0] != 0) or (right[1] == 0 and right[0] != 0)
    return (1 if overflowed else 0), 0


def reduced(value: Rational) -> Rational:
    if value[1] <= 1:
        return value
    divisor = _gcd(abs(value[0]), value[1])
    return value[0] // divisor, value[1] // divisor


def plus(left: Rational, right: Rational) -> Rational:
    if left[1] == 0 or right[1] == 0:
        return _no_number(left, right)
    if left[1] == right[1]:
        total, denominator = left[0] + right[0], left[1]
    else:
        shared = 1 if left[1] == 1 or right[1] == 1 else _gcd(left[1], right[1])
        up, down = right[1] // shared, left[1] // shared
        if not (_fits(left[0], up) and _fits(right[0], down) and _fits(left[1], up)):
            return 1, 0
        total, denominator = left[0] * up + right[0] * down, left[1] * up
    return (total, denominator) if _fits(total, 1) else (1, 0)


def times(left: Rational, right: Rational) -> Rational:
    if left[1] == 0 or right[1] == 0:
        return _no_number(left, right)
    if not (_fits(left[0], right[0]) and _fits(left[1], right[1])):
        left, right = reduced(left), reduced(right)
        left, right = reduced((left[0], right[1])), reduced((right[0], left[1]))
        if not (_fits(left[0], right[0]) and _fits(left[1], right[1])):
            return 1, 0
    return left[0] * right[0], left[1] * right[1]


def inverse(value: Rational) -> Rational:
    if value[1] == 0:
        return value
    if value[0] == 0:
        return 0, 0
    return (value[1], value[0]) if value[0] > 0 else (-value[1], -value[0])


def minus(left: Rational, right: Rational) -> Rational:
    return plus(left, (-right[0], right[1]))


def has_overflowed(value: Rational) -> bool:
    return value[1] == 0 and value[0] != 0
