"""The agent: recovery from faults, `kill -9`, and the time that its loop takes.

python benchmarks/agent.py [faults] [kills] [speed] [ageing] [scale] [timelines] [--seed N]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import nullcontext
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from random import Random
from resource import RUSAGE_SELF, getrusage
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import foreplan as fp
from foreplan.strips.native import MACHINE_CODE
from foreplan.tasks.tools.worlds import execute, random_world

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from faults import World, is_reachable, random_task, stays_reachable  # noqa: E402
from sandbox import machines  # noqa: E402


def faults(first_seed):
    for experiments in (0, 20):
        print(f"experiments={experiments}")
        recovery(first_seed, experiments)


def recovery(first_seed, experiments):
    """Until 1,000 episodes have had no dead end. The others are run too, and counted apart."""
    kept, others = Counter(), Counter()
    for seed in count(first_seed):
        task = random_task(seed)
        world, tally = World(task, seed), kept if stays_reachable(task) else others
        outcome = world.agent(experiments=experiments).run(task["goal"])
        missed = not outcome and is_reachable(task, world.state)
        tally.update(
            episodes=1,
            solved=bool(outcome),
            false_successes=bool(outcome) and not world.reached,
            met_a_fault=any(step.status != "done" for step in outcome.steps),
            stopped_with_the_goal_reachable=missed,
            calls=len(world.calls),
            asked=bool(world.questions),
        )
        if missed and experiments:
            print(f"  seed {seed}, {task['faults']}: {outcome.status}: {outcome.reason}")
        if kept["episodes"] == 1000:
            break
    print("  the goal stays reachable:", json.dumps(kept))
    print("  some calls may lose the goal:", json.dumps(others))


def timelines(first_seed):
    """Every event of 200 fault tasks, without its time. To compare two versions by diff."""
    for seed in range(first_seed, first_seed + 200):
        task = random_task(seed)
        outcome = World(task, seed).agent(experiments=20).run(task["goal"])
        print(f"seed {seed}, {task['faults']}: {outcome.status}")
        for event in outcome.timeline:
            print(f"  {event.kind}: {event.text}")


def kills(seed):
    with TemporaryDirectory() as folder:
        subprocess.run([sys.executable, TESTS / "killed.py", folder, "200", str(seed)], check=True)


def ladder(episode, parameter, others=0):
    """100 stages with two tools each, so that the goal may depend on all 200."""
    term = "(?item)" * parameter
    state, broken = {f"s0{'(a)' * parameter}"}, set(range(episode % 10, 100, 10))
    state.update(f"file(f{number})" for number in range(others))

    def make(stage, spare):
        def move(item):
            if spare or stage not in broken:
                state.remove(f"s{stage}{item}")
                state.add(f"s{stage + 1}{item}")

        return fp.tool(
            (lambda item: move(f"({item})")) if parameter else lambda: move(""),
            name=f"{'spare' if spare else 'main'}_{stage}",
            requires=[f"s{stage}{term}"],
            adds=[f"s{stage + 1}{term}"],
            removes=[f"s{stage}{term}"],
            cost=1 + spare,
            idempotent=True,
        )

    tools = [make(stage, spare) for stage in range(100) for spare in (0, 1)]
    return tools, state.copy, [f"s100{'(a)' * parameter}"]


def workflows(episode, undeclared):
    """A world of 200 or more typed tools, in which every third call fails.

    If `undeclared`, every other tool has no rules, but five logged calls.
    """
    world = random_world(episode % 5, 200)
    truth = world.episode(episode)
    state, calls = [frozenset(truth.init)], count(1)

    def make(one, has_rules):
        def call(*arguments):
            if next(calls) % 3:
                state[0] = execute(truth, state[0], (one["name"], *arguments)) or state[0]

        names = one["parameters"]
        function = (lambda x, y: call(x, y)) if names[1:] else lambda x: call(x)

        def renamed(facts):
            for name, letter in zip(names, "xy", strict=False):
                facts = [fact.replace(f"?{name})", f"?{letter})") for fact in facts]
            return facts

        keys = {"requires": "pre", "adds": "add", "removes": "del"}
        rules = {key: renamed(one[old]) for key, old in keys.items() if has_rules}
        marks = {"cost": one["cost"], "idempotent": True, "irreversible": False, **rules}
        return fp.tool(function, name=one["name"], **marks)

    tools = [make(one, not undeclared or at % 2) for at, one in enumerate(world.tools)]
    logs = []
    for one in world.tools[::2] if undeclared else ():
        action = truth.domain.actions[one["name"]]
        for number in range(5):
            call = (action.name, *[f"{name}{number}" for name in one["parameters"]])
            held = [*action.precondition, *[change for change in action.effect if not change.holds]]
            before = frozenset(literal.under(action.binding(call[1:])).atom for literal in held)
            logs.append((before, call, execute(truth, before, call)))
    return tools, lambda: state[0], [atom for atom, _ in truth.goal], logs


def speed(seed):
    """From the timeline: a replan runs from the surprising step's event to the new plan's."""
    worlds = {
        "ladder, no parameters": lambda n: (*ladder(n, False), []),
        "ladder, one parameter": lambda n: (*ladder(n, True), []),
        "ladder, 1,000 other facts": lambda n: (*ladder(n, True, 1000), []),
        "workflows, declared": lambda n: workflows(n, False),
        "workflows, half learned": lambda n: workflows(n, True),
    }
    for name, make in worlds.items():
        times = {"first plan": [], "replan": [], "step": []}
        solved, episodes = 0, 20
        for episode in range(seed, seed + episodes):
            tools, observe, goal, logs = make(episode)
            with TemporaryDirectory() as folder:
                with fp.Agent(
                    tools, observe, memory=Path(folder, "agent.db"), backoff=0, within=0
                ) as agent:
                    for seen in logs:
                        agent.knowledge.observe(*seen)
                    outcome = agent.run(goal, max_steps=200)
                solved += bool(outcome)
            events = [event for event in outcome.timeline if event.kind != "learned"]
            times["first plan"].append(events[0].at)
            for last, event in pairwise(events):
                if event.kind in times:
                    own = event.step.seconds if event.step else 0
                    times[event.kind].append(event.at - last.at - own)
        print(f"{name}: {len(tools)} tools, {solved} of {episodes} solved")
        for kind, some in times.items():
            middle, high = median(some), quantiles(some, n=20, method="inclusive")[-1]
            print(f"  {kind}: median {1e3 * middle:.2f} ms, 95% {1e3 * high:.2f}, of {len(some)}")


def ageing(seed):
    """1,000 runs of three steps on one memory file. In every fifth, the payment raises an error."""
    state, down = set(), []

    def stage(name, needs, idempotent):
        def call(order: str):
            if name == "paid" and down:
                raise ConnectionError
            state.add(f"{name}({order})")

        rule = {"requires": [f"{needs}(?order)"], "adds": [f"{name}(?order)"]}
        return fp.tool(call, name=f"get_{name}", idempotent=idempotent, **rule)

    tools = [stage("packed", "order", True), stage("paid", "packed", False)]
    tools.append(stage("shipped", "paid", True))

    def timed(number, agent_for):
        state.clear()
        state.add(f"order(o{number})")
        down[:] = [True] if number % 5 == 4 else []
        started = time.perf_counter()
        with agent_for() as agent:
            assert bool(agent.run([f"shipped(o{number})"])) != bool(down)
        return time.perf_counter() - started

    for label in ("one agent", "a new agent for each run"):
        with TemporaryDirectory() as folder:

            def agents(name, label=label, folder=folder):
                make = partial(fp.Agent, tools, state.copy, memory=Path(folder, name), within=0)
                return partial(nullcontext, make()) if label == "one agent" else make

            old, first, later = agents("old.db"), [], []
            for number in range(1000):
                timed(number, old)
            # In turns, so that both meet the same machine. A young memory has had under 5 runs.
            for number in range(1000, 1500):
                if number % 5 == 0:
                    young = agents(f"young-{number}.db")
                first.append(timed(number, young))
                later.append(timed(number, old))
        young_ms, old_ms = 1e3 * median(first), 1e3 * median(later)
        print(f"{label}: median {young_ms:.2f} ms young, {old_ms:.2f} old: ", end="")
        print(f"{old_ms / young_ms:.2f}x; by the means {sum(later) / sum(first):.2f}x")


def crowded(seed):
    """One step of a tool with three parameters, among 100,000 facts."""
    size, random = 20_000, Random(seed)
    facts = {(kind, f"{kind}{n}") for kind in ("order", "card", "depot") for n in range(size)}
    facts.update(("owner", f"order{n}", f"user{n % 5000}") for n in range(size))
    facts.update(("holder", f"card{n}", f"user{n % 5000}") for n in range(size))

    @fp.tool(
        requires=["owner(?order, ?user)", "holder(?card, ?user)", "depot(?depot)"],
        adds=["sent(?order)"],
    )
    def send(order: str, card: str, depot: str):
        facts.add(("sent", order))

    return [send], facts, [f"sent(order{random.randrange(size)})"]


def fleet(seed):
    """50 new objects in one goal, two steps each."""
    return machines(50)


def triangle(seed):
    """A goal with three variables over 150 objects."""
    random, people = Random(seed), [f"p{n}" for n in range(150)]
    facts = {("person", name) for name in people}
    facts.update((("buyer", "seller", "broker")[n % 3], name) for n, name in enumerate(people))
    facts.update(("knows", random.choice(people[:75]), random.choice(people[75:])) for _ in people)

    @fp.tool(requires=["person(?a)", "person(?b)"], adds=["knows(?a, ?b)"], idempotent=True)
    def introduce(a: str, b: str):
        facts.add(("knows", a, b))

    goal = ["buyer(?x)", "seller(?y)", "broker(?z)"]
    return [introduce], facts, [*goal, "knows(?x, ?y)", "knows(?y, ?z)", "knows(?z, ?x)"]


def scale(seed):
    """Each in a process of its own, whose peak memory includes the world's facts."""
    for world in (crowded, fleet, triangle):
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        tools, facts, goal = world(seed)
        agent, started = fp.Agent(tools, facts.copy), time.perf_counter()
        outcome = agent.run(goal, time_limit=15)
        seconds, peak = time.perf_counter() - started, getrusage(RUSAGE_SELF).ru_maxrss >> 10
        spent = f"{len(outcome.steps)} steps, {seconds:.2f} s, {peak} MB"
        print(f"{world.__doc__} {outcome.status}, {spent}", flush=True)
        os._exit(0)


if __name__ == "__main__":
    parts = {
        "faults": faults,
        "kills": kills,
        "speed": speed,
        "ageing": ageing,
        "scale": scale,
        "timelines": timelines,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=10_000)
    given = parser.parse_args()
    MACHINE_CODE.wait()
    for part in given.parts or parts:
        started = time.perf_counter()
        parts[part](given.seed)
        print(f"{part}: {time.perf_counter() - started:.0f} s", flush=True)
