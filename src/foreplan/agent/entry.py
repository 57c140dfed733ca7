"""One call as the journal holds it. The field names are part of the stored format."""

import json
from typing import Any

import msgspec

from foreplan.agent.footprint import Footprint
from foreplan.agent.outcome import StepStatus
from foreplan.domain.rules import Literal
from foreplan.domain.state import State
from foreplan.domain.terms import (
    MASK,
    NEW_OBJECTS,
    UNSPECIFIED,
    Atom,
    Binding,
    Facts,
    Placeholder,
    Secret,
    Variable,
    bound,
    is_new,
)
from foreplan.domain.transition import ToolCall, Transition

_PLACEHOLDERS = {str(term): term for term in (*NEW_OBJECTS, UNSPECIFIED)}
_COLUMNS = ("before", "id", "run", "is_running", "is_open")


class Entry(msgspec.Struct):
    """Neither results nor the text of errors are kept: they may hold secrets."""

    tool: str
    arguments: dict[str, str]
    derived: Atom
    """The values of the rule's further variables."""
    idempotent: bool
    source: str
    confidence: float
    risk: str
    predicted: list[Literal]
    served: list[Literal]
    """The predicted changes that its plan needed."""
    footprint: Footprint
    deadline: float | None = None
    """Until then, some observer may not see its effect yet. None if there is none to wait for."""
    repeatable: bool = False
    """Whether its tool is idempotent or reversible."""
    options: dict[str, str] = {}
    """The arguments that the run gave in place of defaults."""
    borrowed: list[Atom] = []
    """The facts that it takes away, and that its plan was to put back."""
    status: StepStatus | None = None
    """None from the intent until the outcome is known."""
    raised: bool = False
    observed: list[Literal] = []
    made: list[str] = []
    """The objects that it brought into being."""
    worked: bool | None = None
    """None if there is nothing to learn from it."""
    placeholders: list[str] = []
    """As stored: the texts in it that are no object's name."""
    before: Facts = frozenset()
    id: int = 0
    run: int = 0
    is_running: bool = True
    is_open: bool = False
    """Whether it has ended, and may yet take effect."""

    @property
    def call(self) -> Atom:
        return (self.tool, *self.arguments.values())

    @property
    def transition(self) -> Transition:
        before = State(self.before.union([fact for fact, holds in self.observed if not holds]))
        call = ToolCall(self.id, self.tool, self.arguments)
        return Transition(
            before, call, before.apply(self.observed), bool(self.worked), self.derived
        )

    def is_visible(self, changes: list[Literal], state: State) -> bool:
        """Whether there are such changes of its own, and all can be seen."""
        return bool(changes) and self._match(changes, state) is not None

    def objects_made(self, changes: list[Literal], state: State) -> Binding:
        """The new objects with which these changes of its own can be seen."""
        return self._match(changes, state) or {}

    def _match(self, changes: list[Literal], state: State) -> Binding | None:
        # A secret that was read back from the journal stands for any new value.
        about_new = [
            change
            for change in changes
            if any(map(_is_unnamed, change.atom))
            and change.holds
            and change.atom not in self.before
        ]
        for change in changes:
            # A partial observation cannot show that a fact is gone, only that it is still there.
            seen = state.holds(change)
            if change not in about_new and (seen is False or (change.holds and not seen)):
                return None
        return State(state.facts - self.before).match(about_new, _is_unnamed) if about_new else {}

    def rename(self, objects: Binding) -> None:
        if objects:
            self.arguments = {k: objects.get(name, name) for k, name in self.arguments.items()}
            self.derived = tuple([objects.get(name, name) for name in self.derived])
            self.predicted = [change.under(objects) for change in self.predicted]
            self.served = [change.under(objects) for change in self.served]

    def encoded(self) -> str:
        terms = (*self.arguments.values(), *self.derived, *[t for f in self.borrowed for t in f])
        self.placeholders = [term for term in terms if isinstance(term, Placeholder | Secret)]
        fields = msgspec.structs.asdict(self)
        return json.dumps({key: fields[key] for key in fields if key not in _COLUMNS})


def _is_unnamed(term: str) -> bool:
    return is_new(term) or (type(term) is str and term == MASK)


def decoded(fields: dict[str, Any]) -> Entry:
    """Raises `ValueError` if the fields are not an entry's."""
    entry = msgspec.convert(fields, Entry)
    entry.rename({text: _PLACEHOLDERS.get(text, text) for text in entry.placeholders})
    if MASK in entry.placeholders:
        # A secret is not stored, so whatever value takes its place has to do.
        entry.borrowed = [bound(fact, {MASK: Variable("?secret")}) for fact in entry.borrowed]
    return entry
