import pytest
from hypothesis import given
from hypothesis import strategies as st

from foreplan.core.deadline import Deadline, OutOfBudget
from foreplan.domain.rules import Literal
from foreplan.domain.state import State
from foreplan.domain.syntax import read_literal
from foreplan.domain.terms import NEW_OBJECTS, Secret, Variable, bound

X, Y = Variable("?x"), Variable("?y")
_NAMES = st.sampled_from("abc")
_FACTS = st.frozensets(st.tuples(st.sampled_from("pq"), _NAMES, _NAMES))
_TERMS = st.sampled_from(["a", "b", X, Y])


@given(_FACTS, st.lists(st.tuples(st.sampled_from("pq"), _TERMS, _TERMS), max_size=3))
def test_conditions_with_variables_hold_if_some_objects_meet_them(facts, atoms):
    bindings = [{X: x, Y: y} for x in "abc" for y in "abc"]
    expected = any(all(bound(atom, binding) in facts for atom in atoms) for binding in bindings)
    assert (State(facts).match(list(map(Literal, atoms))) is not None) == expected


@given(_FACTS, st.lists(st.tuples(st.sampled_from("pq"), _TERMS, _TERMS), max_size=3))
def test_a_join_finds_each_binding_that_meets_a_denial_once(facts, atoms):
    literals = [Literal(("p", X, Y)), *[Literal(atom, False) for atom in atoms]]
    expected = [
        (x, y)
        for x in "abc"
        for y in "abc"
        if all((bound(atom, {X: x, Y: y}) in facts) == holds for atom, holds in literals)
    ]
    assert sorted((found[X], found[Y]) for found in State(facts).matches(literals)) == expected


def test_a_long_join_stops_at_its_deadline():
    edges = [("e", f"l{a}", f"r{b}") for a in range(40) for b in range(40)]
    state = State(frozenset([*edges, *[("e", b, a) for _, a, b in edges]]))
    odd_cycle = [read_literal(f"e(?v{n}, ?v{(n + 1) % 7})") for n in range(7)]
    with pytest.raises(OutOfBudget):
        state.match(odd_cycle, deadline=Deadline(0.01))


@given(_FACTS, _FACTS)
def test_the_changes_between_two_states_turn_one_into_the_other(first, second):
    assert State(first).apply(State(first).changes_to(State(second))) == State(second)


def test_what_a_partial_observation_lacks_is_neither_true_nor_false():
    state = State(frozenset({("admin", "bob")}), partial=frozenset({"admin"}))
    texts = ["admin(bob)", "not admin(bob)", "admin(ann)", "not admin(ann)", "not owner(ann)"]
    assert [state.holds(read_literal(text)) for text in texts] == [True, False, None, None, True]


def test_a_variable_under_not_means_that_there_is_none():
    state = State(frozenset({("status", "7", "open")}))
    assert state.holds(read_literal("not status(?order, void)"))
    assert not state.holds(read_literal("not status(?order, open)"))


def test_terms_are_told_apart_by_type_and_not_by_their_text():
    state = State(frozenset({("done", "other"), ("done", "<new 1>"), ("key", Secret("s3"))}))
    assert state.holds(read_literal("done(?why)"))
    assert not state.holds(read_literal('done("?why")'))
    assert not state.holds(read_literal(("done", "?why")))
    assert not state.holds(Literal(("done", NEW_OBJECTS[0])))
    assert state.holds(read_literal("key(s3)")) and "s3" not in repr(state)
