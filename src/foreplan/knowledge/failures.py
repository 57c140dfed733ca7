"""The calls of one run that have failed or gone in circles, and the tries that they have left."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from foreplan.core.words import counted
from foreplan.domain.rules import Action
from foreplan.domain.state import State
from foreplan.domain.syntax import as_call
from foreplan.domain.terms import NEW_OBJECTS, Atom


class Failures:
    def __init__(self, tools: Mapping[str, Action], tries: int) -> None:
        self._tools, self._tries = tools, tries
        self._visits: Counter[tuple[State, Atom]] = Counter()
        self.states: dict[Atom, list[State]] = {}
        """For each call, the states in which it has failed since it last worked."""
        self.looping: list[Atom] = []
        """The calls that were made again and again from one state."""

    def note(self, call: Atom, before: State, worked: bool) -> None:
        if worked:
            self.states.pop(call, None)
        else:
            self.states.setdefault(call, []).append(before)

    def visit(self, call: Atom, state: State) -> None:
        """Count a call that worked. One that has to be made `tries` times is in a circle."""
        self._visits[state, call] += 1
        if self._visits[state, call] == self._tries:
            self.looping.append(call)

    def of_tools(self) -> Counter[str]:
        """How often each tool has failed."""
        return Counter(call[0] for call, states in self.states.items() for _ in states)

    def tries_of(self, tool: Action) -> int:
        return self._tries if tool.idempotent else min(self._tries, 2)

    def spent(self, tries: Callable[[Action], int]) -> frozenset[Atom]:
        """The calls that have failed so often, and those that go in circles."""
        tools, counts, found = self._tools, self.of_tools(), set(self.looping)
        for call, states in self.states.items():
            if len(states) >= tries(tools[call[0]]):
                found.add(call)
            # A failure may use its object up, so calls on new objects share the tool's tries.
            if counts[call[0]] >= self.tries_of(tools[call[0]]):
                found.update((*call[:at], NEW_OBJECTS[0], *call[at + 1 :]) for at in _places(call))
        return frozenset(found)

    def in_words(self) -> Iterator[str]:
        for call in self.looping:
            yield f"{as_call(call)} was made {self._tries} times from the same state"
        for call, states in self.states.items():
            yield f"{as_call(call)} failed {counted(len(states), 'time')}"


def _places(call: Atom) -> range:
    return range(1, len(call))
