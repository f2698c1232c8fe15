import numpy as np
import pytest
from scipy import stats

from ethosplat.compare.means import contrast_means
from ethosplat.compare.permutation import contrast
from ethosplat.compare.unequal_variance import behrens_fisher_p, holm


def test_a_small_wide_group_gives_no_more_findings_than_chance():
    rng, ours, plain = np.random.default_rng(0), [], []
    for _ in range(120):
        first, second = rng.normal(0, 3, (4, 30)), rng.normal(0, 1, (10, 30))
        ours.append(contrast_means(first, second, 0, 0).p_corrected.min() <= 0.05)
        plain.append(contrast(first, second).p_corrected.min() <= 0.05)
    assert np.mean(ours) < 0.08 and np.mean(plain) > 0.25


def test_with_equal_spread_it_is_nearly_students_test():
    first, second = np.random.default_rng(0).normal(size=(2, 8, 60))
    second += np.linspace(0, 2, 60)
    student = stats.ttest_ind(second, first)
    variances = np.var([first, second], axis=1, ddof=1)
    found = behrens_fisher_p(np.full((2, 60), 8), variances, student.statistic)
    assert np.median(found / student.pvalue) == pytest.approx(1, abs=0.1)


def test_a_difference_stands_out_beside_groups_of_equal_values():
    first, second = np.random.default_rng(0).normal(size=(2, 8, 6))
    first[:, :3], second[:, 0], second[:, 1] = 0, 0, 100
    second[:, 2] += 5
    first[1:, 3] = np.nan
    found = contrast_means(first, second, 0, 0).p_corrected
    assert np.flatnonzero(found <= 0.05).tolist() == [1, 2] and np.isnan(found[3])


def test_holms_correction_has_its_textbook_values():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
