"""Looking at the world, with patience."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from foreplan.agent.calling import Caller, TimedOut
from foreplan.agent.outcome import Stop
from foreplan.agent.settings import Settings
from foreplan.agent.states import StateReader
from foreplan.agent.vocabulary import Vocabulary
from foreplan.core.errors import InputError
from foreplan.domain.secrets import hidden
from foreplan.domain.state import State
from foreplan.domain.terms import Secret

_FRESH_SECONDS = 1.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 2.0
_ERROR_LENGTH = 300


class ObservationFailed(Exception):
    """A reply came, but it is no state."""


class Observer:
    """Holds one run's latest observation."""

    def __init__(
        self,
        observe: Callable[[], Any],
        vocabulary: Vocabulary,
        settings: Settings,
        caller: Caller,
        secrets: Iterable[Secret] = (),
    ) -> None:
        self._observe, self._vocabulary = observe, vocabulary
        self._settings, self._caller = settings, caller
        self.secrets = set(secrets)
        """All that were given or observed. Error texts are shown without them."""
        self.state = State()
        self.at = -math.inf
        """When the latest observation began."""

    @property
    def now(self) -> float:
        return self._caller.time()

    @property
    def is_stale(self) -> bool:
        return self.now - self.at > _FRESH_SECONDS

    def look(self) -> State:
        """A run's first, if it is no state, is bad input. A later one is a failure to observe."""
        settings, is_first = self._settings, self.at == -math.inf
        look = self._observe if inspect.iscoroutinefunction(self._observe) else self._look
        for attempt in range(settings.tries):
            self._caller.sleep(settings.backoff * attempt)
            began, seen = self._caller.time(), list[object]()
            try:
                seen.append(self._caller(look, settings.timeout))
                self.state, self.at = self._read(seen[0], is_first), began
                return self.state
            except TimedOut:
                problem = "observe timed out"
            except ObservationFailed as error:
                problem = hidden(str(error), self.secrets)
            except Exception as error:
                if is_first and seen and isinstance(error, InputError):
                    raise
                problem = f"observe raised {self.in_words(error)}"
        raise Stop("error", f"nothing can be confirmed: {problem}")

    def look_later(self, looks: int, until: float) -> State:
        """After a pause that grows with the `looks` so far, and ends just past `until`."""
        pause = min(_FIRST_PAUSE * 1.5 ** min(looks, 20), _LONGEST_PAUSE)
        self._caller.sleep(max(min(pause, until - self._caller.time()), 0) + 1e-3)
        return self.look()

    def in_words(self, error: BaseException) -> str:
        """An error as one short line, with no secret in it."""
        text = " ".join(hidden(str(error), self.secrets).split())[:_ERROR_LENGTH]
        return f"{type(error).__name__}: {text}" if text else type(error).__name__

    def _look(self) -> object:
        """A generator or a cursor does its work only when it is read."""
        seen = self._observe()
        return list(seen) if isinstance(seen, Iterator) else seen

    def _read(self, seen: object, is_first: bool) -> State:
        if isinstance(seen, State):
            return seen
        reader = StateReader(self._vocabulary)
        reader.read(seen)
        state = reader.state(is_first=is_first)
        self.secrets |= reader.secrets
        return state
