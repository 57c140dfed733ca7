"""The gate: every call passes here first, whoever proposed it. No planner is trusted.

`review` judges a whole plan, since only the whole shows what a step is for and what is lost.
`check` then decides, just before each call, whether to make it, to wait, or to ask.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from foreplan.agent.approval import Approvals
from foreplan.agent.arguments import (
    MissingInput,
    Provenance,
    check_arguments,
    completed,
    traced_parameters,
)
from foreplan.agent.footprint import Footprint, footprint_of
from foreplan.agent.losses import Baseline, is_expected, removals
from foreplan.agent.open_calls import OpenCalls
from foreplan.agent.outcome import Request, Stop
from foreplan.agent.plans import Move, Rejection, Replay, causal_links, replay
from foreplan.agent.requests import ignores_logs, request_for, risk_of
from foreplan.agent.timeline import in_brief
from foreplan.agent.tools.toolbox import Inputs, Toolbox
from foreplan.domain.goal import Goal
from foreplan.domain.rules import Literal
from foreplan.domain.state import State
from foreplan.domain.syntax import as_condition
from foreplan.domain.terms import MASK, UNSPECIFIED, Atom, Binding, unify, variables_of


class Verdict(NamedTuple):
    """What must happen before a plan's first step. With neither of the first two, it may go."""

    wait_until: float | None
    """Another call may still take effect until then."""
    question: tuple[Move, Request] | None
    """Of this step, or of a later one that it would leave no way back from."""
    footprint: Footprint
    request: Request | None
    """The approval that the step uses up."""


class Gate:
    """Holds one run to the seven promises, for one goal."""

    def __init__(
        self,
        goal: Goal,
        toolbox: Toolbox,
        inputs: Inputs,
        baseline: Baseline,
        open_calls: OpenCalls,
        approvals: Approvals,
        experiments: int,
    ) -> None:
        self.goal, self.baseline, self.approvals = goal, baseline, approvals
        self._toolbox, self._inputs, self._open_calls = toolbox, inputs, open_calls
        self.experiments = experiments
        """How many more calls may rest on a guess."""
        self.has_experimented = False

    def review(self, plan: Sequence[Move], state: State) -> list[Move]:
        """The plan with its open arguments filled in, and with what each step does and is for.

        Raises:
            Rejection: A step breaks a promise.
            MissingInput: Nothing gives a value for an argument.
        """
        wanted = [*self.goal.achieve, *self.baseline.to_restore(state)]
        self._check_spelling(plan, state)
        state = _projected(state, plan, [*wanted, *self.goal.keep])
        replayed, binding = self._replayed(plan, state, wanted)
        if any(unfounded := self._unfounded(plan, replayed, wanted, binding)):
            plan = completed(plan, unfounded, state, self._toolbox)
            try:
                replayed, binding = self._replayed(plan, state, wanted)
            except Rejection:
                move, names = next(pair for pair in zip(plan, unfounded, strict=True) if pair[1])
                raise MissingInput(move, names[0]) from None
        check_arguments(plan, replayed.states, self._toolbox, self._inputs)
        plan = self._annotated(plan, replayed, wanted, binding)
        for move, after in zip(plan, replayed.states[1:], strict=True):
            self._check_step(move, after)
        return plan

    def with_results(self, plan: Sequence[Move], results: Binding, state: State) -> list[Move]:
        """The rest of a reviewed plan, once results have named its objects. Raises as `review`."""
        named = [move.named(results) for move in plan]
        # An object that was there before may have facts that the review did not foresee.
        if self.goal.keep or not self.baseline.made.issuperset(results.values()):
            return self.review(named, state)
        changed = [new for old, new in zip(plan, named, strict=True) if new.values != old.values]
        check_arguments(changed, [state] * len(changed), self._toolbox, self._inputs)
        return named

    def check(self, plan: Sequence[Move], state: State) -> Verdict:
        """For the first step of a reviewed plan, in the state that the review foresaw."""
        move, footprint = plan[0], self._footprint(plan[0])
        request = self._request(move, footprint, state)
        questions, at, end = [(move, request)], 1, move.horizon
        # Before a fact is taken away, ask about every step that stands before its return.
        while at <= end:
            later = plan[at]
            questions.append((later, self._request(later, self._footprint(later), state)))
            at, end = at + 1, max(end, at + later.horizon)
        granted = self.approvals.granted
        question = next(((m, r) for m, r in questions if r and r not in granted), None)
        until = self._open_calls.blocked_until(move, footprint, state, question and question[1])
        return Verdict(until, question, footprint, request)

    def check_state(self, state: State) -> None:
        """Stop the run if what it must keep does not hold, or its goal can never be confirmed."""
        if broken := self.goal.unkept(state):
            kept = in_brief(list(map(as_condition, broken)))
            raise Stop("not_found", f"{kept} must be kept, but is not observed to hold")
        for literal in self.goal.achieve if state.partial else ():
            if not literal.holds and literal.atom[0] in state.partial:
                raise Stop(
                    "error",
                    f'{as_condition(literal)} cannot be confirmed: without "expect" in its '
                    '"observe" entry, a fact that no pattern matches is unknown',
                )

    def threatened_until(self, state: State) -> float | None:
        """Until when a call may still undo the goal, which is now met."""
        binding = state.match(self.goal.achieve) or {}
        met = [literal.under(binding) for literal in (*self.goal.achieve, *self.goal.keep)]
        return self._open_calls.threatened_until([*met, *self.baseline.borrowed])

    def admit(self, move: Move, request: Request | None) -> None:
        """The call is journalled, so its approval and its experiment are spent."""
        if request:
            self.approvals.granted.remove(request)
        if move.rule.experiment or (self.experiments and ignores_logs(move) and not request):
            self.experiments, self.has_experimented = self.experiments - 1, True

    def risk(self, move: Move) -> str:
        """Why the step needs approval, whatever the journal holds. Empty if it needs none."""
        return risk_of(move, self.experiments > 0)

    @property
    def has_prohibitions(self) -> bool:
        return bool(self.goal.keep or self.approvals.refusals)

    def forbids(self, move: Move) -> bool:
        """Whether the call would be rejected in any state, so that a search can leave it out."""
        if self.approvals.refusals and self.approvals.refusal_of(move):
            return True
        effects = move.possible_effects
        return any(
            holds != wanted and unify(pattern, fact) is not None
            for pattern, wanted in self._kept_by_every_step
            for fact, holds in effects
            if holds or Literal(fact) not in effects
        )

    def likely_losses(self, move: Move, state: State) -> list[Atom]:
        """The facts that the call would lose in any plan that does not put them back."""
        effects = move.possible_effects
        needs = self._toolbox.vocabulary.needs
        useful = any(holds and (fact[0], True) in needs for fact, holds in effects)
        return [
            fact
            for fact, holds in effects
            if not holds and self.baseline.protects(fact, state) and Literal(fact) not in effects
            if not is_expected(
                fact, move, useful, self._denied, self._possible_objects, self.baseline
            )
        ]

    @cached_property
    def _denied(self) -> list[Atom]:
        return [atom for atom, holds in self.goal.achieve if not holds]

    @cached_property
    def _possible_objects(self) -> set[str]:
        return self.baseline.objects_of(self.goal)

    @cached_property
    def _kept_by_every_step(self) -> list[Literal]:
        """The conditions to keep that a step breaks by itself: of "some backup", one may go."""
        some = variables_of(atom for atom, holds in self.goal.keep if holds)
        return [literal for literal in self.goal.keep if set(some).isdisjoint(literal.atom)]

    def _check_spelling(self, plan: Sequence[Move], state: State) -> None:
        """A misspelt guard would let every call through."""
        for name in dict.fromkeys(move.action.name for move in plan):
            given = {f"?{key}": value for key, value in self._inputs.objects.get(name, {}).items()}
            needs = self._toolbox.actions[name].precondition
            guards = [need.under(given) for need in needs if not need.holds]
            self._toolbox.vocabulary.check_spelling(guards, state, f'the tool "{name}"')

    def _footprint(self, move: Move) -> Footprint:
        return footprint_of(move.call, move.predicted, move.served, move.roles, self.goal.texts)

    def _replayed(
        self, plan: Sequence[Move], state: State, wanted: list[Literal]
    ) -> tuple[Replay, Binding]:
        """With the objects that the goal's variables stand for at the end."""
        replayed = replay(plan, state)
        binding = {} if plan[-1].is_probe else replayed.states[-1].match(wanted)
        if binding is None:
            raise Rejection(plan[-1], "does not leave the goal met")
        return replayed, binding

    def _unfounded(
        self, plan: Sequence[Move], replayed: Replay, wanted: list[Literal], binding: Binding
    ) -> list[list[str]]:
        if plan[-1].is_probe or not any(m.values and traced_parameters(m.action) for m in plan):
            return []
        provenance = Provenance(
            replayed.states[0], self._toolbox.suppliable, self.baseline.returned
        )
        restored = _restored(removals(plan, replayed, self.baseline), replayed)
        provenance.add_goal([*wanted, *restored], binding)
        for at, move in enumerate(plan):
            provenance.add_step(at, move, self._inputs.objects.get(move.action.name, {}))
        return provenance.unfounded(plan)

    def _annotated(
        self, plan: Sequence[Move], replayed: Replay, wanted: list[Literal], binding: Binding
    ) -> list[Move]:
        taken, end = removals(plan, replayed, self.baseline), replayed.states[-1]
        needed = [literal.under(binding) for literal in wanted]
        denied = [atom for atom, holds in needed if not holds]
        links = causal_links(plan, replayed, [*needed, *_restored(taken, replayed)])
        objects = self.baseline.objects_of(self.goal, binding)
        roles = {name: variable for variable, name in binding.items()}
        moves = []
        for at, (move, (served, is_speculative)) in enumerate(zip(plan, links, strict=True)):
            losses, borrowed, horizon = [], [], 0
            for fact, back in taken[at]:
                useful = any(holds for _, holds in served)
                expected = is_expected(fact, move, useful, denied, objects, self.baseline)
                if back is None:
                    losses += [] if expected else [fact]
                    continue
                horizon = max(horizon, back - at)
                if fact in end.facts and (not expected or Literal(fact) in needed):
                    borrowed.append(fact)
            moves.append(
                move._replace(
                    changes=replayed.changes[at],
                    served=served,
                    is_speculative=is_speculative,
                    lacks=_lacks(move, replayed.states[at]) if move.rule.dropped else (),
                    losses=losses,
                    borrowed=borrowed,
                    horizon=horizon,
                    roles={name: roles[name] for name in move.values if name in roles},
                )
            )
        return moves

    def _check_step(self, move: Move, after: State) -> None:
        """Promises 1 and 5, and what is to be kept."""
        action = move.action
        if move.rule.experiment and not self.experiments:
            raise Rejection(move, "is an experiment, and none is left")
        if move.is_speculative and move.served and not self.experiments:
            raise Rejection(move, "would only supply what a later step is suspected to need")
        if move.is_probe and action.irreversible is not False:
            raise Rejection(
                move, "is not marked reversible, so it is not called to see what it does"
            )
        if not (move.served or move.is_probe):
            raise Rejection(move, "does nothing that the goal needs")
        for change in move.served:
            if UNSPECIFIED in change.atom:
                name = next(name for name, value in move.binding.items() if value is UNSPECIFIED)
                raise MissingInput(move, name)
        for name, value in move.binding.items():
            if type(value) is str and value == MASK:  # It stands for a secret that was not stored.
                raise MissingInput(move, name)
        if self.approvals.refusals and (refusal := self.approvals.refusal_of(move)):
            raise Rejection(move, f"has an effect of {refusal.call}, which was not approved")
        if self.goal.keep and (
            broken := self.goal.unkept(after) or self.goal.unkept(after.apply(move.risks))
        ):
            raise Rejection(move, f"would not keep {in_brief(list(map(as_condition, broken)))}")

    def _request(self, move: Move, footprint: Footprint, state: State) -> Request | None:
        repeated, name = self._open_calls.repeated_by(move, footprint, state), move.action.name
        given = self._inputs.objects.get(name, {})
        return request_for(move, repeated, self._toolbox.tools[name], given, self.experiments > 0)


def _projected(state: State, plan: Sequence[Move], conditions: list[Literal]) -> State:
    """Each step copies the state, so the facts that nothing is about are left out."""
    rules = [(*m.action.literals, *m.rule.risks, *m.rule.dropped) for m in plan]
    return state.about({atom[0] for literals in (conditions, *rules) for atom, _ in literals})


def _lacks(move: Move, state: State) -> list[Literal]:
    """A `not` is learned only from failures, so the tool itself sees to that one."""
    dropped = [need.under(move.binding) for need in move.rule.dropped if need.holds]
    return [need for need in dropped if not state.holds(need)]


def _restored(taken: list[list[tuple[Atom, int | None]]], replayed: Replay) -> list[Literal]:
    end = replayed.states[-1].facts
    return [Literal(fact) for some in taken for fact, _ in some if fact in end]
