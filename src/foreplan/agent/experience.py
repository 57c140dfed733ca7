"""All that an agent knows of its tools: their rules, what calls have shown, and drafts."""

import json
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import msgspec

from foreplan.agent.facts import as_changes, as_condition, read_literal
from foreplan.agent.memory import Entry, Memory
from foreplan.agent.states import Predicates
from foreplan.agent.tools import Tool
from foreplan.core.errors import InputError, StorageError
from foreplan.core.words import listed
from foreplan.strips.rules import ANY, Action, Domain, Literal, RuleProblem
from foreplan.worlds.corrections import Correction, Need, Record
from foreplan.worlds.knowledge import Knowledge


class _Drafts(msgspec.Struct):
    predicates: list[str]
    """Those that the model could choose among."""
    rules: list[tuple[tuple[Literal, ...], tuple[Literal, ...]]]


class Experience:
    def __init__(self, tools: Sequence[Tool], facts: Iterable[str], memory: Memory) -> None:
        self.tools: dict[str, Tool] = {}
        self.predicates = Predicates()
        for tool in tools:
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise InputError(f'two tools are named "{tool.name}".')
            atoms = [atom for atom, _ in tool.action.precondition + tool.action.effect]
            self.predicates.declare(atoms, f'the tool "{tool.name}"')
        self.patterns = [read_literal(fact).atom for fact in facts]
        """Facts that no rule or observation need name, for a model to choose among."""
        self.predicates.declare(self.patterns, "facts")
        self.kinds = list({k.type: k for t in tools for k in t.parameters.values()}.values())
        self.domain = Domain(
            "tools",
            {name: tool.action for name, tool in self.tools.items()},
            types={one: frozenset([one, *ANY]) for (one,) in [ANY, *[k.type for k in self.kinds]]},
            mentioned={name: (ANY,) * len(terms) for name, *terms in self.patterns},
        )
        self.undeclared = [tool for tool in self.tools.values() if not tool.action.has_rules]
        self._records = {t.name: Record(t.action) for t in tools if t.action.has_rules}
        unknown = Domain("tools", {tool.name: tool.action for tool in self.undeclared})
        self.knowledge = Knowledge(RuleProblem("tools", unknown, (), ()))
        self.corrections: dict[str, Correction] = {}
        """For the declared rules that some call has departed from."""
        self._rule_needs = _needs(n for tool in tools for n in tool.action.precondition)
        self._needs = self._rule_needs
        self._memory = memory
        self._stored: dict[str, int] = {}

    def prepare(self, goal: Sequence[Literal]) -> None:
        """Catch up with the memory, which other processes may have added to."""
        self.predicates.declare([atom for atom, _ in goal], "the goal")
        self._needs = self._rule_needs | _needs(goal)
        for entry in self._memory.news(list(self.tools)):
            self._observe(entry)
        disputed = {name: one for name, one in self._records.items() if one.disputed}
        self.corrections = {name: one.correction(self._needs) for name, one in disputed.items()}
        stored = self._memory.drafts() if self.undeclared else {}
        self.knowledge.drafts = {
            tool.name: self._read(tool.action, stored[key], goal)
            for tool in self.undeclared
            if (key := _draft_key(tool.action)) in stored
        }
        self._stored = {name: len(some) for name, some in self.knowledge.drafts.items()}

    def keep_drafts(self) -> None:
        new = {}
        for name, drafts in self.knowledge.drafts.items():
            if len(drafts) > self._stored.get(name, 0):
                rules = [(one.precondition, one.effect) for one in drafts]
                text = json.dumps({"predicates": sorted(self.predicates.widths), "rules": rules})
                new[_draft_key(self.tools[name].action)], self._stored[name] = text, len(drafts)
        if new:
            self._memory.keep_drafts(new)

    def learn(self, entry: Entry) -> str:
        """Take in an outcome, and say what is new in it, if anything."""
        name = entry.call[0]
        earlier = self._account(name)
        if self._observe(entry) and (record := self._records.get(name)) and record.disputed:
            self.corrections[name] = record.correction(self._needs)
        return account if (account := self._account(name)) != earlier else ""

    def has_only_failed(self, name: str) -> bool:
        if name in self._records:
            return name in self.corrections and not self.corrections[name].reliability
        rule = self.knowledge.rule(self.tools[name].action)
        return not rule and bool(self.knowledge.learner.failures(name))

    def wrong_rules(self) -> dict[str, str]:
        found = {name: correction.complaints() for name, correction in self.corrections.items()}
        return {name: f"{name} {listed(some)}" for name, some in found.items() if some}

    def _account(self, name: str) -> str:
        if complaints := self.corrections.get(name, Correction()).complaints():
            return f"against its declared rule, {name} {listed(complaints)}"
        if name in self._records or name not in self.tools:
            return ""
        if not (rule := self.knowledge.rule(self.tools[name].action)):
            return ""
        needs = listed(list(map(as_condition, rule.action.precondition)), 6) or "nothing"
        does = " ".join(as_changes(rule.action.effect)) or "nothing"
        return f"{name} needs at most {needs}, and does {does}"

    def _observe(self, entry: Entry) -> bool:
        """False if the call was of another version of the tool."""
        tool, (_, *arguments) = self.tools.get(entry.call[0]), entry.call
        shape = (entry.parameters, len(arguments))
        if not tool or shape != (tuple(tool.parameters), len(tool.action.parameters)):
            return False
        before, after = map(self.predicates.regular, (entry.before, entry.after))
        if record := self._records.get(tool.name):
            record.observe(before, tuple(arguments), after)
        else:
            self.knowledge.observe(before, entry.call, after, bool(entry.worked))
        return True

    def _read(self, tool: Action, text: str, goal: Sequence[Literal]) -> list[Action]:
        """The stored drafts, unless they were made without knowing of this goal's facts."""
        try:
            stored = msgspec.convert(json.loads(text), _Drafts)
        except ValueError as error:
            raise StorageError(f"{self._memory.path}: a draft is damaged: {error}.") from None
        atoms = [atom for needs, effect in stored.rules for atom, _ in needs + effect]
        widths = self.predicates.widths
        if any(atom[0] not in stored.predicates for atom, _ in goal) or any(
            widths.setdefault(name, len(terms)) != len(terms) for name, *terms in atoms
        ):
            return []
        return [tool._replace(precondition=needs, effect=effect) for needs, effect in stored.rules]


def _needs(literals: Iterable[Literal]) -> frozenset[Need]:
    return frozenset((atom[0], holds) for atom, holds in literals)


def _draft_key(tool: Action) -> str:
    """Part of the stored format. A draft is good for as long as the tool reads the same."""
    words = json.dumps([[name for name, _ in tool.parameters], tool.description])
    return f"{tool.name} {blake2b(words.encode(), digest_size=8).hexdigest()}"
