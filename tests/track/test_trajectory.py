from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from bodies import EXTENT_MM, silhouettes
from scipy.spatial.transform import Rotation

from ethosplat.carve.agreement import CropCameras, check_views
from ethosplat.carve.scale import Scale
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.faults import damage, without_thin_parts
from ethosplat.synthetic.specimens import rodents
from ethosplat.synthetic.studio import Studio
from ethosplat.track.floor import find_floor, find_up, floor_frame
from ethosplat.track.heading import find_heading
from ethosplat.track.shape import ShapeSummary, split_body, summarize
from ethosplat.track.table import write_table
from ethosplat.track.trajectory import build_track
from ethosplat.track.two_views import SplitHull

FPS, STEPS = 10, 200
SCALE = Scale(30_000, EXTENT_MM)


@pytest.fixture(scope="module")
def filmed():
    mouse = Mouse.numbered(2, STEPS / FPS)
    poses = [mouse.pose(step / FPS) for step in range(STEPS)]
    checked = [
        (check_views(masks, crop_cameras), crop_cameras)
        for crop_cameras, masks in map(silhouettes, poses)
    ]
    up = np.array([0.0, 0, 1])
    masks = {
        "shape_summary": np.array([summarize(v.occupied, s, up) for v, s in checked]),
        "view_used": np.array([v.used for v, _ in checked]),
        "agreement": np.array([v.agreement for v, _ in checked]),
        "crop_center": np.array([s.center for _, s in checked]),
    }
    return poses, masks, [split_body(v.occupied, s)[0] for v, s in checked]


def track_of(masks, rows=slice(None)):
    masks = {name: values[rows] for name, values in masks.items()}
    times = np.arange(len(masks["agreement"])) / FPS
    return build_track(masks, times, times, FPS, SCALE, np.eye(4))


@pytest.mark.slow
def test_timestamps_move_the_speed_and_no_pose(filmed):
    plain = track_of(masks := filmed[1])
    logged = 1.001 * plain["time_s"] + np.random.default_rng(0).uniform(0, 0.2 / FPS, STEPS)
    track = build_track(masks, logged, plain["time_s"], FPS, SCALE, np.eye(4))
    assert track["body_to_world"].tobytes() == plain["body_to_world"].tobytes()
    assert np.array_equal(track["time_s"], logged)
    speeds = np.linalg.norm(np.gradient(plain["center"][:, :2], logged, axis=0), axis=1)
    np.testing.assert_allclose(track["speed_mm_s"], speeds, atol=1e-3)


def heading_errors(track, poses):
    gaps = np.radians(track["heading_deg"]) - [pose.heading for pose in poses]
    return np.degrees(np.abs(np.angle(np.exp(1j * gaps))))


@pytest.mark.slow
def test_the_track_follows_the_animal_head_first(filmed):
    poses, masks, _ = filmed
    track, centers = track_of(masks), np.array([pose.center for pose in poses])
    assert {pose.behavior for pose in poses} >= {"walk", "rear", "groom"}
    assert track["valid"].all()
    assert np.linalg.norm(track["center"] - centers, axis=1).max() < 8
    assert heading_errors(track, poses).max() < 60
    assert np.median(heading_errors(track, poses)) < 8
    speeds = np.linalg.norm(np.gradient(centers[:, :2], 1 / FPS, axis=0), axis=1)
    assert np.abs(track["speed_mm_s"] - speeds).mean() < 0.2 * speeds.mean()
    assert np.allclose(np.linalg.det(track["body_to_world"]), 1)


@pytest.mark.slow
def test_shape_alone_tells_the_head_of_a_still_animal(filmed):
    poses, masks, _ = filmed
    for row in [k for k, pose in enumerate(poses) if pose.behavior == "still"][3::7]:
        track = track_of(masks, [row] * 20)
        assert heading_errors(track, [poses[row]] * 20).max() < 45


@pytest.mark.slow
def test_bad_steps_are_missing_with_their_reason(filmed, tmp_path):
    poses, masks, _ = filmed
    masks = {name: values.copy() for name, values in masks.items()}
    masks["crop_center"][20:30] = np.nan
    masks["view_used"][40, 2:] = False
    masks["agreement"][50] = 0.3
    masks["shape_summary"][60, -2] *= 4
    assert ShapeSummary.unpack(masks["shape_summary"]).volume.argmax() == 60
    track = track_of(masks)
    store = SimpleNamespace(read=track.get, steps=np.arange(STEPS), names=[*track])
    write_table(tmp_path / "track.csv", store)
    table = pd.read_csv(tmp_path / "track.csv", index_col="step")
    expected = dict.fromkeys(range(20, 30), "animal not found")
    expected |= {40: "too few views", 50: "views disagree", 60: "implausible volume"}
    assert table.reason[~table.valid].to_dict() == expected
    assert table[["height_mm", "volume_mm3"]].isna().all(axis=None)
    measures = table.loc[:, "x_mm":"speed_mm_s"].assign(hull=track["hull_volume_mm3"])
    assert measures[~table.valid].isna().all(axis=None)
    assert measures[table.valid].notna().all(axis=None)
    assert np.nanmax(heading_errors(track, poses)) < 60


@pytest.mark.slow
def test_two_views_suffice_only_where_no_other_camera_has_a_frame(filmed):
    masks = {name: values.copy() for name, values in filmed[1].items()}
    masks["filming"] = np.full(STEPS, masks["view_used"].shape[1])
    masks["view_used"][40:43, 2:], masks["view_used"][42, 1] = False, False
    masks["filming"][40:43] = 2, 3, 2
    assert np.flatnonzero(~track_of(masks)["valid"]).tolist() == [41, 42]


@pytest.mark.slow
def test_a_recording_with_no_valid_step_has_an_empty_track(filmed):
    masks = filmed[1] | {"crop_center": np.full((STEPS, 3), np.nan)}
    track = track_of(masks)
    assert not track["valid"].any()
    assert np.isnan(track["heading_deg"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_up_and_the_floor_are_found_in_any_frame(filmed, seed):
    rotation = Rotation.random(random_state=seed).as_matrix()
    shift = np.array([300, -50, 120])
    bodies = [body @ rotation.T + shift for body in filmed[2][::2]]
    cameras = [
        type(c)("", c.matrix, c.distortion, turned, c.translation - turned @ shift)
        for c in Studio().cameras
        for turned in [c.rotation @ rotation.T]
    ]
    up, _ = find_up(bodies, cameras, EXTENT_MM)
    assert np.degrees(np.arccos(up @ rotation[:, 2])) < 3
    crops = CropCameras(shift, np.zeros((6, 4, 4)), np.zeros((6, 3, 3)), EXTENT_MM)
    floor_mm = find_floor(up, [SplitHull(body, body[:0], crops) for body in bodies])
    assert abs((floor_frame(up, floor_mm) @ [*shift, 1])[2]) < 4


@pytest.mark.slow
def test_a_calibration_with_z_up_keeps_its_axes(filmed):
    up, method = find_up(filmed[2], Studio().cameras, EXTENT_MM)
    assert method == "an axis of the calibration"
    assert np.array_equal(floor_frame(up, 0)[:3, :3], np.eye(3))


@pytest.mark.slow
def test_the_confidence_of_still_animals_says_how_often_the_heading_is_right():
    """These are hunched and kneaded, face +x, and are seen badly by three cameras."""
    rng, confidence, right = np.random.default_rng(0), [], []
    for body in rodents(160, seed=7):
        cameras = [body.camera(rng) for _ in range(3)]
        alphas = [without_thin_parts(body.draw(c)[..., 3].copy(), 3) for c in cameras]
        views = np.tile(np.eye(4), (3, 1, 1))
        views[:, :3] = [np.column_stack([c.rotation, c.translation]) for c in cameras]
        crop_cameras = CropCameras(
            np.zeros(3), views, np.array([c.matrix for c in cameras]), body.extent_mm
        )
        hull = check_views(
            np.array([damage(alpha, 1, rng) for alpha in alphas], np.uint8), crop_cameras
        ).occupied
        shape = ShapeSummary.unpack(np.tile(summarize(hull, crop_cameras, np.eye(3)[2]), (50, 1)))
        found = find_heading(shape, np.eye(3), np.zeros((50, 2)), np.ones(50, bool), FPS)
        confidence.append(found.confidence[25])
        right.append(np.cos(found.angle[25]) > 0)
    confidence, right = np.array(confidence), np.array(right)
    assert right.mean() < 0.95 and confidence.mean() == pytest.approx(right.mean(), abs=0.05)
    assert np.mean((confidence - right) ** 2) < 0.8 * right.var()
