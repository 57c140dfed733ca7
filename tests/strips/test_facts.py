import pytest

from foreplan import InputError
from foreplan.strips.facts import read_fact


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
