import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foreplan.domain.spelling import close_name

WORDS = st.text("abcdefghijklmnopqrstuvwxyz", min_size=5, max_size=10)


@pytest.mark.parametrize("prefixes", [False, True])
@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("oslo", "Oslo"),
        ("Zurich", "Zürich"),
        ("Zürich", unicodedata.normalize("NFD", "Zürich")),
        ("STRASSE", "straße"),
        ("oslo", " oslo "),
        ("north gate", "north-gate"),
        ("northGate", "north_gate"),
        ("0042", "42"),
        ("42.0", "42"),
        ("bay-03", "bay-3"),
        ("./logs", "logs"),
        ("logs/", "logs"),
        ("logs/old/../new", "logs/new"),
        ("seald", "sealed"),
        ("sealled", "sealed"),
        ("seeled", "sealed"),
        ("selaed", "sealed"),
        ("door_seald", "door_sealed"),
    ],
)
def test_a_slip_is_close_in_both_directions(name, known, prefixes):
    assert close_name(name, ["other", known], prefixes=prefixes) == known
    assert close_name(known, ["other", name], prefixes=prefixes) == name


@pytest.mark.parametrize("prefixes", [False, True])
@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("bay1", "bay2"),
        ("bay1", "bay10"),
        ("42", "420"),
        ("-4", "4"),
        ("2.05", "2.5"),
        ("1.2", "12"),
        ("bolt", "boat"),
        ("unsealed", "sealed"),
        ("slocked", "locked"),
        ("heating", "seating"),
        ("+", "*"),
        ("東京", "京都"),
    ],
)
def test_a_name_that_is_meant_to_differ_is_not_close(name, known, prefixes):
    assert close_name(name, [known], prefixes=prefixes) is None
    assert close_name(known, [name], prefixes=prefixes) is None


@pytest.mark.parametrize("name", ["is_member", "isMember", "membership", "mem"])
def test_a_longer_or_shorter_name_is_close_only_on_request(name):
    assert close_name(name, ["member"], prefixes=True) == "member"
    assert close_name(name, ["member"], prefixes=False) is None


def test_another_spelling_is_suggested_before_another_letter():
    for known in ["Martin", "marten"], ["marten", "Martin"]:
        assert close_name("MARTEN", known, prefixes=False) == "marten"


@given(WORDS, st.data())
def test_a_dropped_letter_is_close_unless_it_is_the_first(word, data):
    at = data.draw(st.integers(1, len(word) - 1))
    slip = word[:at] + word[at + 1 :]
    assert close_name(slip, [word], prefixes=False) == word


@given(WORDS, st.lists(st.integers(0, 10**6), min_size=2, max_size=2, unique=True))
def test_names_with_other_numbers_are_never_close(word, numbers):
    first, second = (f"{word}{number}" for number in numbers)
    assert close_name(first, [second], prefixes=True) is None


@given(st.text(max_size=6), st.text(max_size=6), st.booleans())
def test_closeness_is_mutual_for_any_text(first, second, prefixes):
    forth = close_name(first, [second], prefixes=prefixes)
    back = close_name(second, [first], prefixes=prefixes)
    assert (forth, back) in ((second, first), (None, None))
