import numpy as np
import pytest

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints import placing
from ethosplat.keypoints.detecting import with_tail
from ethosplat.keypoints.likeness import LEAST_LIKENESS, likeness
from ethosplat.keypoints.patches import cut_rgba_patch
from ethosplat.keypoints.source import MIRRORED, Target, keypoints_of
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.synthetic.anatomy import skin
from ethosplat.synthetic.bird import finches
from ethosplat.synthetic.specimens import rodents
from ethosplat.synthetic.studio import Studio

CAMERAS, STEPS = Studio().cameras[:4], 40


@pytest.fixture
def running():
    """Two points on a body that runs at 200 mm/s, their noisy pixels, and the truth."""
    time_s = np.arange(STEPS) / 60
    center = np.outer(time_s, [200, 0, 0]) + np.array([-60, 0, 20])
    true = center[:, None] + np.array([[30, 0, 0], [-30, 5, -10]])
    pixels = np.stack([camera.project(true) for camera in CAMERAS], axis=1)
    pixels += np.random.default_rng(0).normal(0, 1, pixels.shape)
    rows = {"keypoint_pixels": pixels, "keypoint_score": np.full(pixels.shape[:3], 0.9)}
    return rows | {"center": center, "time_s": time_s}, true


def test_two_views_place_the_points_of_steps_that_only_two_cameras_film(running):
    rows, true = running
    rows["keypoint_pixels"][10:20, 2:] = np.nan
    found = placing.triangulate_detections(CAMERAS, rows, 150)["keypoints"]
    assert np.linalg.norm(found - true, axis=-1).max() < 3


def test_untrusted_points_are_unknown_and_the_rest_are_smoothed(running):
    rows, true = running
    rows["keypoint_pixels"][5, 0, 0] += 40  # One view is wrong, and is outvoted.
    rows["keypoint_pixels"][10, :2, 0] = np.nan  # Two views are too few.
    rows["keypoint_score"][15, :2, 1] = 0.1
    rows["keypoint_pixels"][20, :, 1] = rows["keypoint_pixels"][20, :, 0]  # All agree on a jump.
    found = placing.triangulate_detections(CAMERAS, rows, 150, pooled=False)
    for values in (
        found["keypoints"][..., 0],
        found["keypoint_confidence"],
        found["keypoint_error_px"],
    ):
        assert np.argwhere(np.isnan(values)).tolist() == [[10, 0], [15, 1], [20, 1]]
    errors = np.linalg.norm(found["keypoints"] - true, axis=-1)
    slow = rows | {"time_s": np.arange(STEPS)}
    unsmoothed = placing.triangulate_detections(CAMERAS, slow, 150, pooled=False)["keypoints"]
    assert np.nanmax(errors) < 2
    assert np.nanmean(errors) < 0.8 * np.nanmean(np.linalg.norm(unsmoothed - true, axis=-1))
    assert 0.7 < np.nanmean(found["keypoint_error_px"]) < 1.5


def test_a_short_gap_is_bridged_with_less_confidence_and_a_long_one_is_not(running):
    rows, true = running
    rows["keypoint_pixels"][5, :, 1] = rows["keypoint_pixels"][5, :, 0]  # All agree on a jump.
    rows["keypoint_pixels"][10, 1:, 0] = np.nan  # One view is left.
    rows["keypoint_pixels"][15] = rows["center"][15] = np.nan  # The step is invalid.
    rows["keypoint_pixels"][20:30, 1:, 0] = np.nan
    found = placing.triangulate_detections(CAMERAS, rows, 150)
    unknown = [[15, 0], [15, 1], *([step, 0] for step in range(22, 28))]
    for values in found.values():
        assert np.argwhere(np.isnan(values.reshape(STEPS, 2, -1)[..., 0])).tolist() == unknown
    assert np.nanmax(np.linalg.norm(found["keypoints"] - true, axis=-1)) < 2
    assert found["keypoint_confidence"][5, 1] < 0.72 < 0.85 < found["keypoint_confidence"][35, 1]


def test_of_two_views_the_sure_one_decides_and_two_unsure_ones_give_no_point(running):
    rows, true = running
    rows = rows | {name: rows[name][:, :2] for name in ("keypoint_pixels", "keypoint_score")}
    # The second view guesses 5 mm to the side of the plane that holds both rays.
    aside = np.cross(*(true[:, 0] - camera.position for camera in CAMERAS[:2]))
    guess = true[:, 0] + 5 * aside / np.linalg.norm(aside, axis=1, keepdims=True)
    rows["keypoint_pixels"][:, 1, 0] = CAMERAS[1].project(guess)
    rows["keypoint_score"][:, 1, 0], rows["keypoint_score"][:, :, 1] = 0.4, 0.22
    even, pooled = (
        placing.triangulate_detections(CAMERAS[:2], rows, 150, pooled)["keypoints"] - true
        for pooled in (False, True)
    )
    assert np.linalg.norm(even[:, 0].mean(0)) == pytest.approx(2.5, abs=0.3)
    assert np.linalg.norm(pooled[:, 0].mean(0)) < 0.4
    assert np.isfinite(even[:, 1]).all() and np.isnan(pooled[:, 1]).all()


@pytest.mark.parametrize("attributes", [{}, {"pooled": True}])
def test_blocks_leave_no_seam_and_follow_their_detector(running, tmp_path, monkeypatch, attributes):
    monkeypatch.setattr(placing, "_BLOCK", 13)
    rows = running[0]
    rows["keypoint_pixels"] += np.random.default_rng(1).normal(0, 6, rows["keypoint_pixels"].shape)
    for kind, names in (("detections", list(rows)[:2]), ("track", list(rows)[2:])):
        writer = StoreWriter(tmp_path / kind, range(STEPS))
        writer.append(**{name: rows[name] for name in names})
        writer.finish(**attributes)
    stores = Store(tmp_path / "detections"), Store(tmp_path / "track")
    found = [block["keypoints"] for block in placing.triangulate_recording(CAMERAS, *stores, 150)]
    whole = placing.triangulate_detections(CAMERAS, rows, 150, bool(attributes))["keypoints"]
    np.testing.assert_allclose(np.concatenate(found), whole, atol=1e-3)


def test_keypoints_lie_where_their_names_say():
    points = dict(zip(NAMES, keypoints_of(skin().vertices), strict=True))
    assert np.all(
        np.diff([points[n][0] for n in ("tail_base", "back", "neck", "ear_left", "nose")]) > 5
    )
    assert points["forepaw_left"][0] > points["hindpaw_left"][0] + 20
    for name, twin in zip(NAMES, MIRRORED, strict=True):
        assert points[name] * [1, -1, 1] == pytest.approx(points[NAMES[twin]], abs=1.5)
        assert (points[name][1] > 5) == name.endswith("left") and (points[name][2] < 4) == (
            "paw" in name
        )


@pytest.mark.slow
def test_a_rodent_is_accepted_and_a_bird_is_not():
    def seen(specimens):
        rng, views = np.random.default_rng(0), []
        for body in specimens:
            cameras = [body.camera(rng, (20 + 110 * k, 25 + 15 * k)) for k in range(3)]
            views.append([(cut_rgba_patch(body.draw(c))[0], c.rotation, 4.0) for c in cameras])
        return Target(*(np.array([[view[k] for view in step] for step in views]) for k in range(3)))

    assert likeness(seen(finches(3, 0))) < LEAST_LIKENESS < likeness(seen(rodents(3, 5)))


def test_the_tails_middle_and_tip_come_from_the_track(running, tmp_path):
    rows, true = running
    ten = {k: np.tile(rows[k], (1, 1, 5, 1)[: rows[k].ndim]) for k in rows if "keypoint" in k}
    tail = rows["center"][:, None] - np.outer(np.linspace(40, 120, 17), [1, 0, 0])
    tail[7] = np.nan
    stores = {"detections": with_tail(ten, 12)}
    stores["track"] = {"center": rows["center"], "time_s": rows["time_s"], "tail": tail}
    for name, arrays in stores.items():
        writer = StoreWriter(tmp_path / name, range(STEPS))
        writer.append(**arrays)
        writer.finish()
    (found,) = placing.triangulate_recording(CAMERAS, *(Store(tmp_path / n) for n in stores), 150)
    assert np.abs(found["keypoints"][:, 8:10] - true).max() < 3
    behind = (rows["center"][:, None] - found["keypoints"][:, 10:])[..., 0]
    assert np.delete(behind, 7, 0) == pytest.approx(np.tile([80, 120], (STEPS - 1, 1)))
    assert np.isnan(behind[7]).all() and np.isnan(found["keypoint_error_px"][:, 10:]).all()
