"""Where every object is relevant, a plan may come from a few of them, and then proves nothing."""

import pytest

import foreplan as fp
from foreplan.core.deadline import NEVER
from foreplan.strips import parts


def boxes(goal):
    """One hand, 1,500 boxes and three rooms."""
    names = [f"b{n}" for n in range(1500)]
    return fp.parse_problem(
        """(define (domain d) (:types box room) (:predicates (at ?b ?r) (here ?r) (held ?b) (free))
          (:action go :parameters (?a ?b - room)
            :precondition (here ?a) :effect (and (not (here ?a)) (here ?b)))
          (:action take :parameters (?b - box ?r - room)
            :precondition (and (at ?b ?r) (here ?r) (free))
            :effect (and (not (at ?b ?r)) (not (free)) (held ?b)))
          (:action put :parameters (?b - box ?r - room) :precondition (and (held ?b) (here ?r))
            :effect (and (not (held ?b)) (free) (at ?b ?r))))""",
        f"(define (problem t) (:objects {' '.join(names)} - box hall loft shed - room)"
        f" (:init (held b0) (here hall) {' '.join(f'(at {b} shed)' for b in names[1:])})"
        f" (:goal {goal}))",
    )


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(parts, "_GROUNDING_WORK", 4000)


def test_a_plan_from_a_part_is_checked_on_the_whole_and_not_called_the_cheapest():
    result = fp.solve(boxes("(at b700 loft)"), record=True)
    assert (result.cost, result.verified, result.optimal) == (5, True, False)
    assert "of the 1,503 objects" in result.reason


@pytest.mark.parametrize("options", [{"optimal": True}, {"method": "astar"}, {"max_depth": 9}])
def test_a_proof_or_a_depth_limit_takes_the_whole_problem(options):
    result = fp.solve(boxes("(held b700)"), **options)
    assert (result.cost, "objects" in result.reason) == (3, False)


def test_a_part_with_no_plan_leaves_the_verdict_to_the_whole():
    problem = boxes("(and (held b1) (held b2))")
    assert parts.whole_or_part(problem, NEVER).problem is problem
