"""Random ADL problems as PDDL text."""

from itertools import product
from random import Random

import naive

import foreplan as fp
from foreplan.domain.rules import Literal

_ARITIES = {"p": 0, "u": 0, "q": 1, "r": 1, "s": 2, "fixed": 2}
_OBJECTS = ("k", "m", "n")


def adl_texts(seed, *, awkward=True):
    """A domain and problem. `awkward` adds what other tools misread: a type with no objects, a
    variable that hides another, nested effects, and a fact that one step both adds and deletes.
    """
    random = Random(seed)
    kinds = ["object", "big", "small", *["none"] * awkward]

    def atom(terms, names):
        name = random.choice(names)
        arguments = [random.choice(terms[-3:] + terms[-1:]) for _ in range(_ARITIES.get(name, 2))]
        return f"({' '.join([name, *arguments])})"

    def quantified(word, terms, body):
        names = [f"?v{len(terms) + at}" for at in range(random.choice([1, 1, 1, 2]))]
        if awkward and terms[-1][0] == "?" and random.random() < 0.2:
            names[0] = terms[-1]
        declared = " ".join(f"{name} - {random.choice(kinds)}" for name in names)
        return f"({word} ({declared}) {body([*terms, *names])})"

    def condition(terms, depth):
        word = random.choice(["", "", "", "not", "and", "or", "or", "imply", "exists", "forall"])
        if not word or not depth:
            fact = atom(terms, [*_ARITIES, "="])
            return fact if random.random() < 0.7 else f"(not {fact})"
        if word in ("exists", "forall"):
            return quantified(word, terms, lambda inner: condition(inner, depth - 1))
        count = {"not": 1, "imply": 2}.get(word) or random.randint(0 if awkward else 2, 3)
        return f"({word} {' '.join(condition(terms, depth - 1) for _ in range(count))})"

    def effect(terms, depth, signs, inside=False):
        word = random.choice(["", "", "when", "when", "forall", "and"]) if depth else ""
        if word == "forall" and (awkward or not inside):
            return quantified(word, terms, lambda inner: effect(inner, depth - 1, signs, True))
        if word == "when":
            return f"(when {condition(terms, 2)} {effect(terms, (depth - 1) * awkward, signs)})"
        if word == "and":
            return f"(and {' '.join(effect(terms, depth - 1, signs, inside) for _ in range(2))})"
        fact = atom(terms, list(signs))
        adds = random.random() < 0.6 if awkward else signs[fact.strip("()").split()[0]]
        return fact if adds else f"(not {fact})"

    actions = []
    for number in range(random.randint(3, 5)):
        terms = ["k", *["?x", "?y"][: random.randint(0, 2)]]
        parameters = " ".join(f"{name} - {random.choice(kinds[:3])}" for name in terms[1:])
        signs = {name: random.random() < 0.65 for name in _ARITIES if name != "fixed"}
        needs = " ".join(condition(terms, 3) for _ in range(random.randint(0, 2)))
        changes = " ".join(effect(terms, 3, signs) for _ in range(random.randint(1, 3)))
        actions.append(
            f"(:action a{number} :parameters ({parameters}) :precondition (and {needs})\n"
            f" :effect (and {changes} (increase (total-cost) {random.randint(0, 3)})))\n"
        )
    facts = [
        f"({' '.join([name, *arguments])})"
        for name, arity in _ARITIES.items()
        for arguments in product(_OBJECTS[: 2 if name == "s" else 3], repeat=arity)
    ]
    init = [fact for fact in facts if random.random() < 0.35]
    domain = (
        "(define (domain d) (:requirements :adl :action-costs)"
        f" (:types big small{' none' * awkward}) (:constants k - big)\n"
        " (:predicates (p) (u) (q ?a) (r ?a) (s ?a ?b) (fixed ?a ?b))"
        f" (:functions (total-cost) - number)\n{''.join(actions)})"
    )

    def problem(*goal):
        return (
            "(define (problem t) (:domain d) (:objects m n - small)\n"
            f" (:init {' '.join(init)} (= (total-cost) 0))\n"
            f" (:goal (and {' '.join(goal)})) (:metric minimize (total-cost)))"
        )

    # A goal drawn blindly is nearly always out of reach, so it describes a distant state.
    states = nearest_states(fp.parse_problem(domain, problem()), 40)
    if len(states) < 7:
        return adl_texts(f"{seed}+", awkward=awkward)
    far, other = states[-1], random.choice(states)
    goal = [str(Literal(fact, fact in far)) for fact in sorted(far ^ states[0])]
    if random.random() < 0.7:
        # Each fact is as in one of two states, so they may never hold together.
        varying = sorted(frozenset.union(*states) - frozenset.intersection(*states))
        goal = [str(Literal(fact, fact in random.choice([far, other]))) for fact in varying]
    extra = condition(list(_OBJECTS), 3)
    if not naive.at_goal(fp.parse_problem(domain, problem(extra)), far):
        extra = f"(not {extra})"
    return domain, problem(*goal, extra)


def nearest_states(problem, most):
    states = [frozenset(problem.init)]
    for state in states:
        for _, after in naive.successors(problem, state):
            if after not in states and len(states) < most:
                states.append(after)
        if len(states) == most:
            break
    return states
