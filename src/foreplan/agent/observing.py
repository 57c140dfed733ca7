"""Looking at the world, with patience."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from foreplan.agent.calling import Caller, TimedOut, in_words
from foreplan.agent.outcome import Stop
from foreplan.agent.settings import Settings
from foreplan.agent.states import Predicates, facts_of
from foreplan.core.deadline import Deadline
from foreplan.strips.facts import State

_MOMENT = 1.0


class Observer:
    def __init__(
        self,
        observe: Callable[[], Any],
        predicates: Predicates,
        settings: Settings,
        caller: Caller,
        deadline: Deadline,
    ) -> None:
        self._observe, self._predicates, self._settings = observe, predicates, settings
        self._caller, self._deadline = caller, deadline
        self.at = 0.0
        """When the last observation began."""

    @property
    def is_stale(self) -> bool:
        return time.time() - self.at > _MOMENT

    def __call__(self) -> State:
        """A run's first, if it is no state, is bad input. A later one is a failure to observe."""
        settings, first = self._settings, not self.at
        for attempt in range(settings.tries):
            self._caller.sleep(settings.backoff * attempt)
            began = time.time()
            try:
                # Even at the time limit, what the last call did is worth a moment.
                seconds = min(settings.timeout, max(self._deadline.remaining(), _MOMENT))
                seen = self._caller(self._look, seconds)
                state = seen if first else facts_of(seen)
            except (Exception, TimedOut) as error:
                self._deadline.check()
                late = isinstance(error, TimedOut)
                problem = "timed out" if late else f"raised {in_words(error)}"
                continue
            if first:
                self._predicates.check(state := facts_of(seen))
            self.at = began
            return self._predicates.regular(state)
        raise Stop("error", f"nothing can be confirmed: observe {problem}")

    def _look(self) -> object:
        """A generator or a cursor does its work only when it is read."""
        seen = self._observe()
        return list(seen) if isinstance(seen, Iterator) else seen
