from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cosine
from sklearn.linear_model import Ridge

from ethosplat.io.signals.activity import Spikes, Traces
from ethosplat.neural.averages import average, bout_onsets
from ethosplat.neural.encoding import Movement, encode
from ethosplat.neural.null import significance
from ethosplat.neural.ridge import PENALTIES, NestedRidge
from ethosplat.project.neural import NeuralConfig

FPS, STEPS = 10, 2000
TIME_S = np.arange(STEPS) / FPS
CONFIG = NeuralConfig()


def wander(rng, columns, seconds):
    values = gaussian_filter1d(rng.normal(size=(STEPS, columns)), seconds * FPS, axis=0)
    return values / values.std(0)


def moving(rng):
    """The pose has a trend, as when an animal tires, and its last component tells the speed."""
    pose, speed = wander(rng, 6, 0.5), np.abs(wander(rng, 1, 0.5)[:, 0])
    pose[:, 1] += np.linspace(-2, 2, STEPS)
    pose[:, -1] = speed
    return Movement(TIME_S, FPS, 50 * wander(rng, 2, 1), 80 * speed, {"embedding": pose})


def traces(values):
    return Traces.of(Path(), list(map(str, range(values.shape[1]))), TIME_S, values)


def test_nested_ridge_equals_a_plain_one_at_every_shift():
    rng, bounds = np.random.default_rng(0), np.array([0, 30, 55, 90, 120, 150])
    design = rng.normal(size=(150, 8))
    responses = design @ (rng.normal(size=(8, 3)) * [0, 0.2, 2]) + rng.normal(size=(150, 3))
    blocks = np.repeat(np.arange(5), np.diff(bounds))

    def predicted(y, held, without, penalty):
        rows = ~np.isin(blocks, [held, without])
        model = Ridge(penalty * rows.sum(), fit_intercept=False).fit(design[rows], y[rows])
        return model.predict(design[blocks == held])

    def error(y, held, without, penalty):
        return ((y[blocks == held] - predicted(y, held, without, penalty)) ** 2).sum()

    def held_out(y):
        parts = []
        for k in range(5):
            inner = [sum(error(y, j, k, own) for j in {*range(5)} - {k}) for own in PENALTIES]
            parts.append(predicted(y, k, k, PENALTIES[np.argmin(inner)]))
        return np.concatenate(parts)

    shifted = [y for shift in (0, 40) for y in np.roll(responses, -shift, axis=0).T]
    wanted = [1 - cosine(y, held_out(y)) for y in shifted]
    fit = NestedRidge(design, bounds).fit(responses, np.array([0, 40]))
    np.testing.assert_allclose(fit.correlation.ravel(), wanted, atol=1e-4)
    np.testing.assert_allclose(fit.predictions[:, 2], held_out(responses[:, 2]), atol=1e-4)


def test_drifting_units_are_tuned_by_chance_alone():
    tables = []
    for rng in map(np.random.default_rng, range(4)):
        ramps = np.outer(TIME_S - 100, rng.normal(size=25)) / 50
        drifts = np.hstack([*(wander(rng, 25, seconds) for seconds in (1, 5, 30)), ramps])
        activity = traces(drifts + 0.3 * rng.normal(size=drifts.shape))
        tables.append(encode(activity, moving(rng), CONFIG).units)
    for model in ("embedding", "position"):
        assert 0.02 < np.mean([own[f"{model}_p"] <= 0.05 for own in tables]) < 0.085
    assert np.mean([own["added_p"] <= 0.05 for own in tables]) < 0.05
    assert sum(own["tuned"].sum() for own in tables) <= 3


def test_pose_is_told_from_speed_and_its_poses_are_found():
    rng = np.random.default_rng(0)
    movement = moving(rng)
    pose = movement.poses["embedding"]
    values = np.column_stack([pose[:, 0], 2 * pose[:, -1], np.zeros((STEPS, 3))])
    values += rng.normal(size=values.shape) * [1, 1, 1, 1, 0]
    values[:900, 3], values[1500:1600, 0], pose[300:340] = np.nan, np.nan, np.nan
    units, poses, facts = encode(traces(values), movement, CONFIG)
    assert units["tuned"][:3].tolist() == [True, True, False]
    assert units["beyond_position"][:3].tolist() == [True, False, False]
    assert units["skipped"].tolist() == ["", "", "", "too many gaps", "constant"]
    assert 0.35 < units["embedding_r2"][0] < 0.55 and units["keypoints_r2"].isna().all()
    assert facts["used_s"] == pytest.approx(196)
    own = poses[poses["unit"] == "0"]
    assert (pose[own["row"], 0] * np.where(own["end"] == "most", 1, -1) > 1.5).sum() == 6


@pytest.mark.parametrize(("steps", "scored"), [(1, False), (100, False), (400, True)])
def test_a_short_recording_is_not_tested(steps, scored):
    rng = np.random.default_rng(0)
    whole = moving(rng)
    pose = {"embedding": whole.poses["embedding"][:steps]}
    movement = Movement(TIME_S[:steps], FPS, whole.position[:steps], whole.speed[:steps], pose)
    spikes = Spikes.of(Path(), ["a"], [""], [rng.uniform(0, 200, 2000)])
    (unit,) = encode(spikes, movement, CONFIG).units.to_dict("records")
    assert np.isfinite(unit["embedding_r2"]) == scored and unit["tuned"] is None


def test_a_motionless_or_lost_animal_explains_nothing():
    activity = traces(wander(np.random.default_rng(0), 2, 1))
    for value in (3.0, np.nan):
        still = np.full((STEPS, 2), value)
        movement = Movement(TIME_S, FPS, still, still[:, 0], {"embedding": still})
        units = encode(activity, movement, CONFIG).units
        assert not units["tuned"].any() and not (units["position_r2"].abs() > 1e-6).any()


def test_a_few_tuned_units_among_hundreds_survive_the_correction():
    statistics = np.random.default_rng(0).normal(size=(100, 500))
    statistics[0, :3] = 8
    p, q = significance(statistics)
    assert p[:3].tolist() == [0.01] * 3 and np.flatnonzero(q <= 0.05).tolist() == [0, 1, 2]


def test_averages_count_the_spikes_around_onsets_that_were_seen():
    behavior = np.repeat([0, 1, 0, -1, 1, 0, 1, 0], 250)
    onsets = bout_onsets(behavior, ["walk", "rear"], TIME_S, FPS)
    assert onsets["bout", "rear"].tolist() == [25, 150]
    spikes = Spikes.of(Path(), ["a"], [""], [np.array([0, 25.01, 25.02, 25.03, 150.05, 150.9])])
    table = average(spikes, onsets, CONFIG).query("trigger == 'rear'").set_index("lag_s")
    assert table.loc[0.05, ["mean", "sem", "count"]].tolist() == pytest.approx([20, 10, 2])
    assert table.loc[-0.05, "mean"] == 0 and table.loc[1.55, "count"] == 1
