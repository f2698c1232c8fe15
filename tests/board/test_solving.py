from dataclasses import replace

import numpy as np
import pytest

from ethosplat.board.description import Board
from ethosplat.board.solving import solve
from ethosplat.errors import InputError


def assert_refused(observations, message):
    with pytest.raises(InputError, match=message):
        solve(observations)


def test_lenses_and_poses_are_recovered(shoot):
    calibration = solve(shoot.but(count=30).observations())
    shoot.assert_found(calibration.scene.cameras, px=0.05)
    for found, true in zip(calibration.scene.cameras, shoot.cameras, strict=True):
        assert np.allclose(found.matrix, true.matrix, atol=1.5)
        assert found.distortion[0] == pytest.approx(true.distortion[0], abs=0.01)
    assert np.nanmean(calibration.errors()) == pytest.approx(0.1 * np.sqrt(np.pi / 2), rel=0.1)
    assert np.allclose(calibration.scene.poses[0], np.eye(4))
    assert all(camera.position[2] > 0 for camera in calibration.scene.cameras)


def test_long_lenses_far_away(shoot):
    matrix = np.array([[4700.0, 0, 240], [0, 4700, 180], [0, 0, 1]])
    far = shoot.but(count=30).with_lens(matrix=matrix, translation=np.array([0, 0, 4200.0]))
    far.assert_found(solve(far.observations()).scene.cameras, mm=40)


def test_a_fisheye_is_recovered_far_from_its_axis(shoot):
    wide = shoot.but(count=20).with_lens(
        matrix=np.array([[330.0, 0, 645], [0, 331, 475], [0, 0, 1]]),
        distortion=np.array([-0.03, 0.01, -0.002, 0]),
        translation=np.array([0, 0, 110.0]),
        size=(1280, 960),
        fisheye=True,
    )
    observations = wide.observations()
    radius = np.linalg.norm(observations.corners - [645, 475], axis=-1)
    observations.corners[radius > 330 * np.radians(80)] = np.nan
    cameras = solve(observations, fisheye=True).scene.cameras
    for found, true in zip(cameras, wide.cameras, strict=True):
        edge = np.array([np.sin(1.35), 0, np.cos(1.35)])
        assert np.abs(found.project_local(edge) - true.project_local(edge)).max() < 1


def test_stray_corners_and_a_stray_view_are_left_out(shoot):
    observations, rng = shoot.but(count=20).observations(), np.random.default_rng(0)
    stray = rng.random(observations.corners.shape[:3]) < 0.05
    observations.corners[stray] += rng.choice([-1, 1], (stray.sum(), 2)) * rng.uniform(2, 9)
    observations.corners[1, 4], stray[1, 4] = observations.corners[1, 9], True
    calibration = solve(observations)
    shoot.assert_found(calibration.scene.cameras, mm=1.5, px=0.05)
    assert not calibration.kept[stray].any()
    assert calibration.kept[~stray].mean() > 0.95


def test_cameras_that_never_share_a_view_are_joined_through_another(shoot):
    observations = shoot.but(count=24).observations()
    observations.corners[0, :12] = observations.corners[2, 12:] = np.nan
    shoot.assert_found(solve(observations).scene.cameras, mm=2)


@pytest.mark.parametrize("board", [Board(7, 5, 30), Board(6, 6, 30)])
def test_a_checkerboard_may_be_counted_from_any_end_in_any_view(shoot, board):
    shoot = shoot.but(board=board, count=20)
    observations, rng = shoot.observations(), np.random.default_rng(0)
    for view in observations.corners.reshape(-1, board.grid.size, 2):
        view[:] = view[rng.choice(board.turns)]
    calibration = solve(observations)
    shoot.assert_found(calibration.scene.cameras, mm=2)
    assert calibration.kept.mean() > 0.99


def test_a_checkerboard_that_only_spins_while_shared_is_refused(shoot):
    shoot = shoot.but(board=Board(7, 5, 30), count=18)
    spinning = shoot.but(tilt_deg=0)
    spinning.poses[1][:] = 0
    observations = shoot.observations()
    observations.corners[:, :6] = spinning.observations().corners[:, :6]
    observations.corners[:2, 6:12] = observations.corners[2, 12:] = np.nan
    assert_refused(observations, "cam10 shares .* either way round")


def test_a_board_that_never_tilts_is_refused(shoot):
    assert_refused(shoot.but(tilt_deg=1).observations(), "hardly tilts in the views of cam")


def test_a_board_at_rest_is_one_view(shoot):
    observations = shoot.observations()
    observations.corners[1, 3:] = observations.corners[1, 2] + 0.2
    assert_refused(observations, r"^cam2 shows the board in 12 of the 12 .* views and has 3")


def test_a_camera_that_shares_no_view_is_refused(shoot):
    observations = shoot.but(count=16).observations()
    observations.corners[:2, :8] = observations.corners[2, 8:] = np.nan
    assert_refused(observations, "seen by cam10 and at the same time by any of cam1, cam2 in 0")


@pytest.mark.parametrize("late", [0, 2])
def test_a_late_camera_is_named_though_the_board_mostly_rests(shoot, late):
    observations = shoot.observations()
    corners = observations.corners[:, [0] * 40 + list(range(12))]
    corners[late, 1:] = corners[late, :-1].copy()
    name = observations.names[late]
    assert_refused(replace(observations, corners=corners), f"seen by {name} is not .*synchronized")


def test_a_delay_of_a_few_pixels_is_refused(shoot):
    later = shoot.but()
    later.poses[1][:] += np.random.default_rng(0).normal(0, 3, (shoot.count, 3))
    observations = shoot.observations()
    observations.corners[1] = later.observations().corners[1]
    assert_refused(observations, "seen by cam2 is not .*synchronized")


def test_a_camera_that_was_bumped_is_named(shoot):
    shoot = shoot.but(count=16)
    observations = shoot.observations()
    bumped = shoot.with_lens(translation=np.array([8, 0, 420.0]))
    observations.corners[2, 8:] = bumped.observations().corners[2, 8:]
    assert_refused(observations, "seen by cam10 is not .*a camera moved")


def test_a_large_error_is_refused_unless_it_is_accepted(shoot):
    observations = shoot.observations()
    observations.corners[1] = shoot.observations(noise_px=2).corners[1]
    assert_refused(observations, "^cam2 has a large reprojection error.*with --fisheye.*$")
    errors = np.nanmean(solve(observations, max_error_px=5).errors(), axis=(1, 2))
    assert errors[1] > 2 > 4 * errors[0]


def test_two_cameras_in_one_place_are_refused(shoot):
    twin = replace(shoot.cameras[0], name="twin", translation=np.array([2, 0, 420.0]))
    observations = shoot.but(cameras=(*shoot.cameras, twin)).observations(noise_px=0.03)
    assert_refused(observations, "cam1 and twin come out in the same place")
