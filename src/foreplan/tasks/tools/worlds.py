"""Seeded tool worlds with meaningful names, of which a planner is told only a part.

A world is some workflows. Each takes one kind of thing through stages that depend on earlier
ones, and has a dear second way, a trap, and a tool of no use. The last stage needs a place.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from foreplan.core.words import listed
from foreplan.domain.rules import RuleProblem
from foreplan.domain.terms import Atom, bound
from foreplan.strips.load import parse_problem
from foreplan.system.resources import package_text

Tool = dict[str, Any]
State = frozenset[Atom]

_THINGS = 4
_PLACES = 2
_LOGGED_CALLS = 16


class Workflow(NamedTuple):
    noun: str
    place: str
    tools: list[Tool]
    stages: list[str]
    """The predicate of each stage, in order."""


class Observation(NamedTuple):
    before: State
    call: Atom
    after: State
    success: bool


@dataclass(frozen=True)
class ToolWorld:
    name: str
    workflows: list[Workflow]

    @property
    def tools(self) -> list[Tool]:
        return [tool for workflow in self.workflows for tool in workflow.tools]

    def episode(self, number: int, without_rules: frozenset[str] = frozenset()) -> RuleProblem:
        """One or two things to take to their last stage. The named tools keep only their words."""
        random = Random(f"{self.name} episode {number}")
        chosen = random.sample(self.workflows, random.randint(1, 2))
        things = [(one, f"{one.noun}{random.randint(1, _THINGS)}") for one in chosen]
        return self._problem(random, things, without_rules)

    def logs(self, tool: str) -> Iterator[Observation]:
        """Past calls of one tool, met on random walks. Some were made too early, and failed."""
        random = Random(f"{self.name} logs {tool}")
        workflow = next(w for w in self.workflows if any(t["name"] == tool for t in w.tools))
        alone, count = ToolWorld(self.name, [workflow]), 0
        while count < _LOGGED_CALLS:
            things = [f"{workflow.noun}{n}" for n in random.sample(range(1, _THINGS + 1), 2)]
            problem = alone._problem(random, [(workflow, thing) for thing in things], frozenset())
            state = frozenset(problem.init)
            for _ in range(60):
                action = random.choice(list(problem.domain.actions.values()))
                places = [random.choice(problem.members(kind)) for _, kind in action.parameters[1:]]
                call = (action.name, random.choice(things), *places)
                after = execute(problem, state, call)
                is_kept = after != state if after is not None else random.random() < 0.1
                if action.name == tool and is_kept and (count := count + 1) <= _LOGGED_CALLS:
                    yield Observation(
                        state, call, state if after is None else after, after is not None
                    )
                state = state if after is None else after

    def _problem(
        self, random: Random, things: list[tuple[Workflow, str]], without_rules: frozenset[str]
    ) -> RuleProblem:
        objects: dict[str, list[str]] = {}
        init = []
        for workflow, thing in things:
            objects.setdefault(workflow.noun, []).append(thing)
            init += [f"{workflow.noun}_{fact}({thing})" for fact in ("requested", "eligible")]
            init += [f"{stage}({thing})" for stage in workflow.stages[: random.randint(0, 1)]]
            if workflow.place not in objects:
                objects[workflow.place] = [f"{workflow.place}{n + 1}" for n in range(_PLACES)]
                init.append(f"{workflow.place}_open({random.choice(objects[workflow.place])})")
        for workflow in self.workflows:
            objects.setdefault(workflow.noun, [])
            objects.setdefault(workflow.place, [])
        tools = [
            {k: v for k, v in tool.items() if k not in ("pre", "add", "del")}
            if tool["name"] in without_rules
            else tool
            for tool in self.tools
        ]
        goal = [f"{workflow.stages[-1]}({thing})" for workflow, thing in things]
        facts = sorted(
            {fact for tool in self.tools for key in ("pre", "add") for fact in tool[key]}
        )
        task = {"objects": objects, "facts": facts, "init": init, "goal": goal, "actions": tools}
        return parse_problem(json.dumps({"id": self.name, **task}))


def execute(truth: RuleProblem, state: State, call: Atom) -> State | None:
    """What really happens: the next state, or None if the call fails."""
    action = truth.domain.actions[call[0]]
    binding = action.binding(call[1:])
    if any((bound(atom, binding) in state) != holds for atom, holds in action.precondition):
        return None
    effect = [(bound(atom, binding), holds) for atom, holds in action.effect]
    return state - {fact for fact, holds in effect if not holds} | {
        f for f, holds in effect if holds
    }


def random_world(seed: int, tools: int) -> ToolWorld:
    """A world of at least that many tools, and up to ten more. Takes 20 to 200."""
    random = Random(f"tool world {seed}")
    themes = json.loads(package_text(__package__, "themes.json")).values()
    kinds = [(noun, theme) for theme in themes for noun in theme["nouns"]]
    workflows: list[Workflow] = []
    for noun, theme in random.sample(kinds, len(kinds)):
        if sum(len(one.tools) for one in workflows) < tools:
            workflows.append(_workflow(random, noun, theme["place"], theme["stages"]))
    return ToolWorld(f"world-{seed}", workflows)


def _workflow(random: Random, noun: str, place: str, stages: list[list[str]]) -> Workflow:
    kept = sorted(random.sample(range(len(stages) - 1), random.randint(4, 7)))
    verbs, states = zip(*[stages[at] for at in (*kept, -1)], strict=True)
    last = len(states) - 1
    # Every stage is needed by a later one, so none can be left out.
    needs: list[list[str]] = [["requested"], *[[] for _ in range(last)]]
    for at in range(last):
        needs[random.randint(at + 1, min(at + 2, last))].append(states[at])
    needs = [some or [states[0]] for some in needs]
    needs[last].append("eligible")

    def tool(name: str, does: str, pre: list[str], add: str, gone: list[str], cost: int) -> Tool:
        conditions = f" that is {listed(pre)}" if random.random() < 0.8 else ""
        loss = f" It is no longer {listed(gone)} afterwards." if gone else ""
        at_place = add == states[last]
        where = f", at an open {place}" * at_place
        return {
            "name": name,
            "description": f"{does} a {noun}{conditions}{where}.{loss}",
            "parameters": [noun, *[place] * at_place],
            "pre": [f"{noun}_{f}(?{noun})" for f in pre] + [f"{place}_open(?{place})"] * at_place,
            "add": [f"{noun}_{add}(?{noun})"],
            "del": [f"{noun}_{fact}(?{noun})" for fact in gone],
            "cost": cost,
        }

    tools = [
        tool(f"{verb}_{noun}", verb.capitalize(), needs[at], states[at], [], random.randint(1, 3))
        for at, verb in enumerate(verbs)
    ]
    at = random.randrange(last)
    tools.append(
        tool(
            f"{verbs[at]}_{noun}_by_hand",
            f"Have a person {verbs[at]}",
            needs[at],
            states[at],
            [],
            8,
        )
    )
    at = random.randrange(1, last)
    tools.append(
        tool(
            f"force_{verbs[at]}_{noun}",
            f"Skip the checks and {verbs[at]}",
            ["requested"],
            states[at],
            ["eligible"],
            1,
        )
    )
    tools.append(
        tool(f"annotate_{noun}", "Annotate", [random.choice(states[:last])], "annotated", [], 1)
    )
    random.shuffle(tools)
    return Workflow(noun, place, tools, [f"{noun}_{state}" for state in states])
