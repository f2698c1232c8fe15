import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from relative import HERE
from scipy.spatial import KDTree
from small_project import run_job, write_plan, write_store

from ethosplat.errors import InputError
from ethosplat.kinematics.shapes import Shapes
from ethosplat.kinematics.tube import ANGLES, STATIONS, cross_axes, fit_tube
from ethosplat.synthetic.anatomy import NOSE, SPINE
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.bird import finches

VOXEL_MM = 1.4


@pytest.fixture(scope="module")
def poses():
    mouse = Mouse.numbered(1, 14, seed=3)
    return {b.behavior: mouse.pose(min((b.start + b.stop) / 2, 14)) for b in mouse.motion.bouts}


def fitted(points, voxel_mm=VOXEL_MM):
    return fit_tube(points, np.ones(len(points)), voxel_mm)


@pytest.mark.parametrize("behavior", ["walk", "rear", "still", "head_up"])
def test_the_tube_runs_from_rump_to_nose_and_lies_on_the_skin(poses, behavior):
    pose = poses[behavior]
    points, joints = pose.to_body(pose.vertices), pose.to_body(pose.joints)
    tube, size = fitted(points)
    assert np.linalg.norm(tube.midline[-1] * size - joints[NOSE]) < 6
    assert KDTree(tube.midline * size).query(joints[SPINE[:-1]])[0].max() < 5
    assert np.median(KDTree(points).query(tube.skin() * size)[0]) < 1


def test_a_larger_body_has_the_same_tube(poses):
    points = poses["walk"].to_body(poses["walk"].vertices)
    (small, size), (large, larger) = fitted(points, 1), fitted(3 * points, 1)
    assert larger == pytest.approx(3 * size, rel=1e-3)
    np.testing.assert_allclose(large.skin(), small.skin(), atol=0.01)


def test_a_bird_needs_no_template():
    for bird in finches(2, 0):
        points = bird.vertices - bird.vertices.mean(0)
        tube, size = fitted(points)
        assert np.median(KDTree(points).query(tube.skin() * size)[0]) < 1.5


@pytest.mark.parametrize("degrees", range(-130, 131, 10))
def test_left_stays_left_from_a_tucked_head_to_one_that_leans_back(degrees):
    angle = np.radians(degrees)
    left, back = cross_axes(np.array([np.cos(angle), 0, np.sin(angle)]))
    np.testing.assert_allclose(left, [0, 1, 0], atol=1e-9)
    np.testing.assert_allclose(back, [-np.sin(angle), 0, np.cos(angle)], atol=1e-9)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 3000), st.tuples(*[st.sampled_from([0, 2, 12, 30, 900])] * 4), st.booleans())
def test_any_cloud_gives_a_finite_tube_or_none(count, scales, hollow):
    points = np.random.default_rng(count).normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True) ** hollow
    points = (points * scales[:3] + scales[3]).astype(np.float16)
    points[::7] = np.nan
    if found := fitted(points):
        assert np.isfinite(found[0].skin()).all() and found[1] > 0


def test_the_stage_samples_sure_valid_steps_and_notices_damage(poses, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pose, steps = poses["walk"], np.arange(12)
    means = np.tile(pose.to_body(pose.vertices)[::2], (12, 1, 1))
    means[3] = np.nan
    write_plan({name: {"start": 5, "stop": 17} for name in ("a", "lost")})
    for name, valid in {"a": steps != 1, "lost": steps < 0}.items():
        track = {"valid": valid, "time_s": steps / 5, "floor_position": [pose.center] * 12}
        track["heading_confidence"] = np.where(steps == 7, 0.6, 1)
        write_store(name, "track", steps + 5, {k: np.array(v) for k, v in track.items()})
        splats = {"means": means, "opacities": np.ones(means.shape[:2])}
        write_store(name, "splats", steps + 5, splats, voxel_mm=VOXEL_MM)
        run_job(f"shape/{name}")
    shapes = Shapes.load(HERE.shapes("a"))
    assert shapes.rows.tolist() == [0, 2, 4, 5, 6, 8, 9, 10, 11]
    assert shapes.midline[0, 12, 2] * shapes.size_mm[0] == pytest.approx(pose.center[2], abs=2)
    assert Shapes.load(HERE.shapes("lost")).radii.shape == (0, STATIONS, ANGLES)
    HERE.shapes("a").write_bytes(HERE.shapes("a").read_bytes()[:-200])
    with pytest.raises(InputError, match=r"shapes\.npz is damaged"):
        Shapes.load(HERE.shapes("a"))
