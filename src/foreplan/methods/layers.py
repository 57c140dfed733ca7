"""Which layer speaks for each tool, and when the model is asked."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random

from foreplan.core.errors import InputError, did_you_mean
from foreplan.methods.run import Run
from foreplan.methods.subject import RuleSubject
from foreplan.strips.rules import Action, Atom, Literal
from foreplan.tasks.tools import drafting
from foreplan.tasks.tools.candidates import Candidates
from foreplan.tasks.tools.walks import past_runs
from foreplan.worlds.knowledge import LAYERS, MODEL_CONFIDENCE, Belief, Draft, Knowledge
from foreplan.worlds.layered import LayeredWorld

_PROPOSALS = 3


class Layers:
    """The first layer whose confidence meets its threshold answers for a tool."""

    def __init__(self, run: Run, subject: RuleSubject) -> None:
        self.run, self.problem, options = run, subject.task.problem, run.options
        self.on = options.get("layers", "+".join(LAYERS)).replace(",", "+").split("+")
        if wrong := [name for name in self.on if name not in LAYERS]:
            hint = did_you_mean(wrong[0], LAYERS) or f" There are: {', '.join(LAYERS)}."
            raise InputError(f'unknown layer "{wrong[0]}".{hint}')
        self.thresholds = {
            "logs": options.get("logs_threshold", 0.1),
            "model": options.get("model_threshold", 0.0),
        }
        self.has_model = (
            "model" in self.on
            and not run.model.is_control
            and self.thresholds["model"] <= MODEL_CONFIDENCE
        )
        self.per_state = options.get("per_state", False)
        given = options.get("knowledge") or Knowledge(self.problem, options.get("logs", ()))
        if not isinstance(given, Knowledge) or ("knowledge" in options and "logs" in options):
            raise InputError("give either logs, or knowledge made by fp.Knowledge(problem, logs).")
        self.knowledge = given
        for call in past_runs(subject.world, options.get("past_runs", 0), Random(run.seed)):
            self.knowledge.observe(*call)

    def worlds(self) -> Iterator[LayeredWorld]:
        """Ever bolder accounts of the world. The model is asked only if the last had no plan."""
        last = None
        for beliefs in self._accounts():
            if beliefs != last:
                predictor = self._predict if self.per_state else None
                penalty = self.run.options.get("penalty", 1.0)
                yield LayeredWorld(self.problem, beliefs, penalty, self.run.deadline, predictor)
            last = beliefs

    def unknown(self) -> list[Action]:
        """The tools for which neither rules nor logs can answer."""
        return [
            tool for tool in self._tools if not self._declared(tool) and not self._learned(tool)
        ]

    def _accounts(self) -> Iterator[list[Belief]]:
        yield self._beliefs(bold=False)
        drafts = self.run.options.get("drafts", 3) if self.has_model and not self.per_state else 0
        self._draft(min(drafts, 1))
        yield self._beliefs(bold=False) + self._stand_ins()
        yield self._beliefs(bold=True) + self._stand_ins()
        for attempts in range(2, drafts + 1):
            self._draft(attempts, about=self._wanted())
            yield self._beliefs(bold=True)
        while (
            drafts and self.run.options.get("propose") and len(self.knowledge.proposed) < _PROPOSALS
        ):
            tool = drafting.propose_tool(
                self.run.model, self.problem, (t.name for t in self._tools)
            )
            if tool is None:
                return
            self.knowledge.proposed[tool.name] = tool
            self._draft(1)
            yield self._beliefs(bold=True)

    @property
    def _tools(self) -> list[Action]:
        proposed = self.knowledge.proposed if self.run.options.get("propose") else {}
        return list({**proposed, **self.problem.domain.actions}.values())

    def _declared(self, tool: Action) -> bool:
        return tool.has_rules and "rules" in self.on

    def _learned(self, tool: Action, *, bold: bool = False) -> list[Belief]:
        found = list(self.knowledge.learned(tool, bold=bold)) if "logs" in self.on else []
        return found if found and found[0].confidence >= self.thresholds["logs"] else []

    def _beliefs(self, *, bold: bool) -> list[Belief]:
        beliefs = []
        for tool in self._tools:
            if self._declared(tool):
                beliefs.append(Belief(tool, "rules", 1.0))
                continue
            beliefs += self._learned(tool, bold=bold)
            # A rule from few calls is strict, so a draft may speak for the states it rules out.
            drafted = self.knowledge.drafted(tool) if "model" in self.on else ()
            beliefs += [one for one in drafted if one.confidence >= self.thresholds["model"]]
        return beliefs

    def _draft(self, attempts: int, about: set[str] | None = None) -> None:
        """Bring each unknown tool up to that many drafts, or those that may touch `about`."""
        known = self.knowledge.drafts
        tools = [tool for tool in self.unknown() if len(known.get(tool.name, ())) < attempts]
        wanted = [
            (tool, self._candidates.of(tool), [one.action for one in known.get(tool.name, ())])
            for tool in tools
        ]
        wanted = [one for one in wanted if about is None or about & {fact[0] for fact in one[1]}]
        for (tool, _, earlier), action in zip(
            wanted, drafting.draft_rules(self.run.model, wanted), strict=True
        ):
            # Saying the same again is no new evidence.
            fresh = action if action not in earlier else action._replace(effect=())
            known.setdefault(tool.name, []).append(Draft(fresh))

    def _wanted(self) -> set[str]:
        """The predicates that the goal depends on, as far as is known."""
        actions = [belief.action for belief in self._beliefs(bold=False)]
        wanted, count = {atom[0] for atom, _ in self.problem.goal}, 0
        while count < (count := len(wanted)):
            for action in actions:
                if any(atom[0] in wanted for atom, _ in action.effect):
                    wanted.update(atom[0] for atom, _ in action.precondition)
        return wanted

    @cached_property
    def _candidates(self) -> Candidates:
        learner = self.knowledge.learner
        learned = [rule.action for rule in learner.rules.values() if rule.support]
        return Candidates(self.problem, learned, learner.vocabulary.predicates)

    def _stand_ins(self) -> list[Belief]:
        """With no drafts, distances hope that an unknown tool adds whatever no other does."""
        if not (self.per_state and self.has_model):
            return []
        effects = (one.action.effect for one in self._beliefs(bold=False))
        supplied = {atom[0] for effect in effects for atom, holds in effect if holds}
        hopes = []
        for tool in self.unknown():
            facts = self._candidates.of(tool)
            gaps = [fact for fact in facts if fact[0] not in supplied] or facts
            hope = tool._replace(precondition=(), effect=tuple(map(Literal, gaps)))
            hopes.append(Belief(hope, "model", MODEL_CONFIDENCE))
        return hopes

    def _predict(self, state: frozenset[Atom], call: Atom) -> Sequence[Literal] | None:
        known, tool = self.knowledge.predictions, self.problem.domain.actions[call[0]]
        if (state, call) not in known:
            facts = self._candidates.of(tool)
            known[state, call] = drafting.predict_call(self.run.model, tool, facts, state, call)
        return known[state, call]
