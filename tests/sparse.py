"""Random problems in which most calls have nothing to do with the goal."""

from itertools import product
from random import Random

import computed

import foreplan as fp

_BASIC = {"p": 0, "u": 0, "q": 1, "r": 1, "v": 1, "w": 1, "s": 2, "t": 2}
_FIXED = {"heavy": 1, "road": 2}
_STRATA = ({"near": 2, "linked": 1}, {"alone": 1})
_FUNCTIONS = {"x": 0, "y": 0, "level": 1, "stock": 1}
_CONSTANTS = {"price": 1, "slope": 1}
_ARITIES = _BASIC | _FIXED | _STRATA[0] | _STRATA[1] | _FUNCTIONS | _CONSTANTS | {"=": 2}
_OBJECTS = ["k", "m", "n"]
_METRICS = [
    "", "minimize (total-cost)", "minimize (total-cost)", "minimize (score)", "maximize (x)",
    "minimize (- (* 2 (total-time)) (* (slope k) (level m)))", "maximize (total-time)",
]  # fmt: skip


def walked_problem(seed, *, formulas, numeric, derived):
    """A problem, and a random walk that ends in its goal."""
    random = Random(seed)
    pick = random.choice

    def atom(terms, names):
        name = pick(list(names))
        return f"({' '.join([name, *[pick(terms) for _ in range(_ARITIES[name])]])})"

    def expression(terms, depth):
        if not depth or random.random() < 0.6:
            fixed = [atom(terms, _CONSTANTS), pick(["0", "1", "2", "-1"])]
            return pick([*fixed, *fixed, atom(terms, _FUNCTIONS)])
        return f"({pick('+-*/')} {expression(terms, depth - 1)} {expression(terms, depth - 1)})"

    def declared(names):
        kinds = ["object", "object", "big", "small"]
        return " ".join(f"{name} - {pick(kinds)}" for name in names)

    def condition(terms, depth, affirmed, denied):
        words = ["", "", "", "not", "and", "or", "imply", "exists", "forall"]
        word = pick(words) if depth and formulas else ""
        if not word and numeric and random.random() < 0.4:
            left = f"({pick('++-*/')} {atom(terms, _FUNCTIONS)} {expression(terms, 0)})"
            return f"({pick(['<', '<=', '=', '>=', '>'])} {left} {expression(terms, 1)})"
        if not word:
            return pick([atom(terms, affirmed), f"(not {atom(terms, denied)})"])
        if word in ("exists", "forall"):
            name = f"?v{len(terms)}"
            body = condition([*terms, name, name], depth - 1, affirmed, denied)
            return f"({word} ({declared([name])}) {body})"
        signs = (denied, affirmed) if word in ("not", "imply") else (affirmed, denied)
        first = condition(terms, depth - 1, *signs)
        second = "" if word == "not" else condition(terms, depth - 1, affirmed, denied)
        return f"({word} {first} {second})"

    def change(terms):
        if numeric and random.random() < 0.5:
            word = pick(["increase", "decrease"] * 3 + ["assign", "scale-up"])
            return f"({word} {atom(terms, _FUNCTIONS)} {expression(terms, 1)})"
        fact = atom(terms, _BASIC)
        return pick([fact, fact, f"(not {fact})"])

    rules, known = [], [*_BASIC, *_FIXED, "="]
    for stratum in _STRATA if derived else ():
        for name in [*stratum] * 2:
            variables = ["?a", "?b"][: stratum[name]]
            body = condition([*variables, *variables, "k"], 2, [*known, *stratum], known)
            rules.append(f"(:derived ({name} {declared(variables)}) {body})")
        known += [*stratum] * 2
    for number in range(8):
        parameters = ["?a", "?b"][: pick([0, 1, 1, 2])]
        terms = [*parameters * 3, "k"]
        needs = [condition(terms, 2, known, known) for _ in range(pick([0, 1, 2, 3]))]
        effects = [change(terms) for _ in range(pick([1, 1, 2]))]
        if formulas and random.random() < 0.4:
            inner = [*terms, *[name := f"?v{len(terms)}"] * 4]
            when = f"(when {condition(inner, 1, known, known)} {change(inner)})"
            effects.append(f"(forall ({declared([name])}) {when})")
        if numeric and random.random() < 0.3:
            effects.append(f"(increase (score) {expression(terms, 0)})")
        rules.append(
            f"(:action a{number} :parameters ({declared(parameters)})"
            f" :precondition (and {' '.join(needs)})\n"
            f" :effect (and {' '.join(effects)} (increase (total-cost) {pick('012')})))"
        )

    def ground(arities):
        for name, arity in arities.items():
            yield from (f"({' '.join([name, *row])})" for row in product(_OBJECTS, repeat=arity))

    def signatures(arities):
        return " ".join(f"({name} {' '.join(['?a', '?b'][:n])})" for name, n in arities.items())

    domain = (
        "(define (domain d) (:types big small) (:constants k - big)"
        f" (:predicates {signatures(_BASIC | _FIXED | _STRATA[0] | _STRATA[1])})"
        f" (:functions {signatures(_FUNCTIONS | _CONSTANTS)} (score) (total-cost))\n"
        + "\n".join(rules)
        + ")"
    )
    init = [fact for fact in ground(_BASIC) if random.random() < 0.25]
    init += [fact for fact in ground(_FIXED) if random.random() < 0.6]
    init += [f"(= {f} {pick('012')})" for f in ground({"x": 0, "level": 1, "price": 1})]
    init += [f"(= {f} 1)" for f in ground({"y": 0, "stock": 1}) if random.random() < 0.6]
    init += [f"(= {f} {pick(['-1', '1'])})" for f in ground({"slope": 1})]
    metric = pick(_METRICS) if numeric else "minimize (total-cost)"

    def with_goal(*goal):
        return fp.parse_problem(
            domain,
            f"(define (problem t) (:objects m - big n - small) (:init {' '.join(init)}"
            f" (= (score) 0)) (:goal (and {' '.join(goal)})) {metric and f'(:metric {metric})'})",
        )

    problem = with_goal()
    start = state = computed.start(problem)
    walk = []
    while len(walk) < 10 and (steps := list(computed.successors(problem, state))):
        step, state, _ = pick([step for step in steps if step[1] != state] or steps)
        walk.append(step)
    goal = []
    for _ in range(25):
        trial = with_goal(part := condition(_OBJECTS, 2, known, known))
        if computed.at_goal(trial, state) and (goal or not computed.at_goal(trial, start)):
            goal.append(part)
        if len(goal) == 3:
            break
    return with_goal(*goal), walk
