import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from model.evaluation.intervals import paired_difference, proportion


@given(st.integers(0, 300), st.integers(0, 300))
def test_wilsons_interval_is_scipys(right, wrong):
    measured = proportion(np.arange(right + wrong) < right)
    if right + wrong:
        expected = binomtest(right, right + wrong).proportion_ci(method="wilson")
        assert measured.interval == pytest.approx(tuple(expected), abs=1e-6)
    else:
        assert measured.share is measured.interval is None


@pytest.mark.parametrize(("total", "up", "down"), [(20, 0.2, 0.05), (100, 0.03, 0.03), (1000, 0.1, 0.02)])
def test_a_paired_interval_holds_the_truth_19_times_in_20(total, up, down):
    draws = np.random.default_rng(0).multinomial(total, [up, down, 1 - up - down], 4000)
    intervals = np.array([paired_difference(better, worse, total) for better, worse, _ in draws])
    assert 0.94 < np.mean((intervals[:, 0] <= up - down) & (up - down <= intervals[:, 1])) < 0.99
