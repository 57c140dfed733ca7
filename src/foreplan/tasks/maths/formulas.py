"""The value of a formula in LaTeX.

The library's tree is worked out here in floating point: exact arithmetic on a model's text, such
as a tower of powers, might never end, and nothing can interrupt it in a thread.
"""

import math
import re
import threading
from fractions import Fraction
from typing import Any

from latex2sympy2_extended import latex2sympy

_LONGEST = 200
_ARITHMETIC = re.compile(r"([-+*/^(){}\[\].0-9 ]|\\([dt]?frac|sqrt|pi|times|cdot|div|left|right))+")
_parsing = threading.Lock()


def evaluate(formula: str) -> Fraction | None:
    """To twelve digits. None unless it is arithmetic on numbers, with a real value."""
    formula = formula.replace("\u00d7", "*").strip("$ ")
    if len(formula) > _LONGEST or not _ARITHMETIC.fullmatch(formula):
        return None
    try:
        with _parsing:
            tree = latex2sympy(formula)
        value = Fraction(f"{_value(tree):.12g}")
    except Exception:  # The parser raises plain `Exception` for bad syntax.
        return None
    simple = value.limit_denominator(1000)
    return simple if math.isclose(simple, value, rel_tol=1e-11) else value


def _value(tree: Any) -> float:
    if tree.is_Add:
        return math.fsum(map(_value, tree.args))
    if tree.is_Mul:
        return math.prod(map(_value, tree.args))
    if tree.is_Pow:
        return math.pow(*map(_value, tree.args))
    if tree.args:
        raise ValueError(tree.func)
    return float(tree)
