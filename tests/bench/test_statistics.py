import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from foreplan.bench.statistics import Tally, mcnemar, summarise, wilson
from foreplan.bench.variants import Variant


@given(st.integers(0, 300), st.integers(1, 300))
def test_the_interval_and_the_paired_test_agree_with_scipy(wins, losses):
    outside = binomtest(wins, wins + losses)
    interval = outside.proportion_ci(method="wilson")
    assert wilson(wins / (wins + losses), wins + losses) == pytest.approx(tuple(interval), abs=1e-9)
    assert mcnemar(wins, losses) == pytest.approx(outside.pvalue)


def test_seeds_do_not_count_as_more_problems():
    outcomes = {"a": [[1, 1, 1, 0], [1, 1, 0, 0]], "b": [[0, 1, 0, 1], [0, 1, 0, 0]]}
    tallies = [
        Tally(f"p{n}", method, seed, bool(correct))
        for method, by_seed in outcomes.items()
        for seed, row in enumerate(by_seed)
        for n, correct in enumerate(row)
    ]
    summary = summarise(tallies, [Variant(name, name, {}) for name in outcomes])
    first = summary["methods"][0]
    assert (first["problems"], first["accuracy"]) == (4, 0.625)
    assert (first["low"], first["high"]) == wilson(0.625, 4)
    assert first["seed_deviation"] == pytest.approx(0.25 / 2**0.5)
    assert summary["pairs"] == [{"a": "a", "b": "b", "a_better": 2, "b_better": 1, "p": 1.0}]
