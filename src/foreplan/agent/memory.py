"""What an agent remembers: the journal, and the knowledge that it feeds."""

import json
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import msgspec

from foreplan.agent.entry import Entry
from foreplan.agent.journal import Journal
from foreplan.agent.tools.toolbox import Toolbox
from foreplan.core.errors import StorageError
from foreplan.domain.rules import Action, Domain, Literal, RuleProblem
from foreplan.knowledge.store import Knowledge


class _Drafts(msgspec.Struct):
    predicates: list[str]
    """Those that the model could choose among."""
    rules: list[tuple[tuple[Literal, ...], tuple[Literal, ...]]]


class Memory:
    def __init__(self, toolbox: Toolbox, journal: Journal) -> None:
        self.journal, self._toolbox = journal, toolbox
        undeclared = Domain("tools", {tool.name: tool for tool in toolbox.undeclared})
        self.knowledge = Knowledge(RuleProblem("tools", undeclared, (), ()))
        self._last_lesson = self._own_lessons = 0
        self._own_calls: set[int] = set()
        self._followed = {tool.name for tool in toolbox.undeclared}
        """The tools whose calls the knowledge is told of. The others have kept to their rules."""
        self._stored_drafts: dict[str, int] = {}

    def catch_up(self, goal: Sequence[Literal]) -> None:
        """Learn what other processes have added, and take up the drafts that suit the goal."""
        last = self.journal.latest().lesson
        if last - self._last_lesson > self._own_lessons:
            versions = self._versions(self._toolbox.tools)
            self.journal.adopt(versions)
            for entry in self.journal.lessons(
                self._versions(self._followed), self._last_lesson, last
            ):
                if entry.id not in self._own_calls:
                    self._teach(entry)
            self.follow(self.journal.deviating(versions))
        self._last_lesson, self._own_lessons, self._own_calls = last, 0, set()
        if self._toolbox.undeclared:
            self._load_drafts(goal)

    def follow(self, tools: Iterable[str]) -> None:
        """Tell the knowledge of these tools' recent calls, and from now on of every call."""
        if new := self._toolbox.tools.keys() & set(tools) - self._followed:
            self._followed |= new
            for entry in self.journal.lessons(self._versions(new), 0, self.journal.latest().lesson):
                self._teach(entry)

    def learn(self, entry: Entry) -> str:
        """Take in an outcome that this run has journalled, and say what is new in it."""
        self._own_lessons += 1
        self._own_calls.add(entry.id)
        if not (tool := self._toolbox.actions.get(entry.tool)):
            return ""
        earlier = self.knowledge.lesson(tool)
        if tool.name in self._followed:
            self._teach(entry)
        elif entry.status != "done":
            self.follow([tool.name])
        if (lesson := self.knowledge.lesson(tool)) in ("", earlier):
            return ""
        return f"against its declared rule, {lesson}" if tool.has_rules else lesson

    def wrong_rules(self) -> dict[str, str]:
        tools = [tool for tool in self._toolbox.actions.values() if tool.has_rules]
        return {tool.name: lesson for tool in tools if (lesson := self.knowledge.lesson(tool))}

    def keep_drafts(self) -> None:
        new = {}
        for name, drafts in self.knowledge.drafts.items():
            if len(drafts) > self._stored_drafts.get(name, 0):
                predicates = sorted(self._toolbox.vocabulary.arities)
                rules = [(draft.precondition, draft.effect) for draft in drafts]
                key = _draft_key(self._toolbox.actions[name])
                new[key] = json.dumps({"predicates": predicates, "rules": rules})
                self._stored_drafts[name] = len(drafts)
        if new:
            self.journal.keep_drafts(new)

    def _versions(self, tools: Iterable[str]) -> dict[str, int]:
        return {name: self._toolbox.tools[name].version for name in tools}

    def _teach(self, entry: Entry) -> None:
        tool, transition = self._toolbox.tools[entry.tool], entry.transition
        action = tool.action
        # A migrated or resumed call may be of a tool with other parameters.
        if list(entry.arguments) == list(tool.parameters) and len(entry.derived) == action.derived:
            self.knowledge.add(action, transition, entry.run, entry.raised)

    def _load_drafts(self, goal: Sequence[Literal]) -> None:
        stored = self.journal.drafts()
        self.knowledge.drafts = {
            tool.name: self._read(tool, stored[key], goal)
            for tool in self._toolbox.undeclared
            if (key := _draft_key(tool)) in stored
        }
        self._stored_drafts = {name: len(some) for name, some in self.knowledge.drafts.items()}
        rules = [rule.action for rule in self.knowledge.learner.rules.values()]
        self._toolbox.vocabulary.known.update(atom[0] for rule in rules for atom, _ in rule.effect)

    def _read(self, tool: Action, text: str, goal: Sequence[Literal]) -> list[Action]:
        """The stored drafts, unless they were made without knowing of this goal's facts."""
        try:
            stored = msgspec.convert(json.loads(text), _Drafts)
        except ValueError as error:
            raise StorageError(f"{self.journal.path}: a draft is damaged: {error}.") from None
        atoms = [atom for needs, effect in stored.rules for atom, _ in needs + effect]
        arities = self._toolbox.vocabulary.arities
        if any(atom[0] not in stored.predicates for atom, _ in goal) or any(
            arities.setdefault(name, len(terms)) != len(terms) for name, *terms in atoms
        ):
            return []
        variables = {name: name for name, _ in tool.parameters}
        return [
            tool.restated(*[tuple(literal.under(variables) for literal in part) for part in rule])
            for rule in stored.rules
        ]


def _draft_key(tool: Action) -> str:
    """Part of the stored format. A draft is good for as long as the tool reads the same."""
    words = json.dumps([[name for name, _ in tool.parameters], tool.description])
    return f"{tool.name} {blake2b(words.encode(), digest_size=8).hexdigest()}"
