"""Poses in other conventions, and cameras that film through a mirror."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from relative import HERE
from scipy.spatial.transform import Rotation
from small_inputs import ring

from ethosplat.checks.project import check_project
from ethosplat.checks.rigs import calibrated
from ethosplat.errors import InputError
from ethosplat.project.config import RigConfig
from ethosplat.project.paths import Project
from ethosplat.rig import pinhole
from ethosplat.rig.anipose import write_anipose
from ethosplat.rig.calibration import read_calibration
from ethosplat.rig.conventions import aim_problem, motion_problem
from ethosplat.video.writer import MovieWriter

CAMERAS = ring("abcde")
POINTS = np.random.default_rng(0).uniform(-60, 60, (20, 3))
FLIP = np.diag([1.0, -1, -1])
SAVED_AS = {
    "transposed rotations": lambda c: (c.rotation.T, c.translation),
    r"camera to world \(": lambda c: (c.rotation.T, c.position),
    "positions in place": lambda c: (c.rotation, c.position),
    "OpenGL": lambda c: (FLIP @ c.rotation, FLIP @ c.translation),
    "Blender": lambda c: (c.rotation.T @ FLIP, c.position),
}


def posed(cameras, pose):
    return [replace(c, rotation=pose(c)[0], translation=pose(c)[1]) for c in cameras]


@pytest.mark.parametrize("kind", SAVED_AS)
def test_the_check_names_the_convention_in_which_cameras_face_one_point(tmp_path, kind):
    cornered = posed(CAMERAS, lambda c: (c.rotation, c.translation - c.rotation @ [500, 300, 200]))
    write_anipose(tmp_path / "c.toml", posed(cornered, SAVED_AS[kind]))
    with pytest.raises(InputError, match=rf"c\.toml, the cameras do not face .*{kind}"):
        calibrated(RigConfig(calibration="c.toml", units="mm"), Project(tmp_path))


def test_cameras_side_by_side_need_not_face_one_point():
    rng = np.random.default_rng(0)

    def overhead(camera):
        rotation = Rotation.from_rotvec(rng.normal(0, 0.05, 3)).as_matrix() @ FLIP
        return replace(camera, rotation=rotation, translation=-rotation @ camera.position)

    assert not any(aim_problem(list(map(overhead, CAMERAS))) for _ in range(30))


def tilted(cameras):
    """The cameras in a world whose origin they still face, and whose z is not up."""
    tilt = Rotation.from_rotvec([1, 0.5, 0]).as_matrix()
    return posed(cameras, lambda c: (c.rotation @ tilt, c.translation))


def test_motion_shows_transposed_rotations_of_cameras_that_face_the_origin(tmp_path):
    cameras = tilted(CAMERAS)
    for camera in cameras:
        with MovieWriter(tmp_path / f"{camera.name}.mp4", 30) as movie:
            for pixel in camera.project(POINTS).round().astype(int).tolist():
                movie.write(
                    cv2.circle(np.full((48, 64, 3), 200, np.uint8), pixel, 3, (0, 0, 0), -1)
                )
    (tmp_path / "config").mkdir()
    (tmp_path / HERE.config).write_text("rigs: {box: {calibration: c.toml, units: mm}}")
    (tmp_path / HERE.sheet).write_text("recording,rig,videos\nday,box,{camera}.mp4")
    write_anipose(tmp_path / "c.toml", cameras)
    assert check_project(Project(tmp_path)).lines() == []
    write_anipose(tmp_path / "c.toml", posed(cameras, SAVED_AS["transposed rotations"]))
    (problem,) = check_project(Project(tmp_path)).excluded["day"]
    assert "rig box, the views disagree" in problem and "holds transposed rotations" in problem


def test_noise_is_not_blamed_on_a_convention():
    noise = np.random.default_rng(0).uniform(0, 48, (16, len(CAMERAS), 1, 2))
    for seen in (noise, np.nan * noise):
        assert motion_problem(tilted(CAMERAS), seen, lambda _: 4) is None


@pytest.mark.parametrize("fisheye", [False, True])
def test_a_mirrored_camera_gives_the_crop_of_the_true_one(tmp_path, fisheye):
    true = replace(CAMERAS[1], distortion=CAMERAS[1].distortion[: 5 - fisheye], fisheye=fisheye)
    write_anipose(tmp_path / "c.toml", [true.flipped()])
    mirrored = read_calibration("c.toml", "mm", tmp_path)["b"]
    assert mirrored.mirrored and mirrored.matrix[0, 0] > 0
    assert np.allclose(mirrored.project(POINTS), true.project(POINTS) * [-1, 1] + [63, 0])
    assert np.allclose(mirrored.rays(np.array([[60.0, 9]])), true.rays(np.array([[3.0, 9]])))
    viewmats, intrinsics = pinhole.aim([true, mirrored], POINTS[0], 150, 32)
    assert np.allclose(*viewmats)
    there, here = (
        pinhole.source_pixels(camera, viewmats[0], intrinsics[0], np.array([4.0, 20]))
        for camera in (true, mirrored)
    )
    assert np.allclose(here, there * [-1, 1] + [63, 0])


def test_opencv_projects_a_mirrored_camera_as_it_is_written():
    mirrored = CAMERAS[1].flipped()
    c = mirrored.with_x_reversed()
    values = cv2.Rodrigues(c.rotation)[0], c.translation, c.matrix, c.distortion
    assert np.allclose(cv2.projectPoints(POINTS, *values)[0][:, 0], mirrored.project(POINTS))
