"""Planning with rules, beside Fast Downward and ENHSP in the same run.

python benchmarks/planning.py --data DATA [ipc] [adl] [planbench] [tools] [rap] [scale]
                              [hard] [optimal] [long] [derived] [numeric]
                              [--enhsp sat-hmrphj,sat-hadd,default]

The part `numeric` needs Java and `pip install up-enhsp`, which at 65 MB is in no extra.
"""

import argparse
import json
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from random import Random
from statistics import mean, median
from time import perf_counter

import foreplan as fp
from foreplan.strips.native import MACHINE_CODE

LIMIT = 10
HOUSE = Path(__file__).resolve().parents[1] / "examples" / "house.pddl"
DOWNWARD = Path(find_spec("up_fast_downward").origin).parent / "downward" / "fast-downward.py"


def timed(function, *arguments):
    started = perf_counter()
    return function(*arguments), perf_counter() - started


def output_of(*command):
    """Empty if the command and its children had to be killed at the limit."""
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, text=True, start_new_session=True
        )
        try:
            return process.communicate(timeout=LIMIT)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return ""


def downward(*files, alias="lama-first"):
    output = output_of(sys.executable, DOWNWARD, "--alias", alias, *files)
    found = re.search(r"Plan cost: (\d+)", output)
    return found and int(found[1])


def downward_optimal(*files):
    return downward(*files, alias="seq-opt-lmcut")


def enhsp(configuration):
    if not (package := find_spec("up_enhsp")):
        sys.exit("The part numeric needs Java, and ENHSP: pip install up-enhsp")
    jar = Path(package.origin).parent / "ENHSP" / "enhsp.jar"

    def planner(domain, problem):
        """The cost is what its search counted, which may be steps and not the metric."""
        files = "-o", domain, "-f", problem
        chosen = () if configuration == "default" else ("-planner", configuration)
        output = output_of("java", "-jar", jar, *files, *chosen)
        found = re.search(r"Metric \(Search\):\s*(\S+)", output)
        return float(found[1]) if found and "Problem Solved" in output else None

    planner.__name__ = f"ENHSP {configuration}"
    return planner


def command_line(*files):
    output = output_of(Path(sys.executable).with_name("foreplan"), "solve", *files, "--json")
    return json.loads(output)["cost"] if output else None


def command_line_optimal(*files):
    return command_line(*files, "--optimal")


def in_process(*files):
    return fp.solve(fp.load_problem(*files), time_limit=LIMIT).cost


def compare(pairs, *planners):
    """The planners take turns on each problem, so that all see the same machine."""
    rows = [[timed(planner, *pair) for planner in planners] for pair in pairs]
    shared = [row for row in rows if all(cost is not None for cost, _ in row)]
    print(f"| {len(rows)} problems | Solved | Total s | Median ms | Speed-up |", end="")
    print(f" Cost of the {len(shared)} that all solve | Their total s |\n{'|---' * 7}|")
    for column, planner in enumerate(planners):
        solved = sum(row[column][0] is not None for row in rows)
        seconds = [row[column][1] for row in rows]
        ratio = sum(row[0][1] for row in rows) / sum(seconds)
        cost, easy = (sum(row[column][at] for row in shared) for at in (0, 1))
        print(
            f"| {planner.__name__} | {solved} | {sum(seconds):.2f} | {1000 * median(seconds):.1f} "
            f"| {ratio:.1f}x | {cost} | {easy:.2f} |"
        )
    return rows


def problems_in(folder):
    """Each with its domain."""
    problems = sorted(p for p in folder.glob("*/*.pddl") if not p.name.endswith("domain.pddl"))
    own = {problem: problem.with_name(f"{problem.stem}-domain.pddl") for problem in problems}
    return [(own[p] if own[p].exists() else p.with_name("domain.pddl"), p) for p in problems]


def by_domain(pairs, rows):
    """For each planner the problems solved, and the summed cost of those that all solve."""
    domains = defaultdict(list)
    for (_, problem), row in zip(pairs, rows, strict=True):
        domains[problem.parent.name].append([cost for cost, _ in row])
    for domain, costs in domains.items():
        solved = [len(column) - column.count(None) for column in zip(*costs, strict=True)]
        shared = zip(*[row for row in costs if None not in row], strict=True)
        print(f"{domain}: solved {solved}, at cost {[round(sum(column), 1) for column in shared]}")


def beside_peers(pairs, *peers, ours=command_line):
    """The table, then what each domain gave, and the time on what foreplan and one peer solve."""
    rows = compare(pairs, *peers, ours)
    by_domain(pairs, rows)
    for column, peer in enumerate(peers):
        both = [row for row in rows if None not in (row[column][0], row[-1][0])]
        its, our = (sum(row[at][1] for row in both) for at in (column, -1))
        print(f"The {len(both)} shared with {peer.__name__}: its {its:.1f} s, our {our:.1f} s")
    return rows


def numeric(data, configurations):
    beside_peers(problems_in(data / "numeric"), *map(enhsp, configurations))


def derived(data):
    beside_peers(problems_in(data / "derived"), downward)


def ipc(data):
    pairs = problems_in(data / "ipc")
    by_domain(pairs, compare(pairs, downward, command_line, in_process))


def hard(data):
    beside_peers(problems_in(data / "ipc_hard"), downward)


def optimal(data):
    pairs = problems_in(data / "ipc") + problems_in(data / "ipc_hard")
    rows = beside_peers(pairs, downward_optimal, ours=command_line_optimal)
    for (_, problem), ((its, waited), (our, took)) in zip(pairs, rows, strict=True):
        if its is not None and (our != its or took > 2 * waited):
            name = f"{problem.parent.name} {problem.stem}"
            print(f"{name}: its cost {its} in {waited:.2f} s, our {our} in {took:.2f} s")


def long(_):
    """Plans of 1,000 and 10,000 steps: a corridor to walk, and jobs for one machine."""
    corridor = (
        "(:predicates (at ?a) (next ?a ?b)) (:action go :parameters (?a ?b)"
        " :precondition (and (at ?a) (next ?a ?b)) :effect (and (not (at ?a)) (at ?b)))",
        "(at o0)",
        lambda n, last: (f"(next o{n} o{n - 1}) (next o{n - 1} o{n})", f"(at o{n})" * last),
        1,
    )
    jobs = (
        "(:predicates (idle) (running ?j) (done ?j))"
        " (:action start :parameters (?j) :precondition (idle)"
        " :effect (and (not (idle)) (running ?j)))"
        " (:action finish :parameters (?j) :precondition (running ?j)"
        " :effect (and (not (running ?j)) (idle) (done ?j)))",
        "(idle)",
        lambda n, last: ("", f"(done o{n})"),
        2,
    )
    for name, (rules, start, part, steps_each) in {"corridor": corridor, "jobs": jobs}.items():
        for steps in 1_000, 10_000:
            size = steps // steps_each
            init, goal = zip(*[part(n, n == size) for n in range(1, size + 1)], strict=True)
            with tempfile.TemporaryDirectory() as folder:
                files = Path(folder, "domain.pddl"), Path(folder, "problem.pddl")
                files[0].write_text(f"(define (domain d) {rules})")
                files[1].write_text(
                    f"(define (problem p) (:objects {' '.join(f'o{n}' for n in range(size + 1))})"
                    f" (:init {start} {' '.join(init)}) (:goal (and {' '.join(goal)})))"
                )
                for planner in in_process, command_line:
                    cost, seconds = min([timed(planner, *files) for _ in range(3)])
                    print(f"{name}, {planner.__name__}: {cost} steps in {seconds:.3f} s")


def adl(_):
    """Random houses of 10 to 60 rooms, with as many things to carry, under the example's rules."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {rooms: Path(folder, f"{rooms}.pddl") for rooms in range(10, 70, 10)}
        for rooms, path in paths.items():
            path.write_text(random_house(Random(rooms), rooms))
        compare([(HOUSE, path) for path in paths.values()], downward, command_line, in_process)


def random_house(random, size):
    """Each room opens off an earlier one, and so does the room with its key."""
    rooms, locked = range(size), range(3, size, 4)
    init = [f"(door r{room} r{random.randrange(room)})" for room in rooms[1:]]
    init += [f"(locked r{n}) (opens k{n} r{n}) (at k{n} r{random.randrange(n)})" for n in locked]
    init += [f"(at t{thing} r{random.choice(rooms)})" for thing in rooms]
    objects = [f"r{n} - room t{n} - thing" for n in rooms] + [f"k{n} - key" for n in locked]
    return (
        f"(define (problem p) (:domain house) (:objects {' '.join(objects)})"
        f" (:init (robot r0) {' '.join(init)})"
        " (:goal (forall (?t - thing) (at ?t r0))))"
    )


def planbench(data):
    folder = data / "planbench" / "blocksworld"
    pairs = [(folder / "domain.pddl", problem) for problem in sorted(folder.glob("*/*.pddl"))]
    compare(pairs, downward, in_process)


def tools(data):
    lines = (data / "tools" / "wide.jsonl").read_text().splitlines()
    for method in ("auto", "gats"):
        solve = lambda line, method=method: fp.solve(fp.parse_problem(line), method)  # noqa: E731
        times = [1000 * timed(solve, line)[1] for line in lines]
        print(f"wide.jsonl, {method}: median {median(times):.1f} ms, slowest {max(times):.1f} ms")


def rap(data):
    folder = data / "planbench" / "blocksworld"
    for steps, paths in json.loads((folder / "rap_splits.json").read_text()).items():
        problems = [fp.load_problem(folder / "domain.pddl", folder / path) for path in paths]
        options = {"model": "uniform", "iterations": 20, "max_depth": int(steps)}
        shares = [
            mean(bool(fp.solve(problem, "rap", seed=seed, **options)) for problem in problems)
            for seed in range(10)
        ]
        spread = f"{mean(shares):.2f} ({min(shares):.2f} to {max(shares):.2f})"
        print(f"uniform RAP, {steps} steps: seed 0 {shares[0]:.2f}; ten seeds {spread}")


def scale(_):
    """Tool tasks with a 50-step chain among ever more tools that are of no use."""
    for size in (1_000, 10_000, 100_000):
        actions = [{"name": f"s{n}", "pre": [f"s{n}"], "add": [f"s{n + 1}"]} for n in range(50)]
        actions += [{"name": f"t{n}", "pre": ["s0"], "add": [f"t{n}"]} for n in range(size - 50)]
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump({"init": ["s0"], "goal": ["s50"], "actions": actions}, file)
            file.flush()
            (_, inside), (_, outside) = timed(in_process, file.name), timed(command_line, file.name)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{size:,} tools: {inside:.3f} s in process, {outside:.3f} s as a command, {peak} MB")


if __name__ == "__main__":
    measured = tools, ipc, hard, optimal, long, adl, planbench, rap, scale, derived, numeric
    parts = {part.__name__: part for part in measured}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--enhsp", default="sat-hmrphj", help="its configurations, with commas")
    given = parser.parse_args()
    parts["numeric"] = partial(numeric, configurations=given.enhsp.split(","))
    MACHINE_CODE.wait()
    for name in given.parts:
        parts[name](given.data.resolve())
        print(flush=True)
