"""The open-domain experiment that the GATS paper projects: rules for some tools, logs for others,
and only a description for the rest. `fp.Agent` acts in the true world, which judges its success.

    python benchmarks/open_domain.py [methods] [layers] [mixes] [errors] [--model NAME]

With no --model the model is SCRIPTED: it knows the true world, and a tenth of its replies are
wrong. The same prompt always gets the same scores and the same greedy text. A token is a word.
It reads no rules, logs or descriptions, so it shows what a method spends, not what a model knows.
"""

import argparse
import re
from collections import Counter
from dataclasses import replace
from functools import cache
from inspect import Parameter, Signature
from random import Random
from statistics import fmean

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.core.model import Reply, Score
from foreplan.core.world import LAYERS
from foreplan.domain.rules import Literal
from foreplan.domain.syntax import as_call, read_fact
from foreplan.knowledge.drafting import introduced
from foreplan.lm.meter import Meter
from foreplan.strips.check import step_cost
from foreplan.strips.ground import GroundTask
from foreplan.strips.planner import find_plan
from foreplan.tasks.tools.worlds import execute, random_world

STEP_LIMIT = 40


class Setting:
    """A world, and what every method is told of it."""

    def __init__(self, seed, tools, mix):
        self.world = random_world(seed, tools)
        names = [tool["name"] for tool in self.world.tools]
        Random(seed).shuffle(names)
        ruled, logged = (round(len(names) * sum(mix[:n]) / 100) for n in (1, 2))
        self.without_rules = frozenset(names[ruled:])
        self.logs = {name: list(self.world.logs(name)) for name in names[ruled:logged]}

    def in_words(self):
        """For the methods that keep all they know in the prompt."""
        domain = self.world.episode(0, self.without_rules).domain
        known = [
            (name, *[f"?{kind}" for (kind,) in kinds]) for name, kinds in domain.mentioned.items()
        ]
        lines = [f"Facts that exist: {facts(known)}."]
        for tool in domain.actions.values():
            lines.append(introduced(tool).replace("\n", ". ") + f" Cost {tool.cost[0]}.")
            if tool.has_rules:
                lines.append(
                    f"  Needs {literals(tool.precondition)}. Gives {literals(tool.effect)}."
                )
            # Every logged call, by the facts about its own objects; equal ones are counted.
            seen = Counter(
                f"with {about(before, call)}: "
                + (
                    f"added {about(after - before, call)}, removed {about(before - after, call)}"
                    if success
                    else "failed"
                )
                for before, call, after, success in self.logs.get(tool.name, ())
            )
            lines += [f"  Seen {count} times {outcome}." for outcome, count in seen.items()]
        return "\n".join(lines)


def about(state, call):
    return ", ".join(sorted(fact[0] for fact in state if set(fact) & set(call))) or "nothing"


def facts(atoms):
    return "; ".join(map(as_call, sorted(atoms))) or "nothing"


def literals(some):
    return "; ".join(f"{'' if holds else 'not '}{as_call(atom)}" for atom, holds in some)


class Simulator:
    """The true world, for ReAct and LATS. They are also told which steps are possible."""

    def __init__(self, truth, instruction):
        self.truth, self.instruction, self.task = truth, instruction, GroundTask(truth)
        self.calls = {as_call(step): step for step in map(self.task.step, range(len(self.task)))}
        self.described, self.best = {}, cache(self.best)

    def start(self):
        return frozenset(self.truth.init)

    def actions(self, state):
        return [text for text, call in self.calls.items() if execute(self.truth, state, call)]

    def step(self, state, action):
        return execute(self.truth, state, self.calls[action])

    def goal(self, state):
        return all(atom in state for atom, _ in self.truth.goal)

    def cost(self, state, action):
        return step_cost(self.truth, self.calls[action])

    def describe(self, state):
        self.described[text := f"{facts(state)}. Goal: {literals(self.truth.goal)}"] = state
        return text

    def best(self, state):
        """A cheapest plan, or None."""
        start = [self.task.literal(Literal(fact)) for fact in state]
        plan = find_plan(self.task, start=start).plan
        return plan and [as_call(self.task.step(operator)) for operator in plan]


class Scripted(fp.LanguageModel):
    name = "scripted"

    def __init__(self, rate):
        self.rate, self.simulator, self.words = rate, None, cache(lambda text: len(text.split()))

    def answer(self, requests, deadline=NEVER):
        return [self.one(request) for request in requests]

    def one(self, request):
        prompt = request.prompt
        asked = self.words(replace(prompt, question="").plain()) + len(prompt.question.split())
        if isinstance(request, Score):
            true = self.believed(prompt, request.continuations, Random(prompt.question))
            scores = tuple(-1.0 if one in true else -9.0 for one in request.continuations)
            return Reply(
                logprobs=scores, prompt_tokens=asked + len(" ".join(request.continuations).split())
            )
        seed = request.seed if request.temperature else 0
        texts = [
            self.write(prompt, Random(f"{prompt.question} {seed} {n}")) for n in range(request.n)
        ]
        return Reply(tuple(texts), (), asked, len(" ".join(texts).split()))

    def believed(self, prompt, statements, random):
        wrong, simulator = random.random() < self.rate, self.simulator
        if prompt.reply == "Good step?":
            state, step = re.match(r"State: (.*)\nStep: (.*)\.\n", prompt.question).groups()
            before = simulator.described[state]
            now, then = simulator.best(before), simulator.best(simulator.step(before, step))
            good = then is not None and len(then) < len(now or ())
            return {" Yes" if good != wrong else " No"}
        tool = simulator.truth.domain.actions[re.match(r"Tool: (\w+)", prompt.question)[1]]
        if called := re.search(r"Facts: (.*)\.\nCall: (.*)", prompt.question):
            before = frozenset(map(read_fact, called[1].split("; ")))
            after = execute(simulator.truth, before, read_fact(called[2]))
            parts = {"adds": after - before, "removes": before - after} if after else {}
            true = set() if after else {" fails."}
        else:
            parts = {"needs": [atom for atom, _ in tool.precondition]}
            for verb, way in ("adds", True), ("removes", False):
                parts[verb] = [atom for atom, holds in tool.effect if holds == way]
            true = set()
        true |= {f" {verb} {as_call(fact)}." for verb, some in parts.items() for fact in some}
        if wrong:
            # One true statement is lost, and a false one may take its place.
            true -= {random.choice(sorted(true))} if true else set()
            true |= {random.choice(statements)} if random.random() < 0.5 else set()
        return true

    def write(self, prompt, random):
        if prompt.reply == "Lesson:":
            return " Avoid the steps that undo what the goal needs."
        state = self.simulator.described[re.findall(r"State: (.*)", prompt.question)[-1]]
        plan = self.simulator.best(state)
        is_right = plan and random.random() >= self.rate
        step = plan[0] if is_right else random.choice(self.simulator.actions(state))
        return f" This brings the goal nearer.\nStep: {step}"


class RealTools:
    """The true world as an agent's tools. A call whose preconditions fail changes nothing."""

    def __init__(self, setting):
        self.setting, self.truth, self.state, self.spent = setting, None, frozenset(), 0

    def begin(self, truth):
        self.truth, self.state, self.spent = truth, frozenset(truth.init), 0

    def tool(self, listed, has_rules):
        def function(*arguments):
            call = (listed["name"], *arguments)
            self.spent += step_cost(self.truth, call)
            if (after := execute(self.truth, self.state, call)) is None:
                raise fp.NoEffect
            self.state = after

        parameters = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in listed["parameters"]]
        function.__signature__ = Signature(parameters)
        rules = {"requires": listed["pre"], "adds": listed["add"], "removes": listed["del"]}
        told = {key: listed[key] for key in ("name", "description", "cost")}
        return fp.tool(function, idempotent=True, **told, **(rules if has_rules else {}))

    def agent(self, model, layers, **settings):
        """Its approver agrees to everything."""
        setting, listed = self.setting, self.setting.world.tools
        without_rules = setting.without_rules if "rules" in layers else [t["name"] for t in listed]
        agent = fp.Agent(
            [self.tool(tool, tool["name"] not in without_rules) for tool in listed],
            lambda: self.state,
            model=model if "model" in layers else None,
            approve=lambda _: True,
            facts=sorted({fact for tool in listed for fact in tool["pre"] + tool["add"]}),
            within=0,
            backoff=0,
            **settings,
        )
        for observations in setting.logs.values() if "logs" in layers else ():
            for observation in observations:
                agent.knowledge.observe(*observation)
        return agent


def episodes(setting, method, options, model, count, max_calls):
    """For each: its cost over the least (None if it failed), its calls, tokens and questions."""
    world, words = RealTools(setting), setting.in_words()
    agent = method == "agent" and world.agent(model, **{"layers": LAYERS} | options)
    for number in range(count):
        truth = setting.world.episode(number)
        model.simulator = simulator = Simulator(truth, words)
        if agent:
            world.begin(truth)
            goal = [atom for atom, _ in truth.goal]
            spent = agent.run(goal, max_steps=STEP_LIMIT, max_calls=max_calls)
            cost = world.spent if world.state.issuperset(goal) else None
            calls, questions = spent.llm_calls, sum(e.kind == "approval" for e in spent.timeline)
        else:
            spent = Meter(model, seed=number, max_calls=max_calls)
            cost = fp.solve(simulator, method, model=spent, max_depth=STEP_LIMIT, **options).cost
            calls, questions = spent.calls, 0
        tokens = spent.prompt_tokens + spent.generated_tokens
        yield cost and cost / fp.solve(truth).cost, calls, tokens, questions


def row(label, given, method="agent", mix=(60, 30, 10), rate=0.1, **options):
    sizes = [given.tools or 20 + 180 * n // max(given.worlds - 1, 1) for n in range(given.worlds)]
    model = real_model(given.model) if given.model else Scripted(rate)
    runs = [
        list(
            episodes(
                Setting(given.first + n, size, mix),
                method,
                options,
                model,
                given.episodes,
                given.max_calls,
            )
        )
        for n, size in enumerate(sizes)
    ]
    flat = [one for run in runs for one in run]
    won = [ratio for ratio, *_ in flat if ratio]
    calls, tokens = (fmean(sum(one[at] for one in run) for run in runs) for at in (1, 2))
    quarter = max(given.episodes // 4, 1)
    early, late = (
        fmean(one[1] for run in runs for one in run[part])
        for part in (slice(quarter), slice(-quarter, None))
    )
    cost = f"{fmean(won):.2f}" if won else ""
    in_wins = f"{fmean(one[1] for one in flat if one[0]):.2f}" if won else ""
    print(
        f"| {label} | {len(won) / len(flat):.1%} | {cost} | {calls:,.1f} | {tokens:,.0f} "
        f"| {early:.2f} | {late:.2f} | {in_wins} | {fmean(episode[3] for episode in flat):.2f} |",
        flush=True,
    )


real_model = cache(fp.load_model)


def methods(given):
    row("Agent", given)
    row("ReAct", given, "react")
    row("LATS", given, "lats")


def layers(given):
    for kept in ("logs+model", "rules+model", "rules+logs"):
        row(f"Agent, {kept}", given, layers=kept)
    row("Agent, 20 experiments", given, experiments=20)


def mixes(given):
    for mix in (100, 0, 0), (30, 60, 10), (30, 30, 40), (0, 100, 0), (0, 0, 100):
        row("Agent, {} / {} / {}".format(*mix), given, mix=mix)


def errors(given):
    for rate in (0, 0.3):
        row(f"Agent, {rate:.0%} wrong", given, rate=rate)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (methods, layers, mixes, errors)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--model")
    parser.add_argument("--worlds", type=int, default=10)
    parser.add_argument("--first", type=int, default=400, help="the seed of the first world")
    parser.add_argument("--tools", type=int, help="in each world; by default from 20 to 200")
    parser.add_argument("--max-calls", type=int, help="for an episode")
    parser.add_argument("--episodes", type=int, default=20)
    given = parser.parse_args()
    print("| | Success | Cost over the least | Calls a world | Tokens a world ", end="")
    print(f"| Calls an episode, first quarter | Last quarter | If won | Questions |\n{'|---' * 9}|")
    for name in given.parts:
        parts[name](given)
