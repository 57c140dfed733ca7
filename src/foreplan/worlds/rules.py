"""Declared rules as a world model. A state is an integer with a bit for each fact."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache

from foreplan.core.world import NoState, Prediction, Simulator
from foreplan.domain.rules import Number
from foreplan.domain.terms import Atom
from foreplan.strips.ground import GroundTask


def facts_in(state: int) -> Iterator[int]:
    """The numbers of the facts that hold, in order."""
    return (fact for fact, digit in enumerate(f"{state:b}"[::-1]) if digit == "1")


def literals_in(state: int) -> list[int]:
    """The state as the compiled search takes it."""
    return [2 * fact for fact in facts_in(state)]


def masks(literals: Iterable[int]) -> tuple[int, int]:
    """The facts that the literals affirm, and those that they deny."""
    both = [0, 0]
    for literal in literals:
        both[literal & 1] |= 1 << (literal >> 1)
    return both[0], both[1]


class RulesWorld(Simulator[int, int]):
    """An action is the number of an operator."""

    def __init__(self, task: GroundTask) -> None:
        self.task = task
        self._start, _ = masks(task.init)
        self._inner = 2 * len(task.facts)
        self._facts = (1 << len(task.facts)) - 1
        self._goal = self._test(task.goal)
        self._pre = cache(lambda operator: self._test(task.pre.of(operator)))
        self._effect = cache(lambda operator: self._test(task.effect.of(operator))[:2])
        # Each operator waits under one fact that it needs, or under none.
        self._watchers: dict[int | None, list[int]] = {}
        for operator in range(len(task)):
            needs = task.pre.of(operator)
            fact = next((one >> 1 for one in needs if not one & 1 and one < self._inner), None)
            self._watchers.setdefault(fact, []).append(operator)

    def start(self) -> int:
        return self._start

    def actions(self, state: int) -> list[int]:
        watched = (self._watchers.get(fact, ()) for fact in (None, *facts_in(self.bits(state))))
        return sorted(op for some in watched for op in some if self._meets(state, *self._pre(op)))

    def predict(self, state: int, action: int) -> Prediction | NoState:
        if not self._meets(state, *self._pre(action)):
            return NoState.ILLEGAL
        return Prediction(self.step(state, action))

    def step(self, state: int, action: int) -> int:
        add, delete = self._effect(action)
        if action in self.task.conditional:
            holds = self._judge(state)
            effects = self.task.conditional[action].items()
            more, less = masks(c for when, some in effects if all(map(holds, when)) for c in some)
            add, delete = add | more, delete | less
        return state & ~delete | add

    def is_goal(self, state: int) -> bool:
        return self._meets(state, *self._goal)

    def key(self, state: int) -> bytes:
        # Python hashes a long integer modulo 2^61 - 1, where bit sets collide.
        return state.to_bytes((len(self.task.facts) + 7) // 8)

    def cost(self, state: int, action: int) -> float:
        return float(self.task.costs[action])

    def bits(self, state: int) -> int:
        """The part of a state that is its facts."""
        return state & self._facts

    def values(self, state: int) -> Mapping[int, Number | None]:
        """The state's quantities, as the compiled search takes them. Here there are none."""
        return {}

    def numbers(self, state: int) -> Mapping[Atom, Number]:
        """The value of each numeric fluent that the state holds."""
        return {}

    def atoms(self, state: int) -> list[Atom]:
        """The facts that hold, without each object's equality to itself."""
        return [
            atom for fact in facts_in(self.bits(state)) if (atom := self.task.facts[fact])[0] != "="
        ]

    def caveats(self, action: int) -> dict[str, list[str]]:
        """What a user should know of a step's rule. Of a declared one, nothing."""
        return {}

    def progress(self, state: int) -> float:
        """The share of the goal that holds."""
        met = list(map(self._judge(state), self.task.goal))
        return sum(met) / len(met) if met else 1.0

    def _test(self, literals: Sequence[int]) -> tuple[int, int, list[int]]:
        """The facts that must hold, those that must not, and the choices that must be met."""
        present, absent = masks(one for one in literals if one < self._inner)
        return present, absent, [one for one in literals if one >= self._inner]

    def _meets(self, state: int, present: int, absent: int, choices: list[int]) -> bool:
        if state & present != present or state & absent:
            return False
        return not choices or all(map(self._judge(state), choices))

    def _judge(self, state: int) -> Callable[[int], bool]:
        """Says whether a literal holds in the state."""
        known: dict[int, bool] = {}
        compare = self._comparisons(state)

        def holds(literal: int) -> bool:
            if literal < self._inner:
                return bool((state >> (literal >> 1) ^ literal) & 1)
            if (verdict := compare(literal)) is not None:
                return verdict
            if literal not in known:
                known[literal] = any(all(map(holds, way)) for way in self.task.ways[literal])
            return known[literal]

        return holds

    def _comparisons(self, state: int) -> Callable[[int], bool | None]:
        """Says whether an inner fact holds in the state, or None if it is no comparison."""
        return lambda literal: None
