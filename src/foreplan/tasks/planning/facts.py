"""A problem with rules, put into words from its own names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from math import prod
from random import Random

from foreplan.core.model import Chat
from foreplan.domain.expressions import SIGNS, as_expression
from foreplan.domain.rules import (
    ANY,
    Action,
    Assignment,
    Comparison,
    Condition,
    Effect,
    Literal,
    Variables,
)
from foreplan.domain.terms import Atom
from foreplan.tasks.planning.wording import Wording, plain
from foreplan.worlds.rules import RulesWorld, facts_in

FALSE, TRUE, NOTHING = "Now false:", "Now true:", "nothing"
_OUTCOME_EXAMPLES = 4
# A reply has room for this many cases of a quantified effect.
_CASES = 32


class FactWording(Wording[int, int]):
    def __init__(self, world: RulesWorld) -> None:
        self.world, self.task = world, world.task
        domain = self.task.problem.domain
        self._equalities = {n for n, f in enumerate(self.task.facts) if f[:1] == ("=",) and f[1:]}
        names = {*domain.actions, *domain.predicates, *[fact[0] for fact in self.task.facts[1:]]}
        names.update(domain.functions if self.task.numbers else ())
        # Names that would read alike once spaced keep their spelling.
        self._alike = Counter(plain(_spaced(name)) for name in names - domain.actions.keys())
        self._alike |= Counter(plain(_spaced(name)) for name in domain.actions)
        self._name = cache(self._spoken)
        self.rules = "\n".join(["These steps exist:", *map(self._rule, domain.actions.values())])
        self.reply_tokens = 32 + max(map(self._reply_bytes, domain.actions.values()), default=0)

    def fact(self, atom: Atom) -> str:
        if atom[0] == "=" and len(atom) == 3:
            return f"{atom[1]} is {atom[2]}"
        return self.call(atom)

    def call(self, step: Atom) -> str:
        return " ".join([self._name(step[0]), *step[1:]])

    def _spoken(self, name: str) -> str:
        return _spaced(name) if self._alike[plain(_spaced(name))] == 1 else name

    def step(self, action: int) -> str:
        return self.call(self.task.step(action))

    def state(self, state: int) -> str:
        facts = [self.task.facts[n] for n in facts_in(state) if n not in self._equalities]
        return "; ".join(map(self.fact, self.ordered(facts))) or NOTHING

    def ordered(self, facts: list[Atom]) -> list[Atom]:
        """Facts that never change come first, where they extend the prompt's shared part."""
        fluents = self.task.problem.domain.fluents
        return sorted(facts, key=lambda fact: fact[0] in fluents)

    def situation(self, state: int) -> str:
        return f"Goal: {self._goal}.\nState: {self.state(state)}."

    @cached_property
    def _goal(self) -> str:
        goal: tuple[Condition, ...] = (*self.task.problem.goal, *self.task.problem.goal_formulas)
        return self._conditions(goal)

    def change(self, before: int, after: int) -> str:
        return f"{FALSE} {self.state(before & ~after)}. {TRUE} {self.state(after & ~before)}."

    def read_step(self, text: str, legal: Sequence[int]) -> int | None:
        """Knows the steps that are not legal too, so that a wrong plan is not taken for noise."""
        return self._operators.get(plain(re.sub("[(),]", " ", text)))

    @cached_property
    def _operators(self) -> dict[str, int]:
        """By their words, and by their own names."""
        return {
            plain(re.sub("[(),]", " ", text)): operator
            for operator in range(len(self.task))
            for text in (" ".join(self.task.step(operator)), self.step(operator))
        }

    def outcome_prompt(self, state: int, action: int) -> Chat:
        instruction = self.instruction("outcome.txt")
        return Chat(self._before(state, action), instruction, self.outcome_examples, FALSE)

    def read_outcome(self, state: int, reply: str) -> int | None:
        parts = re.split(TRUE, reply, flags=re.IGNORECASE)
        if len(parts) != 2:
            return None
        gone, made = map(self.read_facts, parts)
        return None if gone is None or made is None else state & ~gone | made

    @cached_property
    def outcome_examples(self) -> tuple[tuple[str, str], ...]:
        return self.worked_outcomes()

    def worked_outcomes(self) -> tuple[tuple[str, str], ...]:
        """One for each kind of step that a short random walk meets."""
        found: dict[str, tuple[str, str]] = {}
        for state, action in self._walk():
            if len(found) < _OUTCOME_EXAMPLES and (name := self.task.step(action)[0]) not in found:
                after = self.world.step(state, action)
                found[name] = self._before(state, action), self.change(state, after)
        return tuple(found.values())

    def _walk(self) -> Iterator[tuple[int, int]]:
        random, state = Random(0), self.world.start()
        for _ in range(40):
            if not (actions := self.world.actions(state)):
                return
            action = random.choice(actions)
            yield state, action
            state = self.world.step(state, action)

    def _before(self, state: int, action: int) -> str:
        return f"State: {self.state(state)}.\nStep: {self.step(action)}."

    def read_facts(self, text: str) -> int | None:
        found = 0
        for phrase in text.strip().removesuffix(".").split(";"):
            exact, loose = self._numbers
            number = exact.get(phrase.strip()) or loose.get(plain(phrase))
            if number:
                found |= 1 << number
            elif plain(phrase) != NOTHING:
                return None
        return found

    @cached_property
    def _numbers(self) -> tuple[dict[str, int], dict[str, int]]:
        exact = {self.fact(fact): number for number, fact in enumerate(self.task.facts) if number}
        return exact, {plain(text): number for text, number in exact.items()}

    def _conditions(self, conditions: Iterable[Condition]) -> str:
        return "; ".join(map(self.condition, conditions))

    def condition(self, condition: Condition, nested: bool = False) -> str:
        if isinstance(condition, Literal):
            return f"{'' if condition.holds else 'not '}{self.fact(condition.atom)}"
        if isinstance(condition, Comparison):
            left, right = (as_expression(side, self.call) for side in condition[1:])
            return f"{left} {condition.relation} {right}"
        parts = [self.condition(part, nested=True) for part in condition.parts]
        match condition.connective:
            case "not":
                text = f"not {parts[0]}"
            case "imply":
                text = f"if {parts[0]} then {parts[1]}"
            case "exists" | "forall":
                text = f"{_for(condition.variables, condition.is_choice)}, {parts[0]}"
            case word:
                text = f" {word} ".join(parts) or ("true" if word == "and" else "false")
        return f"({text})" if nested else text

    def _assignments(self, assignments: Iterable[Assignment]) -> str:
        return "; ".join(
            f"{self.call(fluent)} {SIGNS[operator]} {as_expression(amount, self.call)}"
            for operator, fluent, amount in assignments
        )

    def _effect(self, effect: Effect) -> str:
        variables, condition, changes, assignments = effect
        scope = [_for(variables, False)] if variables else []
        if condition:
            scope.append("if " + " and ".join(self.condition(part, True) for part in condition))
        parts = [
            f"makes {word}: {self._conditions(some)}" for word, some in _split(changes) if some
        ]
        if assignments:
            parts.append(f"changes: {self._assignments(assignments)}")
        text = f"{', '.join(scope)}, {', and '.join(parts)}." if scope else f"{', '.join(parts)}."
        return f" {text[0].upper()}{text[1:]}"

    def _reply_bytes(self, action: Action) -> int:
        def size(changes: Sequence[Literal], assignments: Sequence[Assignment]) -> int:
            # A value is named twice: as it was, and as it is.
            return len((self._conditions(changes) + 2 * self._assignments(assignments)).encode())

        total = size(action.effect, action.assignments)
        for variables, _, changes, assignments in action.conditional:
            cases = prod(len(self.task.problem.members(kind)) for _, kind in variables)
            total += min(cases, _CASES) * (2 + size(changes, assignments))
        return total

    def _rule(self, action: Action) -> str:
        parts: list[tuple[str, Sequence[Condition]]] = [
            ("Needs", (*action.precondition, *action.formulas)),
            *[(f"Makes {word}", some) for word, some in _split(action.effect)],
        ]
        head = self.call((action.name, *[name for name, _ in action.parameters]))
        sentences = [f" {label}: {self._conditions(some)}." for label, some in parts if some]
        if action.assignments:
            sentences.append(f" Changes: {self._assignments(action.assignments)}.")
        return "".join([f"- {head}.", *sentences, *map(self._effect, action.conditional)])


def _split(changes: Sequence[Literal]) -> list[tuple[str, list[Literal]]]:
    """The facts that become false, and those that become true."""
    return [
        (word, [Literal(atom) for atom, holds in changes if holds == way])
        for word, way in (("false", False), ("true", True))
    ]


def _for(variables: Variables, some: bool) -> str:
    typed = [name if kind == ANY else f"{' or '.join(kind)} {name}" for name, kind in variables]
    return f"for {'some' if some else 'every'} {' and '.join(typed)}"


def _spaced(name: str) -> str:
    return re.sub(r"[-_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower() or name
