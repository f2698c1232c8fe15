import numpy as np
import pytest

from ethosplat.measurements.within import adjusted, summarize

USUAL = np.array([20, -10, 70])


def recording(steps, offset, seed, spreads=(2, 2, 2)):
    behavior = np.repeat([0, 1, 2, -1], [*steps, 30])
    values = offset + np.random.default_rng(seed).normal(
        USUAL[behavior], np.take(spreads, behavior)
    )
    values[behavior < 0], values[::9] = 500, np.nan
    return values[:, None], behavior


def overall(*recordings):
    return np.ravel(adjusted([summarize(*own, 3)] for own in recordings))


@pytest.mark.parametrize("seed", range(5))
def test_an_offset_is_recovered_whatever_the_time_budgets(seed):
    rng = np.random.default_rng(seed)
    steps, offsets = rng.integers(100, 2000, (6, 3)), rng.normal(0, 8, 6)
    steps[0, 1] = steps[1, 2] = 0
    found = overall(*map(recording, steps, offsets, range(6)))
    assert found - found.mean() == pytest.approx(offsets - offsets.mean(), abs=0.4)


def test_a_group_that_differs_in_both_keeps_its_whole_offset():
    found = overall(recording([900, 100, 0], 0, 0), recording([100, 900, 0], 10, 1))
    assert found == pytest.approx([5, 15], abs=0.4)


def test_a_behavior_in_which_the_measure_wanders_counts_little():
    wandering = recording([500, 500, 0], 0, 1, (1, 20, 1))
    wandering[0][500:1000] += 10
    found = overall(recording([500, 500, 0], 0, 0, (1, 20, 1)), wandering)
    assert 0 < found[1] - found[0] < 1.5


def test_spans_follow_a_drift_and_one_without_steps_has_no_value():
    values, behavior = recording([400, 400, 0], 0, 0)
    values[600:] += 6
    other = recording([400, 400, 0], 0, 1)
    spans = [slice(None), slice(400, 600), slice(600, 800), slice(800, None), slice(0, 0)]
    parts = [summarize(values[rows], behavior[rows], 3) for rows in spans]
    found = adjusted([parts, [summarize(*other, 3)]])[0][:, 0]
    assert found[2] - found[1] == pytest.approx(6, abs=0.6) and np.isnan(found[3:]).all()
    assert adjusted([]) == []
