"""Ground comparisons, each as one test of a sum's sign."""

from collections.abc import Callable, Sequence
from math import gcd, lcm
from typing import NamedTuple

from foreplan.domain.rules import Comparison, Condition, Formula, Operation
from foreplan.domain.terms import Binding
from foreplan.strips.expand import Needs
from foreplan.strips.linear import Linear, Quantities, Values
from foreplan.strips.normal import Inequality, Junction, Node, normal


class SignTest(NamedTuple):
    """Holds if the sum is 0 or more; if `strict`, more."""

    linear: Linear
    strict: bool
    if_undefined: bool = False
    """Whether it holds where the sum has no value. That is so of no condition as written."""

    def holds(self, values: Values) -> bool:
        if (value := self.linear.value(values)) is None:
            return self.if_undefined
        return value > 0 if self.strict else value >= 0


class Comparisons:
    """Gives each test a literal from `new_fact`. Comparisons that say the same share one."""

    def __init__(self, quantities: Quantities, new_fact: Callable[[], int]) -> None:
        self._quantities, self._new_fact = quantities, new_fact
        self.tests: dict[int, SignTest] = {}
        self.literals: dict[SignTest, int] = {}
        self._sources: dict[int, tuple[Condition, Binding]] = {}
        self._known: dict[tuple[Inequality, tuple[str, ...]], Needs | None] = {}

    def needs(self, node: Inequality, binding: Binding) -> Needs | None:
        key = node, tuple([binding[name] for name in node.free])
        if key not in self._known:
            test = self.test_of(node.comparison, binding)
            if isinstance(test, bool):
                self._known[key] = () if test else None
            else:
                self._known[key] = (self.number(test, node.comparison, binding),)
        return self._known[key]

    def test_of(self, inequality: Comparison, binding: Binding) -> SignTest | bool:
        """True or false if it is so in every state."""
        relation, left, right = inequality
        sides = (left, right) if ">" in relation else (right, left)
        if (linear := self._quantities.linear(Operation("-", sides), binding)) is None:
            return False
        test = SignTest(in_lowest_terms(linear), "=" not in relation)
        return test if linear.weights else test.holds(())

    def may_hold(self, comparison: Comparison, wanted: bool, reached: Sequence[int]) -> bool:
        """Whether a ground comparison may come to be as `wanted`, for all that is known."""
        return self._is_reached(normal(comparison, wanted), reached)

    def _is_reached(self, node: Node, reached: Sequence[int]) -> bool:
        if isinstance(node, Junction):
            return (any if node.some else all)(
                self._is_reached(part, reached) for part in node.parts
            )
        assert isinstance(node, Inequality)
        if isinstance(test := self.test_of(node.comparison, {}), bool):
            return test
        return test not in self.literals or bool(reached[self.literals[test]])

    def opposite(self, literal: int) -> int:
        """The test that holds exactly where this one does not."""
        linear, strict, if_undefined = self.tests[literal]
        if_undefined = not if_undefined and not self._quantities.is_total(linear)
        test = SignTest(linear.times(-1), not strict, if_undefined)
        return self.number(test, Formula("not", (self.named(literal),)), {})

    def number(self, test: SignTest, source: Condition, binding: Binding) -> int:
        if test not in self.literals:
            self.literals[test] = literal = self._new_fact()
            self.tests[literal], self._sources[literal] = test, (source, binding)
        return self.literals[test]

    def named(self, literal: int) -> Condition:
        """As it was first written."""
        source, binding = self._sources[literal]
        return source.under(binding)


def in_lowest_terms(linear: Linear) -> Linear:
    """The multiple with the smallest whole numbers, which has the same sign everywhere."""
    numbers = [linear.constant, *[weight for _, weight in linear.weights]]
    scale = lcm(*[number.denominator for number in numbers])
    whole = [int(number * scale) for number in numbers]
    divisor = gcd(*whole) or 1
    pairs = zip(linear.weights, whole[1:], strict=True)
    return Linear(whole[0] // divisor, tuple([(q, weight // divisor) for (q, _), weight in pairs]))
