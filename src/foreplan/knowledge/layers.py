"""Which layer speaks for each tool of one problem, and the asking of the model."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from foreplan.core.errors import InputError, did_you_mean, unknown
from foreplan.core.notices import notify
from foreplan.core.words import listed
from foreplan.core.world import LAYERS
from foreplan.domain.rules import Action, Literal, RuleProblem
from foreplan.domain.syntax import Fact
from foreplan.domain.terms import Atom, Facts
from foreplan.knowledge import drafting
from foreplan.knowledge.candidates import Candidates
from foreplan.knowledge.hypothesis import LOGS, MODEL, RULES, Hypothesis
from foreplan.knowledge.store import MODEL_CONFIDENCE, Knowledge, Loosening
from foreplan.lm.meter import Meter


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
        self.problem, self.model = problem, model
        named = options.get("layers", LAYERS)
        self.on = re.split("[+,]", named) if isinstance(named, str) else list(named)
        if wrong := [name for name in self.on if name not in LAYERS]:
            raise unknown("layer", wrong[0], LAYERS)
        self._thresholds = {
            LOGS: options.get("logs_threshold", 0.0),
            MODEL: options.get("model_threshold", 0.0),
        }
        may_ask = MODEL in self.on and self._thresholds[MODEL] <= MODEL_CONFIDENCE
        has_model = may_ask and not model.is_control
        self.per_state, self.may_propose = options.get("per_state"), options.get("propose")
        if options.keys() & {"propose", "per_state", "drafts"} and not has_model:
            raise InputError("drafts, per_state and propose need a model, and its layer on.")
        if self.per_state and options.keys() & {"propose", "drafts"}:
            raise InputError("per_state makes no drafts, so drafts and propose do not go with it.")
        self.most_drafts: int = options.get("drafts", 3) if has_model and not self.per_state else 0
        given = options.get("knowledge") or Knowledge(self.problem, options.get("logs", ()))
        if not isinstance(given, Knowledge) or ("knowledge" in options and "logs" in options):
            raise InputError("give either logs, or knowledge made by fp.Knowledge(problem, logs).")
        self.knowledge = given
        self._in_hand: list[Hypothesis] = []
        for call in past:
            self.knowledge.observe(*call)
        given.learner.notice(frozenset(self.problem.init))
        tools = self.problem.domain.actions
        self.strangers = [name for name in given.learner.vocabulary.parameters if name not in tools]
        """Names in the logs that are no tool of this problem."""
        if self.strangers:
            hint = did_you_mean(self.strangers[0], tools)
            notify(f"The logs have calls of {listed(self.strangers, 5)}: no tool here.{hint}")

    @property
    def tools(self) -> list[Action]:
        proposed = self.knowledge.proposed if self.may_propose else {}
        return list({**proposed, **self.problem.domain.actions}.values())

    @property
    def undeclared(self) -> list[Action]:
        """The tools for which the layer of rules does not answer."""
        return [tool for tool in self.tools if not self._is_declared(tool)]

    def unknown(self) -> list[Action]:
        """The tools for which neither rules nor logs can answer."""
        return [tool for tool in self.undeclared if not self._learned(tool)]

    def hypotheses(self, loosening: Loosening | None = None) -> list[Hypothesis]:
        """All that the layers say, with the drafts that are in hand."""
        if self._in_hand and not loosening:
            return self._in_hand
        found = []
        for tool in self.tools:
            if self._is_declared(tool):
                found.append(Hypothesis(tool, RULES))
                continue
            found += self._learned(tool, loosening)
            drafts = self.knowledge.drafted(tool) if MODEL in self.on else ()
            found += [draft for draft in drafts if draft.confidence >= self._thresholds[MODEL]]
        if not loosening:
            self._in_hand = found
        return found

    def gaps(self) -> Iterator[str]:
        """Why each tool that no layer answers for is so."""
        for tool in self.unknown():
            if any(self.knowledge.drafted(tool)) and MODEL in self.on:
                yield f"{tool.name} has only a model's draft"
            elif LOGS in self.on and (rule := self.knowledge.rule(tool)):
                below = "is below the threshold in" if rule.reliability else "no longer works in"
                yield f"{tool.name} {below} the logs"
            elif LOGS in self.on and self.knowledge.learner.failures(tool.name):
                yield f"{tool.name} has only failed in the logs"
            else:
                yield f"no rule, log or draft says what {tool.name} does"

    def supplied(self) -> set[str]:
        """The predicates that some tool is believed to add."""
        effects = (hypothesis.action.changes for hypothesis in self.hypotheses())
        return {atom[0] for effect in effects for atom, holds in effect if holds}

    def wanted(self) -> set[str]:
        """The predicates that the goal depends on, as far as is known."""
        actions = [hypothesis.action for hypothesis in self.hypotheses()]
        wanted, count = {atom[0] for atom, _ in self.problem.wanted}, 0
        while count < (count := len(wanted)):
            for action in actions:
                if any(atom[0] in wanted for atom, _ in action.changes):
                    wanted.update(atom[0] for atom, _ in action.tested)
        return wanted

    def draft(self, tools: list[Action], attempts: int, *, if_wanted: bool = False) -> None:
        """Bring each tool up to that many drafts; `if_wanted`, those that may help the goal."""
        known, attempts = self.knowledge.drafts, min(attempts, self.most_drafts)
        requests = [
            (tool, self.candidates.of(tool), known.get(tool.name, []))
            for tool in tools
            if len(known.get(tool.name, ())) < attempts
        ]
        if if_wanted and requests:
            wanted = self.wanted()
            requests = [r for r in requests if any(fact[0] in wanted for fact in r[1])]
        drafts = drafting.draft_rules(self.model, requests)
        for (tool, _, earlier), draft in zip(requests, drafts, strict=True):
            self._in_hand = []
            # Saying the same again is no new evidence.
            known[tool.name] = [*earlier, draft._replace(effect=()) if draft in earlier else draft]

    def predict(self, state: Facts, call: Atom) -> Sequence[Literal] | None:
        """What the model says that one call changes in one state. None if it would fail."""
        known, tool = self.knowledge.predictions, self.problem.domain.actions[call[0]]
        if (state, call) not in known:
            facts = self.candidates.of(tool)
            known[state, call] = drafting.predict_call(self.model, tool, facts, state, call)
        return known[state, call]

    @cached_property
    def candidates(self) -> Candidates:
        learner = self.knowledge.learner
        learned = [rule.action for rule in learner.rules.values() if rule.support]
        return Candidates(self.problem, learned, learner.vocabulary.predicates)

    def _is_declared(self, tool: Action) -> bool:
        return tool.has_rules and RULES in self.on

    def _learned(self, tool: Action, loosening: Loosening | None = None) -> list[Hypothesis]:
        found = self.knowledge.learned(tool, loosening) if LOGS in self.on else ()
        return [learned for learned in found if learned.confidence >= self._thresholds[LOGS]]
