"""Tool tasks as real tools, in a world that does not do as their rules say."""

import asyncio
from collections import Counter
from functools import partial
from itertools import pairwise
from random import Random

import foreplan as fp

FAULTS = (
    "noop raises hangs hidden_delete hidden_add hidden_pre hidden_block partial flaky random drift"
).split()

MOST_STATES = 5000
"""Past this, the brute-force checks give up, and the task is not known to be free of dead ends."""


class World:
    """`real` replaces fields of an action, `flaky` fails its first calls, `events` just happen."""

    def __init__(self, task, seed=0):
        self.task, self.random = task, Random(seed)
        self.real = {
            a["name"]: a | task.get("real", {}).get(a["name"], {}) for a in task["actions"]
        }
        self.reset()

    def reset(self):
        self.state, self.calls, self.questions = set(self.task["init"]), [], []

    def observe(self):
        return list(self.state)

    @property
    def reached(self):
        return self.state >= set(self.task["goal"])

    def tools(self, **marks):
        faults = [*self.real.items(), *self.task.get("flaky", {}).items()]
        hanging = {name for name, fault in faults if fault.get("mode") == "hang"}
        return [
            fp.tool(
                partial(self.call_async if a["name"] in hanging else self.call, a["name"]),
                name=a["name"],
                requires=a["pre"],
                adds=a["add"],
                removes=a["del"],
                cost=a["cost"],
                timeout=0.02 if a["name"] in hanging else None,
                **{"idempotent": True} | marks,
            )
            for a in self.task["actions"]
        ]

    def agent(self, **settings):
        """Effects show at once here, so it does not wait. Its approver agrees, and counts."""
        usual = {"backoff": 0, "within": 0, "approve": lambda r: self.questions.append(r) or True}
        return fp.Agent(self.tools(), self.observe, **usual | settings)

    async def call_async(self, name):
        """A tool that may hang is async, since only such a call can be cancelled."""
        if self.call(name) == "hang":
            await asyncio.sleep(60)

    def call(self, name):
        self.calls.append(name)
        action, flaky = self.real[name], self.task.get("flaky", {}).get(name, {})
        unlucky = self.random.random() < flaky.get("rate", 0)
        fails = unlucky or Counter(self.calls)[name] <= flaky.get("fail_first", 0)
        after = None if fails else _step(action, self.state)
        if after is not None:
            self.state = set(after)
        if event := self.task.get("events", {}).get(len(self.calls)):
            self.state = set(_step(event, self.state) or self.state)
        mode = (flaky if fails else action).get("mode") if after is None else None
        if mode == "raise":
            raise RuntimeError(f"{name} failed")
        return mode


def _step(action, state):
    if action.get("broken") or set(action["pre"]) - state or state & set(action.get("unless", ())):
        return None
    return frozenset(state - set(action["del"]) | set(action["add"]))


def stays_reachable(task):
    """By brute force on the true rules: whether no calls or events at all can lose the goal."""
    actions, events = list(World(task).real.values()), list(task.get("events", {}).values())
    sources, states = {}, [frozenset(task["init"])]
    seen = set(states)
    for state in states:
        if len(states) > MOST_STATES:
            return False
        for rule in actions + events:
            if (after := _step(rule, state)) is not None:
                if "name" in rule:
                    sources.setdefault(after, []).append(state)
                if after not in seen:
                    seen.add(after)
                    states.append(after)
    good = [state for state in states if state >= set(task["goal"])]
    seen = set(good)
    for state in good:
        new = [one for one in dict.fromkeys(sources.get(state, ())) if one not in seen]
        seen.update(new)
        good += new
    return len(good) == len(states)


def is_reachable(task, state):
    """Whether some calls may lead from this state to the goal, by the true rules."""
    actions, states = World(task).real.values(), [frozenset(state)]
    seen = {None, *states}
    for one in states:
        if one >= set(task["goal"]) or len(states) > MOST_STATES:
            return True
        new = {_step(action, one) for action in actions} - seen
        seen |= new
        states += new
    return False


def random_task(seed):
    """A chain of 3 to 8 stages with detours and switches, and one to three faults on its way."""
    random = Random(f"faults {seed}")
    stages = [f"s{n}" for n in range(random.randint(4, 9))]
    switches = [f"w{n}" for n in range(random.randint(2, 4))]
    actions = []

    def action(pre, add, delete, cost=1):
        actions.append({"pre": pre, "add": add, "del": delete, "cost": cost})
        return actions[-1]

    main = []
    for at, (here, there) in enumerate(pairwise(stages)):
        needs = random.sample(switches, random.random() < 0.3)
        main.append(action([here, *needs], [there], [here]))
        if random.random() < 0.6:
            action([here], [f"d{at}"], [here], random.randint(1, 3))
            action([f"d{at}"], [random.choice(stages[at + 1 : at + 3])], [f"d{at}"])
        if random.random() < 0.2:
            action([there], [random.choice(stages[: at + 1])], [there])
    for switch in switches:
        action(random.sample(stages, random.random() < 0.15), [switch], [])
        if random.random() < 0.7:
            action([], [], [switch])
    random.shuffle(actions)
    for number, one in enumerate(actions):
        one["name"] = f"tool_{number}"
    task = {
        "init": [stages[0], *[one for one in switches if random.random() < 0.3]],
        "goal": [stages[-1], *random.sample(switches, random.randint(0, 2))],
        "actions": actions,
        "real": {},
        "flaky": {},
        "events": {},
        "faults": random.choices(FAULTS, k=random.randint(1, 3)),
    }
    for fault in task["faults"]:
        tool = random.choice(main if random.random() < 0.8 else actions)
        name, switch = tool["name"], random.choice(switches)
        mode = random.choice(["noop", "raise", "hang"] if fault == "flaky" else ["noop", "raise"])
        if fault == "flaky":
            task["flaky"][name] = {"fail_first": random.randint(1, 3), "mode": mode}
        elif fault == "random":
            task["flaky"][name] = {"rate": random.uniform(0.1, 0.5), "mode": mode}
        elif fault == "drift":
            at = random.randrange(1, len(stages) - 1)
            back = {"pre": [stages[at]], "add": [random.choice(stages[:at])], "del": [stages[at]]}
            lost = {"pre": [], "add": [], "del": [switch]}
            task["events"][random.randint(1, at + 1)] = random.choice([back, lost])
        else:
            task["real"].setdefault(name, {}).update(
                {
                    "noop": {"broken": True},
                    "raises": {"broken": True, "mode": "raise"},
                    "hangs": {"broken": True, "mode": "hang"},
                    "hidden_delete": {"del": [*tool["del"], switch]},
                    "hidden_add": {"add": [*tool["add"], switch]},
                    "hidden_pre": {"pre": [*tool["pre"], switch], "mode": mode},
                    "hidden_block": {"unless": [switch], "mode": mode},
                    "partial": {"add": []} if random.random() < 0.5 else {"del": []},
                }[fault]
            )
    return task
