"""Grounding: large problems with small goals, and competition problems, where most calls matter.

python benchmarks/grounding.py [--facts 100000] [--data DATA]

Each problem is ground both ways: for its goal, as `foreplan solve` does, and in full.
"""

import argparse
import gc
import json
from itertools import pairwise
from pathlib import Path
from random import Random
from time import perf_counter

import foreplan as fp
from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.strips.ground import GroundTask
from foreplan.strips.native import MACHINE_CODE

LIMIT = 10
BLOCKS = Path(fp.__file__).parent / "tasks" / "blocksworld" / "domain.pddl"


def pddl(domain, objects, init, goal):
    return (
        f"(define (domain d) {domain})",
        f"(define (problem p) (:objects {objects}) (:init {' '.join(init)}) (:goal (and {goal})))",
    )


def names(prefix, count):
    return " ".join(f"{prefix}{n}" for n in range(count))


def parcels(facts, random):
    """Three parcels to deliver, by any of 5 vans between 40 towns."""
    domain = """(:types parcel van town) (:predicates (at ?x ?t) (in ?p ?v) (road ?a ?b))
      (:action drive :parameters (?v - van ?a ?b - town)
        :precondition (and (at ?v ?a) (road ?a ?b)) :effect (and (not (at ?v ?a)) (at ?v ?b)))
      (:action load :parameters (?p - parcel ?v - van ?t - town)
        :precondition (and (at ?p ?t) (at ?v ?t)) :effect (and (not (at ?p ?t)) (in ?p ?v)))
      (:action drop :parameters (?p - parcel ?v - van ?t - town)
        :precondition (and (in ?p ?v) (at ?v ?t)) :effect (and (not (in ?p ?v)) (at ?p ?t)))"""
    init = [f"(at p{n} t{random.randrange(40)})" for n in range(facts)]
    init += [f"(at v{n} t{n})" for n in range(5)]
    init += [f"(road t{n} t{(n + step) % 40})" for n in range(40) for step in (1, -1, 7)]
    objects = f"{names('p', facts)} - parcel {names('v', 5)} - van {names('t', 40)} - town"
    return pddl(domain, objects, init, "(at p1 t1) (at p2 t2) (at p3 t3)")


def refunds(facts, random):
    """No types, and who placed an order is a fact that tools add."""
    count = facts // 4
    init = [f"placed(o{n}, c{random.randrange(count)})" for n in range(count)]
    init += [f"draft(d{n})" for n in range(count)]
    init += [f"{fact}(c{n}, {fact}{n})" for n in range(count) for fact in ("card", "email")]
    tools = [
        ("place", "order who at", ["draft(?order)", "email(?who, ?at)"], "placed(?order, ?who)"),
        ("verify", "who mail", ["email(?who, ?mail)"], "verified(?who)"),
        (
            "refund",
            "order who card",
            ["placed(?order, ?who)", "verified(?who)", "card(?who, ?card)"],
            "refunded(?order)",
        ),
    ]
    actions = [
        {"name": name, "parameters": parameters.split(), "pre": pre, "add": [add]}
        for name, parameters, pre, add in tools
    ]
    goal = ["refunded(o1)", "refunded(o2)"]
    return (json.dumps({"init": init, "goal": goal, "actions": actions}),)


def shop(facts, random):
    """Numbers: every purchase takes from the same cash."""
    domain = """(:predicates (reserved ?i)) (:functions (cash) (stock ?i) (price ?i))
      (:action buy :parameters (?i) :precondition (>= (cash) (price ?i))
        :effect (and (decrease (cash) (price ?i)) (increase (stock ?i) 1)))
      (:action reserve :parameters (?i) :precondition (>= (stock ?i) 2)
        :effect (and (decrease (stock ?i) 2) (reserved ?i)))"""
    items = range(facts // 2)
    init = [f"(= (stock i{n}) 0) (= (price i{n}) {random.randint(1, 9)})" for n in items]
    goal = "(reserved i1) (reserved i2)"
    return pddl(domain, names("i", len(items)), [*init, "(= (cash) 100)"], goal)


def packages(facts, random):
    """Quantifiers and a derived predicate: a package to install on one of 100 hosts."""
    domain = """(:types package host) (:predicates (needs ?p ?q) (on ?p ?h) (ready ?p ?h))
      (:derived (ready ?p - package ?h - host)
        (forall (?q - package) (imply (needs ?p ?q) (on ?q ?h))))
      (:action install :parameters (?p - package ?h - host)
        :precondition (ready ?p ?h) :effect (on ?p ?h))"""
    count = facts // 2
    init = [f"(needs p{n} p{random.randrange(n // 8)})" for n in range(8, count) for _ in "ab"]
    objects = f"{names('p', count)} - package {names('h', 100)} - host"
    return pddl(domain, objects, init, f"(on p{count - 1} h3)")


def one_hand(facts, random):
    """Putting down any box frees the hand, so the goal can need every call."""
    domain = """(:types box room) (:predicates (at ?b ?r) (here ?r) (held ?b) (free))
      (:action go :parameters (?a ?b - room)
        :precondition (here ?a) :effect (and (not (here ?a)) (here ?b)))
      (:action take :parameters (?b - box ?r - room) :precondition (and (at ?b ?r) (here ?r) (free))
        :effect (and (not (at ?b ?r)) (not (free)) (held ?b)))
      (:action put :parameters (?b - box ?r - room) :precondition (and (held ?b) (here ?r))
        :effect (and (not (held ?b)) (free) (at ?b ?r)))"""
    init = ["(free) (here r0)", *[f"(at b{n} r{random.randrange(40)})" for n in range(facts)]]
    objects = f"{names('b', facts)} - box {names('r', 40)} - room"
    return pddl(domain, objects, init, "(at b1 r1) (at b2 r2)")


def towers(facts, random):
    """Blocksworld in towers of five, with three blocks to stack."""
    blocks = [f"b{n}" for n in range(facts * 5 // 6)]
    random.shuffle(blocks)
    stacks = [blocks[at : at + 5] for at in range(0, len(blocks), 5)]
    init = [f"(ontable {stack[0]}) (clear {stack[-1]})" for stack in stacks]
    init += [f"(on {upper} {lower})" for stack in stacks for lower, upper in pairwise(stack)]
    _, problem = pddl("", " ".join(blocks), ["(handempty)", *init], "(on b1 b2) (on b2 b3)")
    return BLOCKS.read_text(), problem


def grounding(problem, goal_directed):
    gc.collect()
    started = perf_counter()
    try:
        size = f"{len(GroundTask(problem, Deadline(LIMIT), goal_directed=goal_directed)):,}"
    except (fp.InputError, OutOfBudget):
        size = "past a limit"
    return size, perf_counter() - started


def large(facts):
    print("| Problem | Reading | Actions in full | For the goal | `solve` |\n" + "|---" * 5 + "|")
    for make in (parcels, refunds, shop, packages, one_hand, towers):
        texts = make(facts, Random(0))
        started = perf_counter()
        problem = fp.parse_problem(*texts)
        cells = [make.__name__, f"{perf_counter() - started:.2f} s"]
        cells += ["{}, {:.2f} s".format(*grounding(problem, way)) for way in (False, True)]
        gc.collect()
        started = perf_counter()
        try:
            result = fp.solve(problem, time_limit=LIMIT)
            said = f"{result.status}, {len(result.plan)} steps{', optimal' * result.optimal}"
        except fp.InputError:
            said = "past a limit"
        print(f"| {' | '.join(cells)} | {said}, {perf_counter() - started:.2f} s |", flush=True)


def competition(data):
    print("\n| Domain | Problems | In full | For the goal |\n" + "|---" * 4 + "|")
    for folder in sorted(path for path in data.glob("ipc*/*") if path.is_dir()):
        files = [path for path in sorted(folder.glob("*.pddl")) if "domain" not in path.name]
        seconds = {False: 0.0, True: 0.0}
        for path in files:
            own = path.with_name(f"{path.stem}-domain.pddl")
            problem = fp.load_problem(own if own.exists() else folder / "domain.pddl", path)
            for way in seconds:
                seconds[way] += grounding(problem, way)[1]
        print(f"| {folder.name} | {len(files)} | {seconds[False]:.2f} s | {seconds[True]:.2f} s |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--facts", type=int, default=100_000, help="0 for no large problems")
    parser.add_argument("--data", type=Path, help="the folder with ipc/ and ipc_hard/")
    given = parser.parse_args()
    MACHINE_CODE.wait()
    if given.facts:
        large(given.facts)
    if given.data:
        competition(given.data)


if __name__ == "__main__":
    main()
