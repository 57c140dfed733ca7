"""Which layer speaks for each tool, and when the model is asked."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from foreplan.core.deadline import Deadline
from foreplan.core.errors import InputError, did_you_mean, unknown
from foreplan.core.notices import notify
from foreplan.core.words import listed
from foreplan.core.world import LAYERS
from foreplan.learning.guesses import optimistic
from foreplan.learning.rule import Rule
from foreplan.lm.meter import Meter
from foreplan.strips.facts import Fact
from foreplan.strips.rules import Action, Atom, Literal, RuleProblem
from foreplan.tasks.tools import drafting
from foreplan.tasks.tools.candidates import Candidates
from foreplan.worlds.knowledge import MODEL_CONFIDENCE, Belief, Knowledge, Loosening
from foreplan.worlds.layered import LayeredWorld

_PROPOSALS = 3


class Layers:
    """The first layer whose confidence meets its threshold answers for a tool."""

    def __init__(
        self,
        problem: RuleProblem,
        options: Mapping[str, Any],
        model: Meter,
        past: Iterable[tuple[Iterable[Fact], Fact, Iterable[Fact] | None]] = (),
    ) -> None:
        """`past` has calls to learn from besides the logs, as `Knowledge.observe` takes them."""
        self.problem, self.options, self.model = problem, options, model
        named = options.get("layers", LAYERS)
        self.on = re.split("[+,]", named) if isinstance(named, str) else list(named)
        if wrong := [name for name in self.on if name not in LAYERS]:
            raise unknown("layer", wrong[0], LAYERS)
        self.thresholds = {
            "logs": options.get("logs_threshold", 0.0),
            "model": options.get("model_threshold", 0.0),
        }
        may_ask = "model" in self.on and self.thresholds["model"] <= MODEL_CONFIDENCE
        self.has_model = may_ask and not model.is_control
        self.per_state = options.get("per_state", False)
        if options.keys() & {"propose", "per_state", "drafts"} and not self.has_model:
            raise InputError("drafts, per_state and propose need a model, and its layer on.")
        if self.per_state and options.keys() & {"propose", "drafts"}:
            raise InputError("per_state makes no drafts, so drafts and propose do not go with it.")
        given = options.get("knowledge") or Knowledge(self.problem, options.get("logs", ()))
        if not isinstance(given, Knowledge) or ("knowledge" in options and "logs" in options):
            raise InputError("give either logs, or knowledge made by fp.Knowledge(problem, logs).")
        self.knowledge = given
        for call in past:
            self.knowledge.observe(*call)
        given.learner.notice(frozenset(self.problem.init))
        tools = self.problem.domain.actions
        self.strangers = [name for name in given.learner.vocabulary.parameters if name not in tools]
        """Names in the logs that are no tool of this problem."""
        if self.strangers:
            hint = did_you_mean(self.strangers[0], tools)
            notify(f"The logs have calls of {listed(self.strangers, 5)}: no tool here.{hint}")

    def gaps(self) -> Iterator[str]:
        """Why each tool that no layer answers for is so."""
        for tool in self.unknown():
            if any(self.knowledge.drafted(tool)) and "model" in self.on:
                yield f"{tool.name} has only a model's draft"
            elif "logs" in self.on and (rule := self.knowledge.rule(tool)):
                below = "is below the threshold in" if rule.reliability else "no longer works in"
                yield f"{tool.name} {below} the logs"
            elif "logs" in self.on and self.knowledge.learner.failures(tool.name):
                yield f"{tool.name} has only failed in the logs"
            else:
                yield f"no layer that is on tells of {tool.name}"

    def worlds(self, deadline: Deadline) -> Iterator[LayeredWorld]:
        """Ever bolder accounts of the world. The model is asked only if the last had no plan."""
        tried = []
        for beliefs in self.accounts():
            if beliefs not in tried:
                tried.append(beliefs)
                predictor = self._predict if self.per_state else None
                penalty = self.options.get("penalty", 1.0)
                yield LayeredWorld(self.problem, beliefs, penalty, deadline, predictor)

    def unknown(self) -> list[Action]:
        """The tools for which neither rules nor logs can answer."""
        return [
            tool for tool in self._tools if not self._declared(tool) and not self._learned(tool)
        ]

    def accounts(self) -> Iterator[list[Belief]]:
        """The beliefs of each of those worlds."""
        yield self._beliefs()
        drafts = self.options.get("drafts", 3) if self.has_model and not self.per_state else 0
        self._draft(self.unknown(), min(drafts, 1))
        yield self._beliefs() + self._stand_ins()
        yield self._beliefs(self._attainable()) + self._stand_ins()
        # A rule from few calls is strict, so a draft may speak for the states that it rules out.
        rules = [(tool, self.knowledge.rule(tool)) for tool in self._tools]
        rare = [tool for tool, rule in rules if rule and rule.rare and not self._declared(tool)]
        self._draft(rare, min(drafts, 1), about=self._wanted())
        yield self._beliefs(self._attainable()) + self._stand_ins()
        yield self._beliefs(_proven) + self._stand_ins()
        for attempts in range(2, drafts + 1):
            self._draft(self.unknown(), attempts, about=self._wanted())
            yield self._beliefs(self._attainable())
            yield self._beliefs(_proven)
        while self.options.get("propose") and len(self.knowledge.proposed) < _PROPOSALS:
            names = [tool.name for tool in self._tools]
            tool = drafting.propose_tool(self.model, self.problem, names)
            if tool is None:
                return
            self.knowledge.proposed[tool.name] = tool
            self._draft([tool], 1)
            yield self._beliefs(self._attainable())

    @property
    def _tools(self) -> list[Action]:
        proposed = self.knowledge.proposed if self.options.get("propose") else {}
        return list({**proposed, **self.problem.domain.actions}.values())

    def _declared(self, tool: Action) -> bool:
        return tool.has_rules and "rules" in self.on

    def _learned(self, tool: Action, loosening: Loosening | None = None) -> list[Belief]:
        found = self.knowledge.learned(tool, loosening) if "logs" in self.on else ()
        return [belief for belief in found if belief.confidence >= self.thresholds["logs"]]

    def _beliefs(self, loosening: Loosening | None = None) -> list[Belief]:
        beliefs = []
        for tool in self._tools:
            if self._declared(tool):
                beliefs.append(Belief(tool, "rules", 1.0))
                continue
            beliefs += self._learned(tool, loosening)
            drafted = self.knowledge.drafted(tool) if "model" in self.on else ()
            beliefs += [one for one in drafted if one.confidence >= self.thresholds["model"]]
        return beliefs

    def _supplied(self) -> set[str]:
        """The predicates that some tool is believed to add."""
        effects = (belief.action.changes for belief in self._beliefs())
        return {atom[0] for effect in effects for atom, holds in effect if holds}

    def _attainable(self) -> Loosening:
        """Keeps every precondition that a plan could meet."""
        known = self._supplied() | {"=", *[fact[0] for fact in self.problem.init]}
        return lambda rule: tuple(
            need for need in rule.action.precondition if not need.holds or need.atom[0] in known
        )

    def _draft(self, tools: list[Action], attempts: int, about: set[str] | None = None) -> None:
        """Bring each tool up to that many drafts; with `about`, those that may touch it."""
        known = self.knowledge.drafts
        wanted = [
            (tool, self.candidates.of(tool), known.get(tool.name, []))
            for tool in tools
            if len(known.get(tool.name, ())) < attempts
        ]
        wanted = [one for one in wanted if about is None or about & {fact[0] for fact in one[1]}]
        drafts = drafting.draft_rules(self.model, wanted)
        for (tool, _, earlier), draft in zip(wanted, drafts, strict=True):
            # Saying the same again is no new evidence.
            known[tool.name] = [*earlier, draft._replace(effect=()) if draft in earlier else draft]

    def _wanted(self) -> set[str]:
        """The predicates that the goal depends on, as far as is known."""
        actions = [belief.action for belief in self._beliefs()]
        wanted, count = {atom[0] for atom, _ in self.problem.wanted}, 0
        while count < (count := len(wanted)):
            for action in actions:
                if any(atom[0] in wanted for atom, _ in action.changes):
                    wanted.update(atom[0] for atom, _ in action.tested)
        return wanted

    @cached_property
    def candidates(self) -> Candidates:
        learner = self.knowledge.learner
        learned = [rule.action for rule in learner.rules.values() if rule.support]
        return Candidates(self.problem, learned, learner.vocabulary.predicates)

    def _stand_ins(self) -> list[Belief]:
        """With no drafts, distances hope that an unknown tool adds whatever no other does."""
        if not (self.per_state and self.has_model):
            return []
        supplied = self._supplied()
        hopes = []
        for tool in self.unknown():
            facts = self.candidates.of(tool)
            gaps = [fact for fact in facts if fact[0] not in supplied] or facts
            hope = drafting.restated(tool, (), tuple(map(Literal, gaps)))
            hopes.append(Belief(hope, "model", MODEL_CONFIDENCE))
        return hopes

    def _predict(self, state: frozenset[Atom], call: Atom) -> Sequence[Literal] | None:
        known, tool = self.knowledge.predictions, self.problem.domain.actions[call[0]]
        if (state, call) not in known:
            facts = self.candidates.of(tool)
            known[state, call] = drafting.predict_call(self.model, tool, facts, state, call)
        return known[state, call]


def _proven(rule: Rule) -> tuple[Literal, ...]:
    """Keeps only the preconditions that failures have shown to matter."""
    return optimistic(rule).precondition
