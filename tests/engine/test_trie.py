from hypothesis import given
from hypothesis import strategies as st

from foreplan.engine.trie import ROOT, Trie


def add(trie, tokens):
    path = trie.follow(ROOT, tokens)
    return trie.grow(path, tokens[len(path) :])


def cached(trie, tokens):
    path = trie.follow(ROOT, tokens)
    trie.release(path)
    return len(path)


def test_sequences_share_the_slots_of_their_prefix():
    trie = Trie(10)
    first, second = add(trie, [5, 6, 7]), add(trie, [5, 6, 8])
    assert list(first[:2]) == list(second[:2])
    assert trie.room == 6


def test_eviction_takes_the_end_of_the_least_recently_used_sequence():
    trie = Trie(6)
    for tokens in ([1, 1, 1], [2, 2, 2], [1, 1, 1], [3, 3]):
        trie.release(add(trie, tokens))
    assert [cached(trie, [token] * 3) for token in (1, 2, 3)] == [3, 1, 2]


@given(st.lists(st.tuples(st.lists(st.integers(0, 2), min_size=1, max_size=6), st.booleans())))
def test_a_slot_always_stands_for_the_prefix_that_was_written_to_it(operations):
    trie, contents, held = Trie(12), {}, []
    for tokens, hold in operations:
        while trie.room < len(tokens):
            trie.release(held.pop(0)[0])
        known = cached(trie, tokens)
        path = add(trie, tokens)
        contents.update({path[i]: tokens[: i + 1] for i in range(known, len(tokens))})
        held.append((path, tokens))
        for slots, sequence in held:
            assert [contents[s] for s in slots] == [sequence[: i + 1] for i in range(len(slots))]
        if not hold:
            trie.release(held.pop()[0])
        assert trie.room == 12 - len({slot for slots, _ in held for slot in slots})
