import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from relative import HERE
from small_project import acted, schedule, write_store

from ethosplat.behavior.features import open_features
from ethosplat.behavior.sample import SAMPLE_STEPS, UNLABELED, draw_sample, label_steps
from ethosplat.behavior.windows import window_mean, window_variance
from ethosplat.io.labels import Bout


@pytest.fixture
def features(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(track, embedding, name="a"):
        write_store(name, "track", range(len(embedding)), track)
        write_store(name, "embedding", range(len(embedding)), {"embedding": embedding})
        return open_features(HERE, name, 0.6)

    return make


def whole(features, length=8192):
    return np.concatenate([values for _, values in features.blocks(length)])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 999), st.integers(1, 40), st.floats(0.01, 3))
def test_windows_go_by_time_and_skip_missing_values(seed, steps, window_s):
    rng = np.random.default_rng(seed)
    time_s = np.cumsum(rng.exponential(0.1, steps))
    values = np.where(rng.random((steps, 1)) < 0.3, np.nan, rng.normal(size=(steps, 1)))
    found = np.hstack([f(values, time_s, window_s) for f in (window_mean, window_variance)])
    for time, statistics in zip(time_s, found, strict=True):
        near = values[(np.abs(time_s - time) <= window_s / 2) & np.isfinite(values[:, 0])]
        expected = [near.mean(), near.var()] if len(near) else [np.nan, np.nan]
        np.testing.assert_allclose(statistics, expected, atol=1e-9)


def test_features_do_not_depend_on_the_block_length(features):
    valid = np.random.default_rng(0).random(200) > 0.2
    recording = features(*acted(schedule(200, 0), 1, valid))
    np.testing.assert_allclose(whole(recording, 23), whole(recording), atol=1e-3)


def test_features_ignore_place_direction_and_size(features):
    track, embedding = acted(schedule(120, 0), 1)
    flips = 180 * (np.arange(120) > 50)
    moved = track | {
        "heading_deg": (track["heading_deg"] + 77 + flips) % 360,
        "floor_position": 2 * track["floor_position"] + [300, -40, 0],
        "hull_height_mm": 2 * track["hull_height_mm"],
        "speed_mm_s": 2 * track["speed_mm_s"],
        "hull_volume_mm3": 8 * track["hull_volume_mm3"],
    }
    first, second = whole(features(track, embedding)), whole(features(moved, embedding, "b"))
    assert np.isfinite(first[1:]).all()
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_the_shorter_bout_wins_and_unscored_time_has_no_label():
    bouts = [Bout(2, 3, "rear"), Bout(1, 5, "walk"), Bout(6, 99, "rear")]
    for order in (bouts, bouts[::-1]):
        found = label_steps(order, np.arange(8.0), ["rear", "walk"])
        assert found.tolist() == [UNLABELED, 1, 0, 1, 1, UNLABELED, 0, 0]


def test_the_sample_is_bounded_and_keeps_rare_behaviors_whole(features):
    target = np.zeros(30_000, int)
    target[20_000:20_040] = 1
    sample = draw_sample([(features(*acted(target, 1)), target)], ["a"])
    assert len(sample) <= SAMPLE_STEPS
    assert (sample.target == 1).sum() == 40
    assert sample.features[sample.target == 1, 3].min() > sample.features[:100, 3].max()
