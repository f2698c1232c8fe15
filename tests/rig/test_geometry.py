import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_inputs import ring

from ethosplat.rig import pinhole
from ethosplat.rig.calibration import read_calibration
from ethosplat.rig.camera import Camera
from ethosplat.rig.triangulate import consensus, triangulate

CAMERAS = ring("abcde")
ORIGINS = np.array([camera.position for camera in CAMERAS])
POINTS = np.random.default_rng(0).uniform(-100, 100, (50, 3))
coordinates = st.tuples(*[st.floats(-80, 80)] * 3).map(np.array)
quick = settings(derandomize=True, max_examples=30, deadline=None, database=None)


def opencv(camera, points):
    pose = cv2.Rodrigues(camera.rotation)[0], camera.translation
    return cv2.projectPoints(points, *pose, camera.matrix, camera.distortion)[0].reshape(-1, 2)


def test_projection_is_opencvs():
    for camera in CAMERAS:
        assert np.allclose(camera.project(POINTS), opencv(camera, POINTS), atol=1e-6)


@quick
@given(coordinates, st.floats(-0.3, 0.3), st.floats(-5, 5))
def test_rays_invert_projection(point, k1, skew):
    matrix = np.array([[900, skew, 600], [0, 910, 500], [0, 0, 1]])
    camera = replace(CAMERAS[1], matrix=matrix, distortion=np.array([k1, 0.05, 2e-3, -1e-3, 0]))
    toward = point - camera.position
    assert np.allclose(camera.rays(camera.project(point)), toward / np.linalg.norm(toward))


def test_what_the_lens_cannot_image_is_nan():
    camera = replace(CAMERAS[0], distortion=np.array([-0.3, 0, 0, 0, 0]))
    behind, folded_back, seen = camera.project_local(np.array([[0, 0, -1], [1.8, 0, 1], [1, 0, 1]]))
    assert np.isnan([behind, folded_back]).all() and np.isfinite(seen).all()
    assert np.isnan(camera.rays(np.array([131.5, 23.5]))).all()


@pytest.mark.parametrize("size", [None, (64, 48)])
def test_a_camera_survives_json(size):
    camera = replace(CAMERAS[2], size=size)
    again = Camera.from_dict(json.loads(json.dumps(camera.to_dict())))
    assert (again.name, again.size) == ("c", size)
    assert np.array_equal(again.project(POINTS), camera.project(POINTS))


@pytest.mark.parametrize(
    ("pattern", "size", "share"),
    [
        ("cylinder_mouse/{camera}_params.mat", (1328, 1048), 1),
        ("calibration/anipose/fly_calibration.toml", (832, 632), 1),
        ("homecage_mouse/calibration.toml", (1280, 1024), 0.6),
    ],
)
def test_real_lenses_round_trip(shared, pattern, size, share):
    """These have a principal point off the image, a k1 of -6469, and corners past the fold."""
    pixels = np.dstack(np.meshgrid(*(np.linspace(0, side - 1, 25) for side in size))).reshape(-1, 2)
    for camera in read_calibration(pattern, "mm", shared / "data").values():
        points = camera.position + 300 * camera.rays(pixels)
        seen = np.isfinite(points).all(-1)
        assert seen.mean() >= share
        assert np.allclose(camera.project(points[seen]), pixels[seen], atol=0.02)
        assert np.allclose(opencv(camera, points[seen]), pixels[seen], atol=0.02)


@quick
@given(coordinates)
def test_an_aimed_view_is_centered_scaled_and_maps_back(target):
    viewmats, intrinsics = pinhole.aim(CAMERAS, target, 120, 96)
    pixels = pinhole.project(viewmats, intrinsics, POINTS)
    assert np.allclose(np.linalg.det(viewmats), 1)
    for number, camera in enumerate(CAMERAS):
        edge = target + 60 * viewmats[number, 0, :3]
        marks = pinhole.project(viewmats, intrinsics, np.array([target, edge]))[number]
        assert np.allclose(marks, [[48, 48], [96, 48]])
        back = pinhole.source_pixels(camera, viewmats[number], intrinsics[number], pixels[number])
        assert np.allclose(back, camera.project(POINTS))


@quick
@given(coordinates)
def test_triangulation_leaves_out_absent_and_weightless_rays(point):
    directions = point - ORIGINS
    directions[0], directions[1] = np.nan, [0, 0, 1]
    assert np.allclose(triangulate(ORIGINS, directions, np.array([1, 0, 1, 2, 3])), point)


def test_triangulation_weighs_rays_and_needs_an_angle():
    origins, directions = np.array([[-9.0, 0, 0], [0, -9, 4]]), np.eye(3)[:2]
    assert np.allclose(triangulate(origins, directions, np.array([1, 3])), [0, 0, 3])
    assert np.isnan(triangulate(origins, directions[[0, 0]])).all()


@quick
@given(coordinates, st.integers(0, 100))
def test_four_views_outvote_a_lookalike_in_two(point, seed):
    rng = np.random.default_rng(seed)
    directions, scores = np.full((5, 3, 3), np.nan), np.full((5, 3), np.nan)
    directions[:4, 1], scores[:4, 1] = point + rng.normal(0, 0.5, (4, 3)) - ORIGINS[:4], 0.7
    directions[3:, 0], scores[3:, 0] = point - [0, 0, 90] - ORIGINS[3:], 1
    found, inliers = consensus(ORIGINS, directions, scores, 6)
    assert np.linalg.norm(found - point) < 2
    assert inliers.tolist() == [True, True, True, True, False]


def test_scores_decide_between_equal_numbers_of_views():
    points = np.array([[0.0, 0, 0], [30, 20, 60]])
    for winner in (0, 1):
        scores = np.tile(0.5 + 0.2 * (np.arange(2) == winner), (5, 1))
        assert np.allclose(
            consensus(ORIGINS, points - ORIGINS[:, None], scores, 5)[0], points[winner]
        )


def test_no_consensus_behind_the_cameras_apart_or_alone():
    ones = np.ones((2, 1))
    assert consensus(ORIGINS[:2], -ORIGINS[:2, None], ones, 5) is not None
    assert consensus(ORIGINS[:2], ORIGINS[:2, None], ones, 5) is None
    assert consensus(ORIGINS[:2], ([[0, 0, 0], [0, 0, 50]] - ORIGINS[:2])[:, None], ones, 5) is None
    assert consensus(ORIGINS[:2], -ORIGINS[:2, None], np.array([[1], [np.nan]]), 5) is None
    assert consensus(ORIGINS[:1], -ORIGINS[:1, None], ones[:1], 5) is None
