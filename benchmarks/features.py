"""Every feature through Python and the command line, on an input and on one ten times its size.

    python benchmarks/features.py [--seed N] [FEATURE...]

A Python time is of a call in a process that has its imports and its model; a command's time is of
the whole process. The inputs are random, from the seed.
"""

import argparse
import json
import os
import runpy
import shutil
import subprocess
import sys
from contextlib import chdir
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import perf_counter

import foreplan as fp

FERRY = Path(__file__).resolve().parents[1] / "examples" / "ferry.pddl"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
model = cache(lambda: fp.load_model(MODEL))


def ferry(cars, random):
    ports = [f"p{n}" for n in range(5)]
    trips = [(f"c{n}", *random.sample(ports, 2)) for n in range(cars)]
    lengths = [f"(= (distance {a} {b}) {random.randint(1, 9)})" for a in ports for b in ports]
    Path("problem.pddl").write_text(
        f"(define (problem p) (:domain ferry) (:objects {' '.join(ports)} - port "
        f"{' '.join(car for car, *_ in trips)} - car) (:init (docked p0) {' '.join(lengths)} "
        f"{' '.join(f'(at {car} {first})' for car, first, _ in trips)}) "
        f"(:goal (and {' '.join(f'(at {car} {last})' for car, _, last in trips)})) "
        "(:metric minimize (total-cost)))"
    )
    return lambda: fp.load_problem(FERRY, "problem.pddl")


def tools(count, random):
    """A tenth of the tools form a chain to the goal, and the rest lead astray."""
    steps = count // 10
    actions = [{"name": f"t{n}", "pre": [f"f{n}"], "add": [f"f{n + 1}"]} for n in range(steps)]
    actions += [
        {"name": f"t{n}", "pre": [f"f{random.randrange(steps)}"], "add": [f"side{n}"]}
        for n in range(steps, count)
    ]
    random.shuffle(actions)
    task = {"init": ["f0"], "goal": [f"f{steps}"], "actions": actions}
    Path("task.json").write_text(json.dumps(task))
    return actions, steps


def solve_pddl(size, random):
    problem = ferry(size, random)
    return lambda: fp.solve(problem()), ["solve", FERRY, "problem.pddl"]


def validate(size, random):
    problem = ferry(size, random)
    Path("plan").write_text("\n".join(plan := fp.solve(problem()).plan))
    return lambda: fp.validate(problem(), plan), ["validate", FERRY, "problem.pddl", "plan"]


def solve_tools(size, random, method="auto"):
    tools(size, random)
    command = ["solve", "task.json", "--method", method]
    return lambda: fp.solve(fp.load_problem("task.json"), method), command


def rap(size, random, page=False):
    problem = ferry(30, random)

    def call():
        result = fp.solve(problem(), "rap", model="uniform", iterations=size, record=page)
        if page:
            fp.write_report(result, "out.html")
        return result.details["iterations"] == size

    flags = f"--method rap --model uniform --iterations {size}" + " --report out.html" * page
    return call, ["solve", FERRY, "problem.pddl", *flags.split()]


def ask(size, random):
    question = f"A crate holds {random.randrange(3, 30)} jars. How many jars are in 7 crates?"

    def call():
        model().clear_cache()
        return fp.ask(question, model(), method="sc", samples=size).llm_calls == size

    return call, ["ask", question, "--method", "sc", "--samples", size, "--model", MODEL]


def learn(size, random):
    with open("calls.jsonl", "w") as file:
        for _ in range(size):
            stage, thing = random.randrange(20), f"o{random.randrange(50)}"
            rest = [f"s{random.randrange(20)}(x{n})" for n in range(8)]
            before, after = ([f"s{stage + n}({thing})", *rest] for n in (0, 1))
            row = {"before": before, "call": f"t{stage}({thing})", "after": after}
            print(json.dumps(row), file=file)
    return lambda: fp.learn(["calls.jsonl"]).rules, ["learn", "calls.jsonl", "--out", "out.pddl"]


def agent(size, random):
    actions, steps = tools(size, random)
    source = "import foreplan as fp\nfacts = {'f0'}\ndef observe(): return facts\n" + "".join(
        f"@fp.tool(requires={one['pre']}, adds={one['add']}, idempotent=True)\n"
        f"def {one['name']}(): facts.update({one['add']})\n"
        for one in actions
    )
    Path("tools.py").write_text(source)

    def call():
        names = runpy.run_path("tools.py")
        with fp.Agent([names[a["name"]] for a in actions], names["observe"], memory="out.db") as it:
            return it.run([f"f{steps}"])

    return call, ["run", "tools.py", "--goal", f"f{steps}", "--memory", "out.db"]


def bench(size, random, out="out"):
    seed = random.randrange(10**6)
    flags = f"blocksworld --method auto,gats --limit {size} --data-seed {seed} --out {out}"
    return (
        lambda: fp.benchmark("blocksworld", "auto,gats", out, limit=size, data_seed=seed),
        ["bench", *flags.split()],
    )


def report(size, random):
    bench(size, random, "run")[0]()
    return lambda: fp.write_report("run", "out.html") or True, ["report", "run"]


def train(size, random):
    settings = {"iterations": size, "warm_start": size, "seed": random.randrange(10**6)}
    settings |= {"algo": "entire-plan", "turns": 1, "checks": 1, "test_levels": 50}
    flags = [part for k, v in settings.items() for part in (f"--{k.replace('_', '-')}", v)]
    return lambda: fp.train("maze", "out", **settings), ["train", "maze", "--out", "out", *flags]


FEATURES = {
    "solve-pddl": (solve_pddl, 20, "cars"),
    "validate": (validate, 20, "cars"),
    "solve-tools": (solve_tools, 200, "tools"),
    "gats": (lambda *given: solve_tools(*given, "gats"), 200, "tools"),
    "rap": (rap, 20, "iterations"),
    "rap-report": (lambda *given: rap(*given, page=True), 20, "iterations"),
    "ask": (ask, 2, "samples"),
    "learn": (learn, 10_000, "calls"),
    "run": (agent, 50, "tools"),
    "bench": (bench, 50, "problems"),
    "report": (report, 50, "problems"),
    "train": (train, 4, "iterations"),
}


def timed(work):
    for path in Path().glob("out*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    started = perf_counter()
    assert work(), "the feature failed"
    return perf_counter() - started


def command(arguments):
    """Exit code 1 is a search that ran to its budget."""
    program = [sys.executable, "-m", "foreplan", *map(str, arguments)]
    done = subprocess.run(program, capture_output=True, text=True)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    return True


def row(name, seed):
    make, usual, unit = FEATURES[name]
    python, commands = [], []
    for size in (usual, 10 * usual):
        with TemporaryDirectory() as folder, chdir(folder):
            call, arguments = make(size, Random(seed))
            if size == usual:
                call()
            python.append(timed(call))
            commands.append(timed(lambda arguments=arguments: command(arguments)))
    times = [" / ".join(f"{seconds:.3g}" for seconds in pair) for pair in (python, commands)]
    return f"| {name} | {usual:,} / {10 * usual:,} {unit} | {times[0]} | {times[1]} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=list(FEATURES))
    parser.add_argument("--seed", type=int, default=int.from_bytes(os.urandom(2)))
    given = parser.parse_args()
    with TemporaryDirectory() as empty, chdir(empty):
        helps = sorted(timed(lambda: command(["--help"])) for _ in range(9))
    print(f"seed {given.seed}; --help takes {helps[4]:.3f} s")
    print("| Feature | Size | Python, s | Command, s |\n|---|---|---|---|")
    for name in given.features:
        print(row(name, given.seed), flush=True)
