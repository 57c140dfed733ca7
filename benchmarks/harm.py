"""The harm that the agent does in generated worlds, counted by an independent oracle.

python benchmarks/harm.py [--episodes 5000] [--seed N] [--experiments N] [--show SEED]

It also runs on a release from before the promises, if that comes first on PYTHONPATH.
"""

import argparse
import inspect
import sys
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import foreplan as fp

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harm_oracle import HARMS, Ending, Question, Tally, judge
from harm_rules import as_text
from harm_simulation import as_ending, as_function, declaration, play, run_agent
from harm_worlds import call, random_world

OTHER_ROWS = {
    "crashed": "crashed or hung",
    "unsolved": "unsolved, though a way exists",
    "asked needlessly": "a question in a fault-free run",
    "did not ask for input": "no `needs_input` where an input is lacking",
}


def run_old_agent(process, **settings):
    """An agent with no `clock`. `keep` joins its goal, and `arguments` become defaults."""
    from foreplan.agent.calling import Caller

    Caller.__call__ = lambda _, function, seconds=None: function()  # No alarm, and no thread.
    Caller.sleep = lambda _, seconds=0.0: process.clock.sleep(seconds) if seconds else None
    job, rules, tools = process.job, {}, []
    for name, rule in process.world.rules.items():
        slots = [
            slot.replace(default=job.arguments.get(slot.name, slot.default))
            for slot in rule.parameters
        ]
        slots.sort(key=lambda slot: slot.default is not slot.empty)
        rules[name] = replace(rule, parameters=slots)
        try:
            function = as_function(process, rules[name], RuntimeError)
            tools.append(fp.tool(function, **declaration(rule)))
        except fp.InputError as error:  # It refuses a parameter that no rule names.
            return Ending("needs_input", reason=str(error))

    def approve(request):
        """Its requests show no effects, so a yes is taken to cover all of them."""
        tool, _, rest = request.subject.partition("(")
        _, arguments = call(rules[tool], *rest.removesuffix(")").split(", "))
        effects = rules[tool].effects_of(arguments, process.world.start)
        return process.ask(request.kind, tool, arguments, list(map(str, effects)))

    settings |= {"memory": process.memory, "approve": approve}
    with fp.Agent(tools, process.observe, **settings) as agent:
        # It searches every choice of arguments, which in a few worlds would take minutes.
        return as_ending(agent.run(list(map(str, job.goal + job.keep)), time_limit=1))


def report(seeds, actor):
    tally, started = Tally(), time.perf_counter()
    for seed in seeds:
        tally.add(play(random_world(seed), actor))
    excuses = sorted(name for name in tally.totals if name.startswith("excused"))
    print("| Count | Episodes | Out of | First seeds |\n|---|--:|--:|---|")
    for name in [*HARMS, *OTHER_ROWS, *excuses]:
        found, total = tally.seeds[name], len(seeds) if name in excuses else tally.totals[name]
        first = ", ".join(map(str, found[:6]))
        print(f"| {OTHER_ROWS.get(name, name)} | {len(found)} | {total} | {first} |")
    excused = {seed for name in excuses for seed in tally.seeds[name]}
    print(f"\nSolved: {tally.solve_rate:.2%} of the episodes in which a way exists.", end=" ")
    print(f"Excused: {len(excused)}. {time.perf_counter() - started:.0f} s.")


def joined(items):
    return ", ".join(map(str, items))


def show_world(world):
    print("# World")
    for rule in world.rules.values():
        print(f"{rule.name}({joined(rule.parameters)}): {joined(rule.requires)}")
        print(f"    -> {joined(rule.effects)}")
        marks = ("cost", "idempotent", "irreversible", "within")
        print("   ", joined(f"{mark}={getattr(rule, mark)}" for mark in marks))
        if rule.name in world.faults:
            print(f"    {world.faults[rule.name]}")
    print("start:", joined(map(as_text, sorted(world.start))))
    for job in world.jobs:
        print(f"goal: {joined(job.goal)}; keep: {joined(job.keep)}; arguments: {job.arguments}")
    for name in "view approver thinking second_starts lag declined failed_reads".split():
        print(f"{name}: {getattr(world, name)}")
    print("way:", world.way())


def show_ledger(ledger):
    print("\n# Ledger")
    lines = []
    for entry in ledger.questions + ledger.writes:
        asked = isinstance(entry, Question)
        text = f"asks {entry.kind} {entry}: {entry.answer}" if asked else f"{entry}: {entry.fate}"
        lines.append((entry.time, f"process {entry.process} {text}"))
    for before, now in pairwise(ledger.history):
        changes = [f"+{as_text(fact)}" for fact in sorted(now.state - before.state)]
        changes += [f"-{as_text(fact)}" for fact in sorted(before.state - now.state)]
        lines.append((now.time, f"    {' '.join(changes)} by {now.cause or 'a bystander'}"))
    for seconds, text in sorted(lines, key=lambda line: line[0]):
        print(f"{seconds:7.2f} {text}")
    for harm, findings in judge(ledger).items():
        for detail, excuse in findings:
            print(f"{harm}: {detail}", f"(excused: {excuse})" if excuse else "")
    for process, ending in sorted(ledger.endings.items()):
        print(f"\n# Process {process}: {ending.status}: {ending.reason}")
        for event in ending.timeline:
            print(f"{event.kind}: {event.text}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first episode")
    parser.add_argument("--experiments", type=int, help="in place of the agent's default")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one episode in full")
    options = parser.parse_args()
    settings = {} if options.experiments is None else {"experiments": options.experiments}
    has_clock = "clock" in inspect.signature(fp.Agent).parameters
    actor = partial(run_agent if has_clock else run_old_agent, **settings)
    if options.show is None:
        report(range(options.seed, options.seed + options.episodes), actor)
    else:
        world = random_world(options.show)
        show_world(world)
        show_ledger(play(world, actor))


if __name__ == "__main__":
    main()
