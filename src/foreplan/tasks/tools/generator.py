"""Seeded tool tasks: a chain of steps among detours, traps and tools of no use."""

import json
from random import Random

from foreplan.domain.rules import RuleProblem
from foreplan.strips.load import parse_problem

_WORK = (
    "fetch parse clean merge index check review approve sign pack upload publish announce archive"
).split()


def random_tool_task(random: Random, steps: int, name: str = "tools") -> RuleProblem:
    """Always solvable. Takes 2 to 14 steps. Names do not give the traps away."""
    verbs = [_WORK[at] for at in sorted(random.sample(range(len(_WORK)), steps))]
    stages = ["requested", *[f"{verb}_done" for verb in verbs]]
    tools = []

    def tool(label: str, pre: list[str], add: list[str], delete: list[str], cost: int = 1) -> None:
        tools.append({"name": label, "pre": pre, "add": add, "del": delete, "cost": cost})

    for at, verb in enumerate(verbs):
        before, after = stages[at], stages[at + 1]
        labels = iter(random.sample([f"{verb}_{way}" for way in ("local", "remote", "batch")], 3))
        tool(next(labels), [before, *["permit"] * (at == steps - 1)], [after], [before])
        if at < steps - 1 and random.random() < 0.5:
            # It skips ahead, and uses up what the last step needs.
            tool(next(labels), [before], [stages[min(at + 2, steps - 1)]], [before, "permit"])
        if at < steps - 2 and random.random() < 0.4:
            tool(next(labels), [before], [stages[at + 2]], [before], random.randint(1, 4))
        if random.random() < 0.7:
            tool(f"log_{verb}", [before], [f"{verb}_logged"], [])
    random.shuffle(tools)
    task = {"id": name, "init": ["requested", "permit"], "goal": stages[-1:], "actions": tools}
    return parse_problem(json.dumps(task))
