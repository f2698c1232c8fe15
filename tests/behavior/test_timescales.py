import numpy as np
import pytest
from behaving import opened
from small_project import acted, schedule

from ethosplat.behavior.baselines import keypoint_posture
from ethosplat.behavior.timescales import Timescales, plain_columns, posture_columns, rhythm


def whole(features, length=8192):
    return np.concatenate([values for _, values in features.blocks(length)])


@pytest.mark.parametrize("fps", [20, 30, 47, 120])
@pytest.mark.parametrize("hertz", [2, 4, 8])
def test_a_rhythm_has_its_amplitude_in_its_own_band_at_any_frame_rate(fps, hertz):
    time_s = np.arange(8 * fps) / fps
    swing = 5 + 3 * np.sin(2 * np.pi * hertz * time_s + 1)[:, None]
    found = {band: rhythm(swing, time_s, band)[4 * fps, 0] for band in (2, 4, 8)}
    assert found.pop(hertz) == pytest.approx(3, rel=0.15)
    assert max(found.values()) < 0.8


def test_noise_has_the_same_rhythm_in_fast_video():
    noise = np.random.default_rng(0).normal(size=(2400, 8))
    slow, fast = (rhythm(noise, np.arange(2400) / fps, 4).mean() for fps in (30, 120))
    assert fast == pytest.approx(slow, rel=0.05)


def test_timescales_begin_with_the_plain_features_and_ignore_the_block_length():
    features = opened(*acted(schedule(300, 0), 1, np.random.default_rng(0).random(300) > 0.2))
    values, plain = whole(Timescales(features)), whole(features)
    assert plain_columns(values.shape[1]) == plain.shape[1]
    assert posture_columns(values.shape[1]).sum() == 12 * 10
    np.testing.assert_array_equal(values[:, : plain.shape[1]], plain)
    np.testing.assert_allclose(whole(Timescales(features), 41), values, atol=2e-3)
    rows = np.array([3, 150, 151, 299])
    np.testing.assert_allclose(Timescales(features).at(rows), values[rows], atol=2e-3)


def test_a_postures_offset_and_the_place_change_no_other_time_scale():
    track, posture = acted(schedule(200, 0), 1)
    turned = (track["floor_position"][:, :2] @ [1, 1j]) * np.exp(1j * np.radians(77)) + 300
    moved = track | {
        "heading_deg": (track["heading_deg"] + 77) % 360,
        "floor_position": np.column_stack(
            [turned.real, turned.imag, track["floor_position"][:, 2]]
        ),
    }
    first, second = (
        whole(Timescales(opened(*p))) for p in ((track, posture), (moved, posture + 3))
    )
    plain = plain_columns(first.shape[1])
    np.testing.assert_allclose(first[:, plain:], second[:, plain:], atol=2e-3)


def test_keypoints_give_heights_and_a_bounded_number_of_distances():
    points = np.array([[[0, 0, 1], [3, 4, 1], [np.nan] * 3]])
    np.testing.assert_array_equal(keypoint_posture(points), [[1, 1, np.nan, 5, np.nan, np.nan]])
    assert keypoint_posture(np.ones((2, 32, 3))).shape == (2, 32 + 66)
    assert keypoint_posture(np.ones((2, 1, 3))).shape == (2, 1)


@pytest.mark.parametrize("fps", [5, 20])
def test_neither_a_long_gap_nor_slow_video_makes_block_edges_count(fps):
    valid = np.abs(np.arange(20 * fps) / fps - 10) > 2
    track, posture = acted(schedule(20 * fps, 0), 1, valid)
    features = Timescales(opened(track | {"time_s": np.arange(20 * fps) / fps}, posture[:, :2]))
    values = whole(features)[valid]
    np.testing.assert_allclose(whole(features, fps)[valid], values, atol=2e-3)
    unknown_bands = np.isnan(values[:, -6::2]).all(axis=0).tolist()
    assert unknown_bands == [False, fps == 5, fps == 5]
