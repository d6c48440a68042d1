from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aiobr_graph.rules import statistics

COUNTS = st.integers(0, 300)


@given(COUNTS, COUNTS, COUNTS, COUNTS)
def test_fishers_test_agrees_with_scipy_wherever_the_first_group_is_ahead(a, b, c, d):
    found = statistics.fisher(a, a + b, c, c + d)
    ahead = a * (c + d) > c * (a + b)
    exact = stats.fisher_exact([[a, b], [c, d]], alternative="greater").pvalue if ahead else 1
    assert found == pytest.approx(exact, rel=1e-6, abs=1e-300)


@given(st.floats(0.01, 400), st.integers(1, 200))
def test_the_chi_squared_tail_agrees_with_scipy(statistic, freedom):
    exact = stats.chi2.sf(statistic, freedom)
    assert statistics.chi_squared_tail(statistic, freedom) == pytest.approx(exact, rel=1e-6)


@given(COUNTS, st.integers(1, 300))
def test_the_interval_agrees_with_scipy(hits, misses):
    exact = stats.binomtest(hits, hits + misses).proportion_ci(method="wilsoncc")
    assert statistics.wilson(hits, hits + misses) == pytest.approx(tuple(exact), abs=1e-4)


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=8))
def test_the_sign_flip_test_counts_every_way_that_the_signs_could_fall(differences):
    sums = [abs(sum(way)) for way in product(*((each, -each) for each in differences))]
    expected = sum(each >= abs(sum(differences)) for each in sums) / len(sums)
    assert statistics.sign_flip_p_value([each / 5 for each in differences]) == pytest.approx(
        expected
    )
