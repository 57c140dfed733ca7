"""The next plan of one run: on ever bolder accounts of the tools, until one has a plan."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from random import Random

from foreplan.agent.experience import Experience
from foreplan.agent.facts import NEW_OBJECTS, variables_in
from foreplan.agent.guessing import GUESS, experiments, hopes
from foreplan.agent.searching import Move, Option, Searcher, relevant
from foreplan.agent.settings import Settings
from foreplan.agent.tools import Tool
from foreplan.core.deadline import Deadline
from foreplan.core.words import counted
from foreplan.learning.probes import Prober
from foreplan.lm.meter import Meter
from foreplan.methods.layers import Layers
from foreplan.strips.explain import explain
from foreplan.strips.facts import State, as_call
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import SHORT_PROOF, find_plan
from foreplan.strips.rules import Atom, Literal, RuleProblem
from foreplan.worlds.knowledge import Belief

# A replan looks for a cheaper plan than its first for about a millisecond.
_REPLAN_PROOF = 200_000
_SOUND_ACCOUNTS = 3
"""The logs, with the drafts in hand, and with a first draft for each other tool."""
_FAILED = 1000
"""In steps, the price of each failure once only failed routes are left."""


class Planner:
    """It never calls a tool."""

    def __init__(
        self,
        experience: Experience,
        searcher: Searcher,
        goal: Sequence[Literal],
        model: Meter,
        settings: Settings,
        deadline: Deadline,
    ) -> None:
        self._experience, self._searcher, self._goal = experience, searcher, goal
        self._model, self._settings, self._deadline = model, settings, deadline
        self._proof_work = SHORT_PROOF
        self._prober = Prober(Random(0))
        self._layers: Layers | None = None
        self._visits: Counter[tuple[State, Atom]] = Counter()
        self._named = frozenset(experience.predicates.declared)
        self.failures: dict[Atom, list[State]] = {}
        """For each call, the states in which it has failed since it last worked."""
        self.denied: list[Atom] = []
        self.looping: list[Atom] = []
        self.trials = 0

    def note(self, call: Atom, before: State, worked: bool, earlier: bool = False) -> None:
        """Take in a call of this run. Since an `earlier` one, the world may have been reset."""
        if not worked:
            self.failures.setdefault(call, []).append(before)
            return
        self.failures.pop(call, None)
        if earlier:
            return
        # A fact that no rule names, like a counter, must not make a circle look like progress.
        if (tool := self._experience.tools.get(call[0])) and tool.action.has_rules:
            before = frozenset([fact for fact in before if fact[0] in self._named])
        self._visits[before, call] += 1
        if self._visits[before, call] == self._settings.tries:
            self.looping.append(call)

    def plan(self, state: State) -> list[Move] | None:
        try:
            tried = None
            for options in self._attempts(state):
                if options != tried:
                    tried, work = options, self._proof_work
                    if plan := self._searcher.plan(
                        options, state, self._goal, work, self._deadline
                    ):
                        return plan
            return self._probe(state)
        finally:
            self._proof_work = _REPLAN_PROOF
            self._experience.keep_drafts()

    def gaps(self, state: State) -> list[str]:
        """What stands in the way, after `plan` has found none."""
        found = [*self._setbacks(), *self._experience.wrong_rules().values()]
        if not found and not variables_in(self._goal):
            task = GroundTask(self._searcher.problem(state, self._goal), self._deadline)
            outcome = find_plan(task, proof_work=0, deadline=self._deadline)
            if outcome.plan is None and outcome.proved:
                found.append(
                    f"by the declared rules, {explain(task, outcome.reached, self._deadline)}"
                )
        return [*found, *(self._layers.gaps() if self._layers else ())]

    def _setbacks(self) -> Iterator[str]:
        for call in self.denied:
            yield f"{as_call(call)} was not approved"
        for call in self.looping:
            yield f"{as_call(call)} was made {self._settings.tries} times from the same state"
        for call, states in self.failures.items():
            yield f"{as_call(call)} failed {counted(len(states), 'time')}"
        if self.trials >= self._settings.experiments > 0:
            yield f"the limit of {counted(self.trials, 'experiment')} was reached"

    def _attempts(self, state: State) -> Iterator[list[Option]]:
        experience, tries = self._experience, self._settings.tries
        corrected, accounts, learned = self._declared(corrected=True), self._accounts(state), []
        for learned in islice(accounts, _SOUND_ACCOUNTS):
            yield self._trusted(corrected + learned)
        # What looked like a tool's fault may have been the world's own doing.
        declared = self._declared(corrected=False)
        yield self._trusted(declared + learned)
        yield self._retried(corrected + learned, tries, once_if_unknown=True)
        # Trying again comes before doing without what a tool has always had.
        for bolder in chain([learned], accounts):
            learned = bolder + self._forgiven(bolder)
            yield (known := self._retried(declared + learned, tries, once_if_unknown=True))
        hoped: list[Option] = []
        layers, sound = self._layers, [one for one in known if not self._is_failing(one)]
        unknown = [experience.tools[action.name] for action in layers.unknown()] if layers else []
        for blind in (False, True):
            if not self._may_experiment or (blind and not unknown):
                break
            for candidates in [None] if blind or not layers else [layers.candidates, None]:
                hoped = list(hopes(self._searcher, unknown, sound, self._goal, candidates, blind))
                yield known + self._retried(hoped, 1)
            if self.failures:
                yield self._experiments(state, known, self._barred(declared + learned + hoped))
        hoped = [one for one in hoped if one.tool.idempotent]
        yield self._retried(declared + learned + hoped, tries)

    @property
    def _may_experiment(self) -> bool:
        return self.trials < self._settings.experiments

    def _declared(self, corrected: bool) -> list[Option]:
        options = dict(self._searcher.declared)
        for name, correction in self._experience.corrections.items():
            tool = options[name].tool
            action = correction.of(tool.action) if corrected else tool.action
            layer = "rules" if action is tool.action else "logs"
            belief = Belief(action, layer, 1.0, correction.reliability or 1.0)
            options[name] = self._searcher.option(tool, belief, tool.action)
        return list(options.values())

    def _accounts(self, state: State) -> Iterator[list[Option]]:
        """What logs and the model say of the other tools. The model is asked only as needed."""
        experience = self._experience
        if not experience.undeclared:
            yield []
            return
        options = {"knowledge": experience.knowledge}
        self._layers = Layers(self._searcher.problem(state, self._goal), options, self._model)
        for number, beliefs in enumerate(self._layers.accounts()):
            found = [belief for belief in beliefs if belief.layer != "rules"]
            if not number:
                # A draft speaks for a tool that has been seen at work only if the logs fall short.
                seen = {belief.action.name for belief in found if belief.layer == "logs"}
                yield self._options(
                    b for b in found if b.layer == "logs" or b.action.name not in seen
                )
            yield self._options(found)

    def _options(self, beliefs: Iterable[Belief]) -> list[Option]:
        return [self._searcher.option(self._experience.tools[b.action.name], b) for b in beliefs]

    def _forgiven(self, learned: list[Option]) -> list[Option]:
        """Without what failures have taught to avoid, which may have been bad luck."""
        beliefs = []
        for belief in (option.belief for option in learned):
            needs = tuple(need for need in belief.action.precondition if need.holds)
            if belief.layer == "logs" and needs != belief.action.precondition:
                action = belief.action._replace(precondition=needs)
                beliefs.append(belief._replace(action=action, confidence=belief.confidence / 2))
        return self._options(beliefs)

    def _trusted(self, options: list[Option]) -> list[Option]:
        """Without the tools that have only ever failed, and the calls that fail just now."""
        tools, known = self._experience.tools, self._experience.corrections
        failed = [c for c, some in self.failures.items() if len(some) > tools[c[0]].idempotent]
        sound = [
            one
            for one in options
            if (one.tool.action.has_rules and one.tool.name not in known)
            or not self._experience.has_only_failed(one.tool.name)
        ]
        return self._barred(sound, failed)

    def _retried(
        self, options: list[Option], tries: int, once_if_unknown: bool = False
    ) -> list[Option]:
        """With the calls that have tries left, those that have failed least first."""
        spent, counts = [], Counter[str]()
        for call, states in self.failures.items():
            tool = self._experience.tools[call[0]]
            # A tool that nobody has seen work more likely lacks something than is flaky.
            unknown = not tool.action.has_rules and self._experience.has_only_failed(tool.name)
            most = 1 if unknown and once_if_unknown else _tries_of(tool, tries)
            spent += [call] * (len(states) >= most)
            counts[tool.name] += len(states)
        return [
            one.dearer(_FAILED * (1 + counts[one.tool.name])) if self._is_failing(one) else one
            for one in self._barred(options, spent)
        ]

    def _is_failing(self, option: Option) -> bool:
        name = option.tool.name
        return any(call[0] == name for call in self.failures) or self._experience.has_only_failed(
            name
        )

    def _barred(self, options: list[Option], more: Sequence[Atom] = ()) -> list[Option]:
        calls: dict[str, list[Atom]] = {}
        for call in (*self.denied, *self.looping, *self._in_vain(), *more):
            calls.setdefault(call[0], []).append(call)
        return [o.without(calls[o.tool.name]) if o.tool.name in calls else o for o in options]

    def _in_vain(self) -> Iterator[Atom]:
        """Calls on new objects. A failure may use its object up, so these share a tool's tries."""
        counts = Counter(call[0] for call, states in self.failures.items() for _ in states)
        for call in self.failures:
            if counts[call[0]] >= _tries_of(self._experience.tools[call[0]], self._settings.tries):
                for at in range(1, len(call)):
                    yield (*call[:at], NEW_OBJECTS[0], *call[at + 1 :])

    def _experiments(self, state: State, known: list[Option], every: list[Option]) -> list[Option]:
        """Only harmless tools are called for an experiment's sake."""
        searcher, on_route = self._searcher, relevant(every, self._goal)
        harmless = [option for option in known if option.tool.harmless]
        effects = list(dict.fromkeys(searcher.effects(harmless, state, self._goal, self._deadline)))
        needed = {option.tool.name for option in on_route}
        options = [one for one in known if one.tool.harmless or one.tool.name in needed]
        options += self._retried([one for one in on_route if one.trial], 1)
        for option in on_route:
            if failed := {c: s for c, s in self.failures.items() if c[0] == option.tool.name}:
                options += experiments(searcher, option, failed, effects, state)
        return options

    def _probe(self, state: State) -> list[Move] | None:
        """Any call of a reversible tool that has never worked, to see what it does."""
        if not self._layers or not self._may_experiment:
            return None
        tools, known = self._experience.tools, self._layers.problem
        objects = {name: kinds for name, kinds in known.objects.items() if name not in NEW_OBJECTS}
        unknown = [tools[action.name] for action in self._layers.unknown()]
        actions = [
            tool.action._replace(parameters=tool.action.parameters[: len(tool.parameters)])
            for tool in unknown
            if not tool.risk
        ]
        problem = RuleProblem("goal", known.domain, (), (), objects)
        while call := self._prober.pick(problem, state, actions, thorough=False):
            if call not in self.denied and state not in self.failures.get(call, ()):
                tool = tools[call[0]]
                call += NEW_OBJECTS[: len(tool.outputs)]
                trial = f"trying what {tool.name} does"
                return [Move(tool, Belief(tool.action, GUESS, 0.0), call, trial)]
        return None


def _tries_of(tool: Tool, tries: int) -> int:
    return tries if tool.idempotent else min(tries, 2)
