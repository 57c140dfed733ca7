"""How well `foreplan learn` does, judged by the true domains.

    python benchmarks/learning.py --data ../shared/data plans acting noise walks speed

A plan is made on the written PDDL, read back, and replayed on the true rules. `sam` needs
`--sam-python`, an interpreter with the `amlgym` package.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random
from statistics import mean, median
from time import perf_counter

import foreplan as fp
from foreplan.domain.rules import Literal, written
from foreplan.domain.terms import bound
from foreplan.learning.explorer import act
from foreplan.learning.fitting import fitted, read_usage
from foreplan.learning.learner import Learner
from foreplan.learning.logs import learn
from foreplan.learning.report import to_pddl
from foreplan.learning.rule import Rule
from foreplan.strips.ground import GroundTask
from foreplan.strips.native import MACHINE_CODE
from foreplan.strips.pddl import read_domain, read_problem
from foreplan.strips.sexpr import parse
from foreplan.system.files import Source, read_source

TIME_LIMIT = 10


class Case:
    """One AMLGym domain."""

    def __init__(self, folder):
        self.name, self.path = folder.name, folder / "domain.pddl"
        self.truth = read_domain(read_source(self.path))
        self.traces = sorted((folder / "traces").iterdir())
        self.trace_problems = sorted((folder / "trace_problems").iterdir())
        self.tests = sorted((folder / "test_problems").iterdir())


def judge(text, truth, paths):
    """Counts of plans that are valid, false and not found."""
    learned, tally = read_domain(Source("learned", text)), Counter()
    for path in paths:
        source = read_source(path)
        true = read_problem(source, truth)
        problem = read_problem(source, learned)
        result = fp.solve(problem, time_limit=TIME_LIMIT)
        try:
            tally[
                "none" if not result else "valid" if fp.validate(true, result.plan) else "false"
            ] += 1
        except fp.InputError:  # A step with an argument of the wrong type.
            tally["false"] += 1
    return tally


def literals(domain):
    found = set()
    for action in domain.actions.values():
        places = {name: f"?{at}" for at, (name, _) in enumerate(action.parameters)}
        for part, some in ("pre", action.precondition), ("effect", action.effect):
            found |= {(part, action.name, bound(atom, places), holds) for atom, holds in some}
    return found


def agreement(text, truth):
    learned, true = literals(read_domain(Source("learned", text))), literals(truth)
    groups = {"learned": learned, "true": true, "both": learned & true}
    return Counter((name, one[0]) for name, group in groups.items() for one in group)


def row(label, runs):
    """`runs` holds a name, the learned text, the true domain and the test problems."""
    total, misses = Counter(), Counter()
    for name, text, truth, tests in runs:
        tally = judge(text, truth, tests)
        total += tally + agreement(text, truth)
        misses.update({f"{name} {kind}": tally[kind] for kind in ("none", "false") if tally[kind]})
    scores = [
        f"{total['both', part] / total['learned', part]:.2f} / "
        f"{total['both', part] / total['true', part]:.2f}"
        for part in ("pre", "effect")
    ]
    tried = total["valid"] + total["false"] + total["none"]
    print(f"| {label} | {total['valid']} / {tried} | {total['false']} | {' | '.join(scores)} |")
    print(f"  missed: {dict(misses)}", file=sys.stderr)


def header():
    print("\n| Evidence | Solved | False plans | Preconditions P / R | Effects P / R |")
    print("|---|---|---|---|---|")


def plans(cases, given):
    def unsigned(case):
        learner = learn(case.traces)
        return to_pddl(learner, fitted(learner, read_usage(case.trace_problems + case.tests)))

    header()
    for label, make in {
        "10 traces": lambda case: to_pddl(learn(case.traces, case.truth)),
        "the first trace": lambda case: to_pddl(learn(case.traces[0], case.truth)),
        "10 traces, `--problem` for a signature": unsigned,
    }.items():
        row(label, [(case.name, make(case), case.truth, case.tests) for case in cases])


def true_world(problem):
    state = frozenset(problem.init)

    def execute(step):
        nonlocal state
        after = Rule(problem.domain.actions[step[0]], support=1).predict(state, step[1:])
        state = state if after is None else after
        return state, after is not None

    return execute


def acting(cases, given):
    """Each problem starts from the one trace alone, and the world is never reset."""
    print("\n| Trace | Reached | Calls, median / most | Failed calls, mean / most |")
    print("|---|---|---|---|")
    for trace in given.traces:
        episodes = []
        for case in cases:
            for path in case.tests:
                true = fp.load_problem(case.path, path)
                learner = learn(case.traces[trace], case.truth)
                episode = act(learner, true.init, true.goal, true_world(true), true.objects)
                episodes.append(episode)
                if not episode:
                    print(f"  missed: {path.name} in {len(episode.calls)} calls", file=sys.stderr)
        calls, failed = [len(one.calls) for one in episodes], [one.failures for one in episodes]
        print(
            f"| {trace} | {sum(map(bool, episodes))} / {len(episodes)} | "
            f"{median(calls):.0f} / {max(calls)} | {mean(failed):.1f} / {max(failed)} |"
        )


def read_trace(path):
    parts = parse(read_source(path))[0][1:]
    return [set(map(tuple, one[1:])) for one in parts[::2]], [tuple(a[1]) for a in parts[1::2]]


def corrupt(states, random, share=0.05):
    """Drop a fact, or add a false one made of the predicates and objects seen in each place."""
    places = {}
    for fact in sorted(set().union(*states)):
        columns = places.setdefault(fact[0], [{} for _ in fact[1:]])
        for column, name in zip(columns, fact[1:], strict=True):
            column[name] = None
    for state in states:
        if random.random() < share:
            wrong = random.choice(sorted(state))
            for _ in range(100 * random.randrange(2)):
                name = random.choice(list(places))
                made_up = (name, *[random.choice(list(column)) for column in places[name]])
                if made_up not in state:
                    wrong = made_up
                    break
            state = state ^ {wrong}
        yield state


def from_traces(signature, traces, random=None):
    learner = Learner(signature)
    for states, calls in traces:
        states = list(corrupt(states, random)) if random else states
        for before, call, after in zip(states, calls, states[1:], strict=False):
            learner.observe(before, call, after)
    return to_pddl(learner)


def noise(cases, given):
    header()
    traces = {case: list(map(read_trace, case.traces)) for case in cases}
    for seed in given.seeds:
        runs = [
            (case.name, from_traces(case.truth, traces[case], Random(seed)), case.truth, case.tests)
            for case in cases
        ]
        row(f"10 traces, 5% of states wrong, seed {seed}", runs)


def random_walk(problem, steps, random):
    """Picks an action, then its arguments, so that rare actions get their turn."""
    task, states, calls = GroundTask(problem), [frozenset(problem.init)], []
    for _ in range(steps):
        true, moves = {task.literal(Literal(fact)) for fact in states[-1]}, {}
        for operator in range(len(task)):
            if all((need & ~1 in true) != need & 1 for need in task.pre.of(operator)):
                moves.setdefault(task.step(operator)[0], []).append(task.step(operator))
        if not moves:
            break
        calls.append(step := random.choice(moves[random.choice(list(moves))]))
        states.append(
            Rule(problem.domain.actions[step[0]], support=1).predict(states[-1], step[1:])
        )
    return states, calls


def walks(cases, given):
    """Two walks of 100 steps in each of a domain's 4 smallest problems. The test adds the fifth."""
    header()
    clean, noisy = [], []
    for folder in sorted(path for path in (given.data / "ipc").iterdir() if path.is_dir()):
        path, random = folder / "domain.pddl", Random(0)
        truth = read_domain(read_source(path))
        tests = sorted(set(folder.glob("*.pddl")) - {path}, key=lambda p: (p.stat().st_size, p))[:5]
        traces = [random_walk(fp.load_problem(path, one), 100, random) for one in tests[:4] * 2]
        clean.append((folder.name, from_traces(truth, traces), truth, tests))
        noisy.append((folder.name, from_traces(truth, traces, random), truth, tests))
    row("IPC, 8 random walks", clean)
    row("IPC, 8 random walks, 5% of states wrong", noisy)


_MEASURED = """
import re, sys, time
start = time.perf_counter()
from foreplan.cli import main
main(sys.argv[1:])
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - start, peak)
"""


def speed(cases, given):
    """Blocksworld's traces over and over, each time with new names for the blocks."""
    case = next(case for case in cases if case.name == "blocksworld")
    lines = [
        json.dumps(
            {
                "before": sorted(map(written, before)),
                "call": written(call),
                "after": sorted(map(written, after)),
                "success": True,
            }
        )
        for states, calls in map(read_trace, case.traces)
        for before, call, after in zip(states, calls, states[1:], strict=False)
    ]
    print("\n| Lines | Size | Seconds | Peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        for size in (100_000, 1_000_000):
            with log.open("w") as file:
                for number in range(size):
                    turn, at = divmod(number, len(lines))
                    print(lines[at].replace(" b", f" r{turn}b"), file=file)
            command = [sys.executable, "-c", _MEASURED, "learn", log, "--out", f"{folder}/out"]
            seconds, peak = map(float, subprocess.check_output(command).split())
            megabytes = log.stat().st_size / 1e6
            print(f"| {size:,} | {megabytes:.0f} MB | {seconds:.1f} | {peak / 1024:.0f} MiB |")


# The package's `algorithms/__init__.py` imports every learner, and with them torch. SAM's own
# module needs none of that.
_SAM = """
import importlib.util, json, sys, time, types
package = types.ModuleType("amlgym.algorithms")
root = importlib.util.find_spec("amlgym").submodule_search_locations[0]
package.__path__ = [root + "/algorithms"]
sys.modules[package.__name__] = package
from amlgym.algorithms.SAM import SAM
start = time.perf_counter()
text = SAM().learn(sys.argv[1], sys.argv[2:])
print(json.dumps([text, time.perf_counter() - start]))
"""


def sam(cases, given):
    """Both learners are timed from the files to the PDDL text, imports aside."""
    header()
    for count in given.counts:
        runs, theirs, ours = [], 0.0, 0.0
        for case in cases:
            files = [path.resolve() for path in (case.path, *case.traces[:count])]
            with tempfile.TemporaryDirectory() as folder:
                output = subprocess.check_output([given.sam_python, "-c", _SAM, *files], cwd=folder)
            text, seconds = json.loads(output.splitlines()[-1])
            start = perf_counter()
            to_pddl(learn(files[1:], files[0]))
            theirs, ours = theirs + seconds, ours + perf_counter() - start
            runs.append((case.name, text, case.truth, case.tests))
        print(f"{count} traces: SAM {theirs:.2f} s, foreplan {ours:.2f} s, {theirs / ours:.1f}x")
        if not given.time_only:
            row(f"SAM, {count} traces", runs)


def main():
    parts = {part.__name__: part for part in (plans, acting, noise, walks, speed, sam)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, required=True, help="holds amlgym/ and ipc/")
    parser.add_argument("--domains", nargs="+", help="only these AMLGym domains")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5), help="for noise")
    parser.add_argument("--traces", nargs="+", type=int, default=[0], help="for acting")
    parser.add_argument("--counts", nargs="+", type=int, default=[10, 1], help="traces for sam")
    parser.add_argument("--sam-python")
    parser.add_argument("--time-only", action="store_true", help="do not plan on SAM's domains")
    given = parser.parse_args()
    folders = sorted(path for path in (given.data / "amlgym").iterdir() if path.is_dir())
    cases = [Case(path) for path in folders if path.name in (given.domains or [path.name])]
    MACHINE_CODE.wait()
    for part in given.parts:
        parts[part](cases, given)


if __name__ == "__main__":
    main()
