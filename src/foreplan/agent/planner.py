"""The next plan of one run: the first that the stages offer and the gate lets through."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import Protocol

from foreplan.agent.arguments import MissingInput
from foreplan.agent.gate import Gate
from foreplan.agent.memory import Memory
from foreplan.agent.outcome import Stop
from foreplan.agent.plans import Move, Rejection
from foreplan.agent.search import Losses, Search, SearchRequest, is_barred
from foreplan.agent.timeline import in_brief
from foreplan.agent.tools.toolbox import Inputs, Toolbox
from foreplan.core.deadline import Deadline
from foreplan.core.errors import did_you_mean
from foreplan.domain.rules import Literal
from foreplan.domain.state import State
from foreplan.domain.syntax import as_call, as_condition
from foreplan.domain.terms import NEW_OBJECTS, Atom, Variable, is_variable, unify, variables_of
from foreplan.knowledge import recovery
from foreplan.knowledge.experiments import suspects
from foreplan.knowledge.failures import Failures
from foreplan.knowledge.hypothesis import GUESS, MODEL, RULES, Hypothesis
from foreplan.knowledge.probes import Prober
from foreplan.knowledge.recovery import Situation
from foreplan.knowledge.stages import Attempt, Stage, attempts
from foreplan.lm.meter import Meter
from foreplan.strips.explain import explain
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import SHORT_PROOF, find_plan

# A replan looks for a cheaper plan than its first for about a millisecond.
_REPLAN_PROOF = 200_000
_MOST_REVIEWS = 200
_SUSPECTS = 3
_ANY_OBJECT = Variable("?")


class Proposer(Protocol):
    """What the loop asks for plans. It never calls a tool."""

    def plan(self, gate: Gate, state: State, deadline: Deadline) -> list[Move] | None:
        """One that the gate has reviewed."""
        ...

    def give_up(self, gate: Gate, state: State, deadline: Deadline) -> Stop:
        """Why `plan` has found none."""
        ...


class Planner:
    """Asks the stages for hypotheses, the search for a plan, and the gate for its consent."""

    def __init__(
        self,
        toolbox: Toolbox,
        memory: Memory,
        search: Search,
        inputs: Inputs,
        failures: Failures,
        model: Meter,
    ) -> None:
        self._toolbox, self._memory, self._search = toolbox, memory, search
        self._inputs, self._failures, self._model = inputs, failures, model
        self._prober = Prober(Random(0))
        self._proof_work = SHORT_PROOF
        self._missing: MissingInput | None = None
        self._rejections: dict[str, None] = {}
        self._known_losses: dict[Atom, set[Atom]] = {}
        """For each call, what reviews have found it to lose beyond the gate's estimate."""

    def plan(self, gate: Gate, state: State, deadline: Deadline) -> list[Move] | None:
        self._missing, self._rejections = None, {}
        request, situation = self._situation(gate, state, deadline)

        def plans(stages: Iterable[Stage[Situation]]) -> Iterator[list[Move] | None]:
            return (self._solve(attempt, request, gate) for attempt in attempts(stages, situation))

        try:
            # Neither the model nor a guess can stand in for an input that a declared rule lacks.
            plan = next((p for p in plans(recovery.FALLBACKS) if p or self._lacks_input), None)
            if plan and _needs_no_approval(plan):
                return plan
            if plan or self._lacks_input:
                others = filter(None, plans(recovery.HARMLESS_FALLBACKS))
                harmless = next(filter(_is_sure, others), None)
                return harmless or (None if self._lacks_input else plan)
            experiments = recovery.EXPERIMENTS if gate.experiments else ()
            return next(filter(None, plans([*experiments, recovery.last_retries])), None)
        finally:
            self._proof_work = _REPLAN_PROOF
            self._memory.keep_drafts()

    def give_up(self, gate: Gate, state: State, deadline: Deadline) -> Stop:
        if self._missing:
            return Stop("needs_input", str(self._missing))
        request, situation = self._situation(gate, state, deadline)
        lacking = [*gate.goal.unmet(state), *gate.baseline.to_restore(state)]
        reason = f"no known way leads to {in_brief(list(map(as_condition, lacking)))}"
        if gaps := list(self._gaps(gate, request, situation)):
            reason += f": {'; '.join(gaps[:6])}"
        known = self._toolbox.vocabulary.known
        hints = [did_you_mean(atom[0], known) for atom, _ in lacking if atom[0] not in known]
        reason += next((f".{hint}" for hint in hints if hint), "")
        if gate.approvals.refusals:
            return Stop("denied", reason)
        if self._failures.looping:
            return Stop("loop", f"the run goes in circles, and {reason}")
        return Stop("not_found", reason)

    @property
    def _lacks_input(self) -> bool:
        return self._missing is not None and self._missing.rule.action.has_rules

    def _situation(
        self, gate: Gate, state: State, deadline: Deadline
    ) -> tuple[SearchRequest, Situation]:
        def loses(move: Move) -> list[Atom]:
            known = self._known_losses.get((move.action.name, *move.values), ())
            return sorted({*gate.likely_losses(move, state), *known})

        def attainable(rules: Sequence[Hypothesis]) -> list[Literal]:
            about = gate.goal.objects.union(*[call[1:] for call in self._failures.states])
            return self._search.attainable(replace(request, hypotheses=rules), about)

        goal = [*gate.goal.achieve, *gate.baseline.to_restore(state)]
        forbids = gate.forbids if gate.has_prohibitions else None
        request = SearchRequest(
            (), state, goal, self._inputs, self._proof_work, deadline, forbids, loses
        )
        return request, Situation(
            self._toolbox.actions,
            self._memory.knowledge,
            self._model,
            self._failures,
            self._prober,
            state,
            goal,
            partial(self._search.problem, request),
            attainable,
        )

    def _solve(self, attempt: Attempt, request: SearchRequest, gate: Gate) -> list[Move] | None:
        """A route that loses nothing comes first, and then the one that loses least."""
        if attempt.probes:
            return self._probe(attempt.probes[0], request.state, gate)
        request = replace(request, hypotheses=attempt.hypotheses, barred=attempt.barred)
        plan = self._reviewed(request, gate)
        if not plan or not (lost := _losses(plan)):
            return plan
        for losses in Losses:
            other = self._reviewed(replace(request, losses=losses, at_stake=lost), gate)
            if other and len(_losses(other)) < len(lost):
                return other
        return plan

    def _reviewed(self, request: SearchRequest, gate: Gate) -> list[Move] | None:
        """Search, and while the gate finds fault with the plan, search again without that fault."""
        barred, rules = set(request.barred), request.hypotheses
        for _ in range(_MOST_REVIEWS):
            if not (found := self._search.plan(replace(request, hypotheses=rules, barred=barred))):
                return None
            try:
                plan = gate.review(found, request.state)
            except MissingInput as missing:
                # Neither putting a fact back nor a guess at a failed tool is worth stopping for.
                rule, failed = missing.rule, self._failures.of_tools()
                is_idle_guess = rule.experiment and rule.action.name in failed
                if not (request.restores or is_idle_guess or self._lacks_input):
                    self._missing = missing
                rules = [other for other in rules if other is not rule]
                continue
            except Rejection as rejection:
                self._rejections[str(rejection)] = None
                barred.add(_as_searched(rejection.move))
                continue
            if again := [move for move in plan if move.filled and is_barred(move.call, barred)]:
                barred.update(_as_searched(move) for move in again)
            elif request.losses in (Losses.AVOID, Losses.PUT_BACK) and _losses(plan):
                for searched, move in zip(found, plan, strict=True):
                    known = self._known_losses.setdefault(
                        (move.action.name, *searched.values), set()
                    )
                    barred.update([searched.call] if known.intersection(move.losses) else ())
                    known.update(move.losses)
            else:
                return plan
        return None

    def _probe(self, call: Atom, state: State, gate: Gate) -> list[Move] | None:
        tool, given = self._toolbox.actions[call[0]], self._inputs.objects.get(call[0], {})
        rule = Hypothesis(tool, GUESS, 0.0, experiment=f"trying what {tool.name} does")
        names = self._toolbox.tools[tool.name].parameters
        values = (*map(given.get, names, call[1:]), *NEW_OBJECTS[: len(tool.results)])
        try:
            return gate.review([Move(rule, values, is_probe=True)], state)
        except Rejection:
            return None

    def _gaps(self, gate: Gate, request: SearchRequest, situation: Situation) -> Iterator[str]:
        """What stands in the way."""
        found = [f"{refusal.call} was not approved" for refusal in gate.approvals.refusals]
        found += [*self._failures.in_words(), *self._suspects(situation), *self._rejections]
        found += [*self._memory.wrong_rules().values(), *self._misfits(request.goal)]
        if self._failures.states and gate.has_experimented and not gate.experiments:
            found.append("the limit of experiments was reached")
        yield from found or self._by_the_rules(gate, request)
        if situation.layers:
            yield from situation.layers.gaps()
            if situation.unknown() and not gate.experiments and self._model.is_control:
                yield "declare its rules, give a model, or allow experiments in a sandbox"

    def _suspects(self, situation: Situation) -> Iterator[str]:
        """The facts that an experiment would have changed, the likeliest first."""
        if not (failures := self._failures.states):
            return
        attainable, penalties = situation.attainable(situation.corrected), dict[Literal, float]()
        for call, states in failures.items():
            tool = self._toolbox.actions[call[0]]
            aims = {atom[0] for atom, _ in (*tool.effect, *situation.goal)}
            facts = [need for need in attainable if need.holds and need.atom[0] not in aims]
            penalties |= suspects(tool, call, states, facts)
        if penalties:
            likeliest = sorted(penalties, key=penalties.__getitem__)[:_SUSPECTS]
            yield f"every failure lacked {in_brief([as_call(need.atom) for need in likeliest])}"

    def _misfits(self, goal: Sequence[Literal]) -> Iterator[str]:
        """The goal's objects that the tool which could supply a fact cannot be given."""
        for tool in self._toolbox.tools.values():
            given = self._inputs.objects.get(tool.name, {})
            pairs = ((e, g) for e in tool.action.effect for g in goal if e.holds == g.holds)
            for binding in (unify(effect.atom, wanted.atom) or {} for effect, wanted in pairs):
                for name, value in ((variable[1:], value) for variable, value in binding.items()):
                    if name not in tool.parameters or is_variable(value):
                        continue
                    if given.get(name, value) != value:
                        yield f'the arguments give {tool.name} another "{name}" than {value}'
                    try:
                        tool.argument(name, value)
                    except ValueError as error:
                        yield str(error)

    def _by_the_rules(self, gate: Gate, request: SearchRequest) -> Iterator[str]:
        state, deadline = request.state, request.deadline
        actions = self._toolbox.actions.values()
        guards = {atom[0] for action in actions for atom, on in action.precondition if not on}
        for name in sorted(guards & state.partial):
            yield f'a rule needs "not {name}", which is unknown: its "observe" entry lacks "expect"'
        declared = [Hypothesis(action, RULES) for action in actions if action.has_rules]
        if gate.goal.keep and self._search.plan(
            replace(request, hypotheses=declared, forbids=None)
        ):
            kept = in_brief(list(map(as_condition, gate.goal.keep)))
            yield f"every route breaks what is kept: {kept}"
            return
        part = self._search.largest_slice(replace(request, hypotheses=declared))
        if not part.is_complete:
            yield "too many objects could take part in a plan to try them all: observe fewer"
        elif not variables_of(atom for atom, _ in request.goal):
            task = GroundTask(self._search.problem(replace(request, state=part.state)), deadline)
            outcome = find_plan(task, proof_work=0, deadline=deadline)
            if outcome.plan is None and outcome.proved:
                yield f"by the declared rules, {explain(task, outcome.reached, deadline)}"


def _losses(plan: Sequence[Move]) -> list[Atom]:
    return [fact for move in plan for fact in move.losses]


def _needs_no_approval(plan: Sequence[Move]) -> bool:
    """Whether no step raises a question that another route might spare: a loss, or a guess."""
    return not any(move.losses or (move.is_speculative and move.is_drastic) for move in plan)


def _is_sure(plan: Sequence[Move]) -> bool:
    return _needs_no_approval(plan) and all(move.rule.source != MODEL for move in plan)


def _as_searched(move: Move) -> Atom:
    """The call, with any object in the places that the gate has filled in."""
    filled = dict.fromkeys(move.filled, _ANY_OBJECT)
    return (move.action.name, *[*(move.binding | filled).values()][: move.action.arity])
