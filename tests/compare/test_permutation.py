import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ethosplat.compare.permutation import contrast, least_p


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 999), st.integers(2, 6), st.integers(2, 6))
def test_separate_groups_agree_with_scipy(seed, m, n):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(100, 1, m), rng.normal(101, 2, n)
    found, welch = contrast(a[:, None], b[:, None]), stats.ttest_ind(b, a, equal_var=False)
    exact = stats.permutation_test(
        (b, a),
        lambda x, y, axis: np.abs(stats.ttest_ind(x, y, axis=axis, equal_var=False).statistic),
        alternative="greater",
    )
    assert found.p[0] == found.p_corrected[0] == pytest.approx(exact.pvalue)
    assert found.p[0] >= least_p(m, n, 0)
    interval = found.difference_low[0], found.difference_high[0]
    assert interval == pytest.approx(welch.confidence_interval())


def test_pairs_agree_with_scipy_and_find_what_separate_groups_miss():
    rng = np.random.default_rng(0)
    a = rng.normal(0, 10, 8)
    b = a + rng.normal(1, 0.4, 8)
    found = contrast(a[:, None], b[:, None], pairs=8)
    assert found.p[0] == least_p(8, 8, 8) == 2 / 256
    interval = found.difference_low[0], found.difference_high[0]
    assert interval == pytest.approx(stats.ttest_rel(b, a).confidence_interval())
    assert contrast(a[:, None], b[:, None]).p[0] > 0.5


def test_hedges_g_has_its_textbook_value():
    found = contrast(np.array([[1.0], [2], [3]]), np.array([[3.0], [4], [5]]))
    assert found.g[0] == pytest.approx(2 * 0.8)
    assert found.g_low[0] < 0 < found.g[0] < found.g_high[0]


@pytest.mark.parametrize(("m", "n", "pairs"), [(5, 5, 0), (7, 7, 7), (6, 5, 3)])
def test_chance_findings_stay_rare_with_gaps_and_correlated_measures(m, n, pairs):
    rng, corrected, plain = np.random.default_rng(m), [], []
    for _ in range(300):
        a, b = (rng.exponential(size=(k, 12)) + rng.normal(size=(k, 1)) for k in (m, n))
        own = 3 * rng.normal(size=(pairs, 1))
        a[:pairs], b[:pairs] = a[:pairs] + own, b[:pairs] + own
        a[rng.random(a.shape) < 0.1] = b[rng.random(b.shape) < 0.1] = np.nan
        found = contrast(a, b, pairs)
        corrected.append((found.p_corrected <= 0.05).any())
        plain.append((found.p <= 0.05).any())
    assert 0.01 < np.mean(corrected) < 0.08 < 0.15 < np.mean(plain)


def test_a_difference_stands_out_among_empty_constant_and_sparse_measures():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 12, 30))
    b[:, 0] += 2.5
    a[:, 1] = b[:, 1] = 0.1
    a[1:, 2] = a[:, 3] = b[:, 3] = np.nan
    a[2:, 4:12] = b[2:, 4:12] = np.nan
    found = contrast(a, b)
    assert np.flatnonzero(found.p_corrected <= 0.05).tolist() == [0]
    assert found.p[1] == 1 and np.isnan(found.p[2:4]).all()
    assert found.n_first[:4].tolist() == [12, 12, 1, 0]
