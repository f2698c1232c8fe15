import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from small_inputs import ring

from ethosplat.io.poses.formats import open_source, read_poses
from ethosplat.keypoints.triangulation import triangulate_keypoints
from ethosplat.rig.calibration import read_calibration
from ethosplat.rig.triangulate import triangulate


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(5, 8), st.integers(0, 999))
def test_a_wrong_view_and_an_unsure_one_change_nothing(views, seed):
    rng, cameras = np.random.default_rng(seed), ring(list(map(str, range(views))))
    truth = rng.uniform(-50, 50, (6, 3))
    pixels = np.stack([c.project(truth) for c in cameras]) + rng.normal(0, 0.05, (views, 6, 2))
    confidence, (wrong, unsure, *sound) = np.full((views, 6), 0.8), rng.permutation(views)
    pixels[wrong] += 9
    confidence[unsure], confidence[sound[0]] = 0.1, np.nan
    found = triangulate_keypoints(cameras, pixels, confidence, 2)
    assert (np.isin(range(views), sound) == found.agreed.T).all()
    assert_allclose(found.confidence, 0.8, atol=1e-6)
    origins = np.array([cameras[k].position for k in sound])
    rays = np.stack([cameras[k].rays(pixels[k]) for k in sound], 1)
    assert_allclose(found.points, [triangulate(origins, own) for own in rays], atol=1e-4)


def test_too_little_agreement_gives_no_point():
    cameras = ring(list("abcde"))
    pixels = np.stack([camera.project(np.zeros((3, 3))) for camera in cameras])
    pixels[1:, 0] = np.nan  # One view.
    pixels[2:, 1], pixels[1, 1] = np.nan, (30, 5)  # Two that disagree.
    pixels[2:, 2] = [(3, 3), (60, 45), (5, 44)]  # Two of five.
    found = triangulate_keypoints(cameras, pixels, np.ones((5, 3)), 2)
    assert np.isnan(found.points).all() and np.isnan(found.confidence).all()
    assert not found.agreed.any()


def test_a_real_mouse_lands_near_its_labs_own_triangulation(shared):
    folder = shared / "data/homecage_mouse"
    cameras = read_calibration("calibration.toml", "mm", folder)
    views = [read_poses(open_source(next((folder / name).glob("*.h5")))) for name in cameras]
    pixels, confidence = (
        np.stack([v.points for v in views]),
        np.stack([v.confidence for v in views]),
    )
    found = triangulate_keypoints(list(cameras.values()), pixels, confidence, 7.5)
    theirs = open_source(folder / "points3d.h5")
    apart = np.linalg.norm(found.points - read_poses(theirs).points, axis=-1)
    assert theirs.names[0] == "Nose" and np.median(apart) < 3 and apart.max() < 20
