import warnings

import numpy as np
import pytest
from scipy.optimize import minimize
from statsmodels.regression.mixed_linear_model import MixedLM

from ethosplat.compare.dots import indicators
from ethosplat.compare.mixed import InestimableError, MixedModel


def drawn(rng, *clusters, measures=5):
    effects = (rng.normal(size=(own.max() + 1, measures))[own] for own in clusters)
    return rng.normal(size=(len(clusters[0]), measures)) + 2 * sum(effects)


def fitted(values, group, *others, **clusters):
    fixed = np.column_stack([np.ones(len(group)), group, *others])
    random = {name: indicators(own) for name, own in clusters.items()}
    return MixedModel(fixed, random, np.eye(fixed.shape[1])[1:2]).fit(values)


def test_equal_cages_of_one_group_each_give_the_t_test_of_their_means():
    cage = np.arange(18) // 3
    values = drawn(np.random.default_rng(1), cage)
    first, second = values.reshape(2, 3, 3, -1).mean(axis=2)
    found = fitted(values, cage >= 3, cage=cage)
    assert found.value[0] == pytest.approx(second.mean(0) - first.mean(0))
    assert found.error[0] == pytest.approx(np.sqrt(np.var([first, second], 1, ddof=1).sum(0) / 3))
    assert found.freedom == pytest.approx(4)


def test_cages_that_hold_both_groups_give_the_paired_t_test():
    cage = np.arange(12) // 2
    values = drawn(np.random.default_rng(1), cage)
    changes = values[1::2] - values[::2]
    found = fitted(values, np.arange(12) % 2, cage=cage)
    assert found.error[0] == pytest.approx(changes.std(0, ddof=1) / np.sqrt(6))
    assert found.freedom == pytest.approx(5)


def test_a_variance_of_zero_keeps_the_cages_degrees_of_freedom():
    cage, values = np.arange(16) // 4, np.tile([-3.0, -1, 1, 3], 4) + (np.arange(16) >= 8)
    found = fitted(values[:, None], cage >= 2, cage=cage)
    assert np.ravel(found[:3]) == pytest.approx([1, np.sqrt(80 / 14 / 4), 2])


def test_unequal_cages_give_the_estimates_of_statsmodels_with_errors_no_smaller():
    rng, cage = np.random.default_rng(2), np.repeat(range(8), [2, 3, 4, 1, 3, 5, 2, 4])
    group, weight = (cage + (rng.random(24) < 0.2)) % 2, rng.normal(size=24)
    values = drawn(rng, cage)
    found = fitted(values, group, weight, cage=cage)
    for k, own in enumerate(values.T):
        with warnings.catch_warnings(action="ignore"):
            theirs = MixedLM(own, np.c_[np.ones(24), group, weight], cage).fit()
        assert found.value[0, k] == pytest.approx(theirs.fe_params[1], abs=1e-3)
        assert 0.95 < found.error[0, k] / theirs.bse_fe[1] < 1.2


@pytest.mark.parametrize("seed", range(4))
def test_crossed_effects_follow_the_formulas_of_kenward_and_roger(seed):
    rng = np.random.default_rng(seed)
    cage, litter, group = (rng.integers(count, size=22) for count in (6, 5, 2))
    values, fixed = drawn(rng, cage, litter, measures=1), np.c_[np.ones(22), group]
    parts = np.array([np.eye(22), cage == cage[:, None], litter == litter[:, None]], float)

    def matrices(variances):
        inverse = np.linalg.inv(np.tensordot(variances, parts, 1))
        spread = np.linalg.inv(fixed.T @ inverse @ fixed)
        return inverse, spread, inverse - inverse @ fixed @ spread @ fixed.T @ inverse

    def deviance(variances):
        inverse, spread, rest = matrices(variances)
        sizes = np.linalg.slogdet(inverse)[1] + np.linalg.slogdet(spread)[1]
        return (values.T @ rest @ values).item() - sizes

    best = minimize(deviance, np.ones(3), bounds=[(1e-6, None)] * 3, tol=1e-12).x
    inverse, spread, rest = matrices(best)
    certainty = np.linalg.inv(np.einsum("iab,jba->ij", rest @ parts, rest @ parts) / 2)
    loads = parts @ inverse @ fixed
    p = fixed.T @ inverse @ loads
    q = np.einsum("iap,ab,jbq->ijpq", loads, inverse, loads) - (p @ spread)[:, None] @ p
    adjusted = spread + 2 * spread @ np.tensordot(certainty, q, 2) @ spread
    slopes = (spread @ p @ spread)[:, 1, 1]
    expected = [
        (spread @ fixed.T @ inverse @ values)[1, 0],
        np.sqrt(adjusted[1, 1]),
        2 * spread[1, 1] ** 2 / (slopes @ certainty @ slopes),
    ]
    found = fitted(values, group, cage=cage, litter=litter)
    assert np.ravel(found[:3]) == pytest.approx(expected, rel=1e-3)


def test_redundant_terms_change_nothing_and_aliased_ones_are_refused():
    rng, cage = np.random.default_rng(0), np.arange(16) // 2
    values, group, sex = drawn(rng, cage), cage >= 4, np.arange(16) % 2
    plain = fitted(values, group, sex, cage=cage)
    again = fitted(values, group, sex, 1 - sex, cage=cage, litter=7 - cage, animal=np.arange(16))
    assert np.array(again[:3]) == pytest.approx(np.array(plain[:3]))
    for others, clusters, culprit in (([~group], {}, None), ([], {"cage": group}, "cage")):
        with pytest.raises(InestimableError) as refusal:
            fitted(values, group, *others, **clusters)
        assert refusal.value.random == culprit


def test_values_of_any_size_or_without_spread_are_fitted():
    cage = np.arange(16) // 2
    values = drawn(np.random.default_rng(0), cage, measures=1)
    table = np.c_[values, 1e-9 * values, 1e6 + values, np.full(16, 0.1), cage >= 4, cage]
    found = fitted(table, cage >= 4, cage=cage)
    assert found.error[0, :3] == pytest.approx(found.error[0, 0] * np.array([1, 1e-9, 1]))
    assert found.value[0, 3:] == pytest.approx([0, 1, 4])
    assert found.error[0, 3:] == pytest.approx([0, 0, np.sqrt(5 / 6)], rel=1e-4)
