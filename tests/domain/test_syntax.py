import pytest
from hypothesis import given
from hypothesis import strategies as st

from foreplan import InputError
from foreplan.domain.syntax import as_call, read_fact, read_pattern
from foreplan.domain.terms import is_variable


@pytest.mark.parametrize(
    ("text", "atom"),
    [
        *[(text, ("on", "a", "b")) for text in ("on(a, b)", "(on a b)", " on  a b", "on (a,b )")],
        *[(text, ("goal",)) for text in ("goal", "goal()", "( goal )")],
        ("Tested(API)", ("Tested", "API")),
        ("built(?service)", ("built", "?service")),
        ("in(Ann O'Hara, New York)", ("in", "Ann O'Hara", "New York")),
        ('said("a, (b)", x)', ("said", "a, (b)", "x")),
        (("order", 7), ("order", "7")),
    ],
)
def test_a_fact_is_read_as_people_write_it(text, atom):
    assert read_fact(text) == atom


@pytest.mark.parametrize("text", ["", "()", "on(a", "on(a,,b)", "f(g(x))", "not up", "(not (up))"])
def test_what_is_not_a_fact_is_refused(text):
    with pytest.raises(InputError):
        read_fact(text)


@given(st.lists(st.text().filter(lambda text: '"' not in text or "'" not in text), max_size=3))
def test_a_fact_reads_back_as_it_is_written(names):
    atom = read_pattern(as_call(("fact", *names)))
    assert atom == ("fact", *names) and not any(map(is_variable, atom))
