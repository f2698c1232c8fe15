import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from relative import HERE
from scipy.spatial.transform import Rotation
from small_inputs import ring
from small_project import write_store

from ethosplat.errors import InputError
from ethosplat.skinning import angles
from ethosplat.skinning.angles import Motion, fit_motion
from ethosplat.skinning.animal import vertex_at
from ethosplat.skinning.results import write_motion
from ethosplat.skinning.rigging import make_skeleton
from ethosplat.skinning.skeleton import Skeleton, rotation_matrices
from ethosplat.store.arrays import Store

NAMES = ["back", "neck", "hip", "nose", "left", "right"]
REST = np.array([[0, 0, 0], [20, 0, 2], [-25, 0, 0], [40, 0, 0], [20, 12, -9], [20, -12, -9.0]])
TRUE = Skeleton(NAMES, np.array([0, 0, 1, 1, 1]), REST)


def acted(steps=120, seed=0, moving=True):
    """Return true keypoints, and body frames that know only the heading."""
    rng, time = np.random.default_rng(seed), np.arange(steps)[:, None, None] / 30
    turns = 0.3 * np.sin(rng.uniform(2, 6, (5, 3)) * time + rng.uniform(0, 6, (5, 3)))
    time = time[:, 0] * moving
    heading, pitch = 2 * time + 2, -1.2 * np.sin(time) ** 2
    turns[:, 0] = Rotation.from_euler("ZY", np.hstack([heading, pitch])).as_rotvec()
    positions = time * [50, 20, 0]
    posed = TRUE.articulate(torch.tensor(positions), rotation_matrices(torch.tensor(turns)))
    frames = np.tile(np.eye(4), (steps, 1, 1))
    frames[:, :3, :3], frames[:, :3, 3] = Rotation.from_euler("z", heading).as_matrix(), positions
    return posed[0].numpy(), frames


def bones_of(skeleton):
    names = skeleton.keypoints
    return {frozenset((names[s], end)) for s, end in zip(skeleton.starts, names[1:], strict=True)}


def test_rotation_vectors_mean_what_scipys_do():
    vectors = np.vstack([np.zeros(3), np.random.default_rng(0).normal(0, 2, (50, 3))])
    wanted = Rotation.from_rotvec(vectors).as_matrix()
    assert_allclose(rotation_matrices(torch.tensor(vectors)), wanted, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_tree_and_its_lengths_are_found_in_any_order_of_names(seed):
    rng = np.random.default_rng(seed)
    points, order = rng.normal(acted(400, seed, moving=False)[0], 0.3), rng.permutation(6)
    points[rng.random(points.shape[:2]) < 0.2] = np.nan
    points = np.concatenate([points[:, order], np.full((400, 1, 3), np.nan)], axis=1)
    skeleton = make_skeleton([*np.array(NAMES)[order], "unseen"], points, rng.random(400), [])
    assert bones_of(skeleton) == bones_of(TRUE) and skeleton.keypoints[:2] == ["back", "neck"]
    lengths = (np.linalg.norm(np.diff(s.segments, axis=1), axis=-1) for s in (skeleton, TRUE))
    assert_allclose(*(np.sort(own, axis=0) for own in lengths), atol=0.15)


def test_named_bones_win_and_usual_ones_do_without_a_lost_keypoint():
    points, heights = acted(moving=False)[0], np.zeros(120)
    bones = [("hip", "nose"), ("nose", "left")]
    assert bones_of(make_skeleton(NAMES, points, heights, bones)) == set(map(frozenset, bones))
    assert make_skeleton(NAMES, points, heights, bones).keypoints == ["hip", "nose", "left"]
    points[:, 4] = np.nan
    found = bones_of(make_skeleton(NAMES, points, heights, [], bones))
    assert len(found) == 4 and frozenset(bones[0]) in found


@pytest.mark.parametrize(
    ("lost", "bones", "message"),
    [
        ([3], [("back", "nose"), ("back", "hip")], "needs nose, known on under 20%"),
        ([0, 1, 2, 3], [], "there are 2, apart from back, neck, hip, nose"),
    ],
)
def test_what_a_skeleton_lacks_is_named(lost, bones, message):
    points = acted()[0]
    points[10:, lost] = np.nan
    with pytest.raises(InputError, match=message):
        make_skeleton(NAMES, points, np.zeros(120), bones)


def test_the_fit_beats_its_keypoints_through_outliers_gaps_and_blocks(monkeypatch):
    monkeypatch.setattr(angles, "_BLOCK", 70)
    (true, frames), rng = acted(), np.random.default_rng(0)
    points = rng.normal(true, 1.5)
    points[20, 3] += [0, 25, 0]
    points[40:43, 4], points[50, 2:], frames[60] = np.nan, np.nan, np.nan
    points[90:92] = true[90] * 3
    motion = fit_motion(TRUE, points, frames, 40, 30)
    posed = np.isfinite(motion.angles).all((1, 2))
    assert np.flatnonzero(~posed).tolist() == [50, 60, 90, 91]
    assert np.argwhere(~motion.seen[posed]).tolist() == [[20, 2], [40, 3], [41, 3], [42, 3]]
    misses = np.linalg.norm(motion.joints - true, axis=-1)
    assert np.nanmean(misses) < 0.9 * np.nanmedian(np.linalg.norm(points - true, axis=-1))
    assert misses[20, 3] < 8 and misses[40:43, 4].max() < 6
    # The angles alone give the joints back, so bones keep their lengths.
    transforms = TRUE.transforms(motion.joints[posed, 0], motion.angles[posed])
    starts = np.einsum("tjik,jk->tji", transforms[..., :3], REST[TRUE.starts]) + transforms[..., 3]
    assert_allclose(starts, motion.joints[posed][:, TRUE.starts], atol=1e-3)


@pytest.mark.parametrize("fps", [30, 120])
def test_a_fast_swing_keeps_its_amplitude(fps):
    turns = np.zeros((fps, 5, 3))
    turns[:, 3, 1] = np.radians(20) * np.sin(2 * np.pi * 8 * np.arange(fps) / fps)
    true = TRUE.articulate(torch.zeros(fps, 3).double(), rotation_matrices(torch.tensor(turns)))[0]
    fitted = fit_motion(TRUE, true.numpy(), np.tile(np.eye(4), (fps, 1, 1)), 40, fps).joints
    gain = (fitted[:, 4] - fitted[:, 1]).std(0).sum() / (true[:, 4] - true[:, 1]).numpy().std(
        0
    ).sum()
    assert 0.88 < gain < 1.02


def test_the_table_has_bends_and_no_guesses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_store("day", "track", [5, 6], {"time_s": np.array([0.5, 0.6])})
    joints = np.array([[0, 0, 0], [10, 0, 10], [-5, 0, -5], [10, 0, 20], [10, 5, 10], [0, 0, 0]])
    seen = np.array([[True] * 5, [False] + [True] * 4])
    motion = Motion(np.stack([joints] * 2).astype(float), np.zeros((2, 5, 3)), seen, np.ones(2))
    folder = HERE.folder("day")
    write_motion(folder, TRUE, motion, Store(HERE.store("day", "track")), {})
    table = pd.read_csv(folder / "joint_angles.csv")
    assert table.filter(regex="bend|pitch").iloc[0].to_dict() == {
        "pitch_back_neck_deg": 45,
        "bend_neck_back_hip_deg": 0,
        "bend_back_neck_nose_deg": 45,
        "bend_back_neck_left_deg": 90,
        "bend_back_neck_right_deg": 180,
    }
    assert table.filter(like="_deg").iloc[1].isna().all()


def test_a_pixel_picks_the_near_side():
    (camera,) = ring(["a"])
    rays = camera.rays(np.array([[10, 10], [10, 30], [30, 10.0]]))
    points = camera.position + np.vstack([300 * rays, 200 * rays])
    faces = np.array([[0, 1, 2], [3, 5, 4]])
    assert vertex_at(camera, points, faces, (12, 26)) == 4
    with pytest.raises(InputError, match="nearest that is: 30 10"):
        vertex_at(camera, points, faces, (50, 10))
