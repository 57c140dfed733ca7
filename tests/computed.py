"""Random problems with numeric fluents and derived predicates, and a slow, obvious planner."""

import operator
from fractions import Fraction
from functools import reduce
from itertools import product
from random import Random

from naive import bindings

import foreplan as fp
from foreplan.domain.rules import Comparison, Literal, Operation, bits_of
from foreplan.domain.terms import bound

_RELATIONS = {
    "<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt
}  # fmt: skip
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_SIGNS = {"increase": "+", "decrease": "-", "scale-up": "*", "scale-down": "/"}

# The generator's derived predicates, by stratum.
_STRATA = (("near", "linked"), ("alone",), ("calm",))
_ARITIES = {"p": 0, "q": 1, "r": 1, "road": 2, "near": 2, "linked": 1, "alone": 1, "calm": 0}
_TALLIES = [("total-cost",), ("total-time",), ("score",)]
"""Fluents that steps only add to, and that only a metric reads."""


def value(expression, values, binding):
    """Raises KeyError or ZeroDivisionError if it is undefined."""
    if isinstance(expression, Operation):
        parts = [value(part, values, binding) for part in expression.operands]
        return reduce(_ARITHMETIC[expression.operator], parts) if parts[1:] else -parts[0]
    return Fraction(values[bound(expression, binding)] if type(expression) is tuple else expression)


def truth(problem, condition, facts, values, binding):
    """0, 1, or 0.5 if it is undefined."""
    if isinstance(condition, Literal):
        atom = bound(condition.atom, binding)
        return int((atom[1] == atom[2] if atom[0] == "=" else atom in facts) == condition.holds)
    if isinstance(condition, Comparison):
        try:
            sides = [value(side, values, binding) for side in condition[1:]]
        except (KeyError, ZeroDivisionError):
            return 0.5
        return int(_RELATIONS[condition.relation](*sides))
    word, parts, variables = condition
    cases = bindings(problem, variables, binding)
    found = [truth(problem, part, facts, values, case) for case in cases for part in parts]
    if word in ("not", "imply"):
        return max([1 - found[0], *found[1:]])
    return max(found, default=0) if word in ("or", "exists") else min(found, default=1)


def with_derived(problem, facts, values):
    facts = set(facts)
    for stratum in _STRATA:
        while new := [
            head
            for name, parameters, body in problem.domain.axioms
            if name in stratum
            for case in bindings(problem, parameters, {})
            if (head := (name, *case.values())) not in facts
            and truth(problem, body, facts, values, case) == 1
        ]:
            facts.update(new)
    return facts


def start(problem):
    """The basic facts, and the values without the tallies."""
    values = {fluent: number for fluent, number in problem.values.items() if fluent not in _TALLIES}
    return frozenset(problem.init), frozenset(values.items())


def at_goal(problem, state):
    values = dict(state[1])
    facts = with_derived(problem, state[0], values)
    goal = problem.goal + problem.goal_formulas
    return all(truth(problem, part, facts, values, {}) == 1 for part in goal)


def successors(problem, state):
    """Each step, the state after it, and what it adds to the tallies."""
    values = dict(state[1]) | dict.fromkeys(_TALLIES, 0)
    facts = with_derived(problem, state[0], values)

    def hold(conditions, binding):
        return all(truth(problem, part, facts, values, binding) == 1 for part in conditions)

    for action in problem.domain.actions.values():
        costs = [("increase", ("total-cost",), term) for term in action.cost]
        always = (), (), action.effect, [*action.assignments, *costs]
        for binding in bindings(problem, action.parameters, {}):
            if not hold(action.precondition + action.formulas, binding):
                continue
            fired = [
                (changes, assignments, case)
                for variables, when, changes, assignments in [always, *action.conditional]
                for case in bindings(problem, variables, binding)
                if hold(when, case)
            ]
            changes = [change.under(case) for some, _, case in fired for change in some]
            kept = state[0] - {atom for atom, holds in changes if not holds}
            try:
                after = _assigned(values, [(a, case) for _, some, case in fired for a in some])
            except (KeyError, ZeroDivisionError):
                continue
            tallies = {fluent: after.pop(fluent) for fluent in _TALLIES} | {("total-time",): 1}
            reached = kept | {atom for atom, holds in changes if holds}, frozenset(after.items())
            yield (action.name, *binding.values()), reached, tallies


def _assigned(values, assignments):
    after, words = dict(values), {}
    for (word, fluent, amount), case in assignments:
        fluent, amount = bound(fluent, case), value(amount, values, case)
        words.setdefault(fluent, []).append(word)
        after[fluent] = (
            amount if word == "assign" else _ARITHMETIC[_SIGNS[word]](after[fluent], amount)
        )
    for used in words.values():
        kinds = {word[:5] if word[0] in "as" else "add" for word in used}
        if used[1:] and kinds not in ({"add"}, {"scale"}):
            raise KeyError
    return after


def state_graph(problem, most):
    """Each state that can be reached, with its successors. None if there are more than `most`."""
    graph, waiting = {}, [start(problem)]
    for state in waiting:
        if state not in graph:
            if len(graph) == most or any(bits_of(n) > 10 for _, n in state[1]):
                return None
            graph[state] = list(successors(problem, state))
            waiting += [after for _, after, _ in graph[state]]
    return graph


def best_metric(problem, graph):
    """By Bellman and Ford. None with no plan, and "unbounded" if a circle improves the metric."""
    expression, maximize = problem.objective
    sign, zeros = -1 if maximize else 1, dict.fromkeys(_TALLIES, 0)

    def metric(state, tallies):
        return sign * value(expression, dict(state[1]) | tallies, {})

    if not (goals := [state for state in graph if at_goal(problem, state)]):
        return None
    edges = [
        (state, after, metric(state, tallies) - metric(state, zeros))
        for state in graph
        for _, after, tallies in graph[state]
    ]
    least = {start(problem): 0}
    for _ in graph:
        before = dict(least)
        for state, after, price in edges:
            if state in least and (after not in least or least[state] + price < least[after]):
                least[after] = least[state] + price
        if least == before:
            return sign * min(least[state] + metric(state, zeros) for state in goals)
    return "unbounded"


def computed_problem(seed, *, numeric, derived, awkward=True):
    """The texts, the problem and its states. `awkward` adds what other tools read differently:
    undefined values, a division by a fluent, scaling, and two changes to one fluent in a step.
    """
    random = Random(seed)
    pick, basic = random.choice, ["p", "q", "r"]
    every = [name for stratum in _STRATA for name in stratum] if derived else []

    def atom(terms, names):
        name = pick(names)
        return f"({' '.join([name, *[pick(terms) for _ in range(_ARITIES[name])]])})"

    def fluent(terms):
        return pick(["(x)", "(x)", "(y)", f"(level {pick(terms)})"])

    def expression(terms, depth):
        if not depth or random.random() < 0.5:
            return pick(
                [fluent(terms), f"(size {pick(terms)})", pick(["1", "2", "0.5", "-1", "0"])]
            )
        word, left = pick("++--**/"), expression(terms, depth - 1)
        right = "2" if word == "/" and not awkward else expression(terms, depth - 1)
        return f"({word} {left} {right})" if random.random() < 0.9 else f"(- {left})"

    def condition(terms, depth, affirmed, denied):
        """`affirmed` and `denied` are the predicates that it may need, and need the absence of."""
        word = pick(["", "", "", "not", "and", "or", "or", "exists", "forall"]) if depth else ""
        if not word and numeric and random.random() < 0.5:
            return f"({pick(list(_RELATIONS))} {fluent(terms)} {expression(terms, 1)})"
        if not word:
            return atom(terms, affirmed)
        if word == "not":
            return f"(not {condition(terms, depth - 1, denied, affirmed)})"
        if word in ("exists", "forall"):
            name = f"?v{len(terms)}"
            body = condition([*terms, name, name], depth - 1, affirmed, denied)
            return f"({word} ({name} - thing) {body})"
        return f"({word} {' '.join(condition(terms, depth - 1, affirmed, denied) for _ in 'ab')})"

    def change(terms, targets):
        if not numeric or random.random() < 0.45 or not targets:
            fact = atom(terms, basic)
            return pick([fact, f"(not {fact})"])
        words = ["increase", "decrease", "assign"] * 2
        if awkward:
            words += ["scale-up", "scale-down"]
        target = fluent(terms) if awkward else targets.pop()
        return f"({pick(words)} {target} {pick(['1', '1', expression(terms, 1)])})"

    rules, known = [], [*basic, "road"]
    for stratum in _STRATA if derived else ():
        for name in stratum * 2:
            variables = ["?a", "?b"][: _ARITIES[name]]
            body = condition([*variables, *variables, "k"], 3, [*known, *stratum * 2], known)
            rules.append(
                f"(:derived ({name} {' '.join(f'{v} - thing' for v in variables)}) {body})"
            )
        known += stratum
    names = [*basic, "road", *every, *every]
    for number in range(random.randint(3, 5)):
        terms = ["k", *pick([[], ["?a"]])]
        needs = [condition(terms, 2, names, names) for _ in range(pick([0, 1, 1]))]
        targets = random.sample(["(x)", "(y)", f"(level {terms[-1]})"], 3)
        effects = [change(terms, targets) for _ in range(random.randint(1, 2))]
        if random.random() < 0.4:
            effects.append(f"(when {condition(terms, 2, names, names)} {change(terms, targets)})")
        if numeric:
            changed = ("(x)", "(y)", "(level k)", "(level m)")
            needs += [f"(not (< {f} -1)) (not (> {f} 2))" for f in changed if f != "(y)"]
            needs += ["(< (y) 3) (> (y) -2)"] if any("(y)" in part for part in effects) else []
            gain = pick(["1", "2", "0.1", "(* (x) (x))", "(x)"])
            effects += pick([[], [f"(increase (score) {gain})"]])
        effects.append(f"(increase (total-cost) {pick(['0', '1', '2', '0.3'])})")
        rules.append(
            f"(:action a{number} :parameters ({' '.join(f'{v} - thing' for v in terms[1:])})"
            f" :precondition (and {' '.join(needs)})\n :effect (and {' '.join(effects)}))"
        )
    declared = [f"({n} {' '.join(f'?{v} - thing' for v in 'ab'[:k])})" for n, k in _ARITIES.items()]
    domain = "\n".join([
        "(define (domain d) (:requirements :adl :fluents) (:types thing) (:constants k m - thing)",
        f"(:predicates {' '.join(declared)})",
        "(:functions (x) (y) (level ?a - thing) (size ?a - thing) (score) (total-cost))",
        *rules, ")",
    ])  # fmt: skip
    facts = [
        f"({' '.join([name, *arguments])})"
        for name in (*basic, "road")
        for arguments in product("km", repeat=_ARITIES[name])
    ]
    init = [fact for fact in facts if random.random() < 0.4] + ["(= (score) 0) (= (total-cost) 0)"]
    for name in ("x", "y", "level k", "level m", "size k", "size m") if numeric else ():
        if not (awkward and name in ("y", "size m") and random.random() < 0.25):
            init.append(f"(= ({name}) {pick(['0', '0', '1', '2', '0.5'])})")
    metrics = ["minimize (total-cost)"] * 3
    if numeric:
        metrics += ["", "minimize (+ (* 2 (total-time)) (score))", "minimize (score)"]
        metrics += ["maximize (- (* (x) (level k)) (total-cost))", "minimize (+ (x) (total-cost))"]
    metric = pick(metrics)

    def texts(goal):
        return domain, (
            f"(define (problem t) (:domain d) (:init {' '.join(init)})\n"
            f" (:goal (and {' '.join(goal)})) {metric and f'(:metric {metric})'})"
        )

    problem = fp.parse_problem(*texts([]))
    graph = state_graph(problem, 150)
    if graph is None or len(graph) < 8:
        return computed_problem(f"{seed}+", numeric=numeric, derived=derived, awkward=awkward)
    # A goal drawn blindly is nearly always met at once or never, so it describes distant states.
    goal, ends = [], [list(graph)[-1], pick(list(graph))]
    for _ in range(40):
        part = condition(["k", "m"], 1, names, names)
        trial = fp.parse_problem(*texts([part]))
        if len(goal) < 4 and at_goal(trial, pick(ends)) and not at_goal(trial, start(problem)):
            goal.append(part)
    for _ in range(pick([0, 0, 20])):
        trial = fp.parse_problem(*texts([*goal, part := condition(["k", "m"], 1, names, names)]))
        if not any(at_goal(trial, state) for state in graph):
            goal.append(part)
            break
    return texts(goal), fp.parse_problem(*texts(goal)), graph
