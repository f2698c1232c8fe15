from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from ethosplat.masks.arena import with_lit_arena
from ethosplat.masks.crops import aim_crops, between, cut, source_knots
from ethosplat.masks.refiner import with_arena
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.synthetic.studio import Studio
from ethosplat.video.reader import Frame

SIZE = 128
BILINEAR = None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE


def frame_with_dot(camera, pixel):
    x, y = np.meshgrid(*map(np.arange, camera.size))
    dot = 40 + 215 * np.exp(-((x - pixel[0]) ** 2 + (y - pixel[1]) ** 2) / 8)
    return Frame(av.VideoFrame.from_ndarray(dot.astype(np.uint8), format="gray"))


@pytest.mark.parametrize("seed", range(8))
def test_a_crop_is_an_ideal_pinhole_view(seed):
    rng = np.random.default_rng(seed)
    camera = Studio(seed=seed).cameras[seed % 6]
    center = rng.uniform((-90, -90, 0), (90, 90, 40))
    point = center + rng.uniform(-25, 25, 3)
    crop_cameras = aim_crops([camera], center, rng.uniform(120, 250), SIZE)
    frame = frame_with_dot(camera, camera.project(point))
    rgb, _ = cut(frame, camera, crop_cameras.viewmats[0], crop_cameras.intrinsics[0], SIZE)
    moments = cv2.moments(np.maximum(rgb[..., 0] - 45.0, 0))
    found = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    expected = pinhole.project(crop_cameras.viewmats, crop_cameras.intrinsics, point[None])[0, 0]
    assert np.abs(found - expected).max() < 0.15


def test_a_crop_knows_which_pixels_lay_outside_the_sensor():
    camera = Studio().cameras[0]
    frame = frame_with_dot(camera, (0, 0))
    for pixel, share in (((639.5, 240), 0.5), ((320, 240), 1), ((900, 240), 0)):
        center = camera.position + 500 * camera.rays(np.array(pixel, float))
        crop_cameras = aim_crops([camera], center, 100, SIZE)
        rgb, inside = cut(frame, camera, crop_cameras.viewmats[0], crop_cameras.intrinsics[0], SIZE)
        assert inside.mean() == pytest.approx(share, abs=0.02)
        assert np.array_equal(rgb[..., 0] > 0, inside)


@pytest.mark.parametrize(
    ("distortion", "fisheye"),
    [([-0.3, 0.05, 0.01, -0.02, -0.01], False), ([0.05, -0.04, 0.01, -0.005], True)],
)
def test_knots_go_through_the_lens_as_the_camera_says(distortion, fisheye):
    camera = Camera.look_at((0, -100, 0), (0, 0, 0), fov_deg=100)
    camera = replace(camera, distortion=np.array(distortion), fisheye=fisheye)
    camera.matrix[0, 1] = 3
    aimed = aim_crops([camera], np.array([150.0, -30, 20]), 600, 60)
    pose, ticks = (aimed.viewmats[0], aimed.intrinsics[0]), 8 * np.arange(10) - 4
    expected = pinhole.source_pixels(camera, *pose, np.dstack(np.meshgrid(ticks, ticks)))
    assert 0 < np.isnan(expected).mean() < 0.9
    np.testing.assert_allclose(source_knots(camera, *pose, 60, 1), expected, atol=1e-8)
    np.testing.assert_allclose(source_knots(camera, *pose, 60, 2), expected / 2 - 0.25, atol=1e-8)
    gray = Frame(av.VideoFrame.from_ndarray(np.full((512, 512), 9, np.uint8), format="gray"))
    places = between(expected, 60)
    assert np.array_equal(cut(gray, camera, *pose, 60)[1], (np.abs(places - 255.5) < 256).all(-1))


@pytest.mark.parametrize(
    "name", ["yuv420p", "yuvj420p", "yuv422p", "yuv444p", "yuv420p10le", "gray", "rgb24"]
)
@pytest.mark.parametrize(("extent_mm", "right_mm"), [(15, 3), (60, 0), (130, 20)])
def test_a_crop_of_the_planes_is_that_of_the_whole_image(name, extent_mm, right_mm):
    y, x = np.indices((65, 81))
    ramps = np.dstack([20 + 2.5 * x, 220 - 3 * y, 60 + x + y]).astype(np.uint8)
    frame = Frame(av.VideoFrame.from_ndarray(ramps, format="rgb24").reformat(format=name))
    camera = Camera.look_at((0, -150, 0), (0, 0, 0), size=frame.size)
    aimed = aim_crops([camera], np.array([right_mm, 0, 2.0]), extent_mm, 30)
    pose = aimed.viewmats[0], aimed.intrinsics[0]
    rgb, inside = cut(frame, camera, *pose, 30)
    places = between(source_knots(camera, *pose, 30, 1), 30)
    planes = [
        cv2.remap(plane, (places + 0.5) / np.float32(spacing) - 0.5, *BILINEAR)
        for plane, spacing in zip(frame.planes, frame.spacings, strict=True)
    ]
    colors = np.broadcast_to(np.dstack(planes), rgb.shape)
    expected = (colors @ frame.color_matrix[:, :3].T + frame.color_matrix[:, 3]).clip(0, 255)
    assert np.array_equal(inside, (np.abs(places - (40, 32)) <= (40.5, 32.5)).all(-1))
    assert np.abs(rgb - expected)[inside].mean() < 0.6 and not rgb[~inside].any()
    assert np.abs(cv2.remap(frame.rgb(), places, *BILINEAR) - expected)[inside].mean() < 1.5


def test_a_crop_that_grazes_the_last_two_columns_repeats_their_one_chroma_sample():
    image = np.full((64, 80, 3), (200, 40, 90), np.uint8)
    frame = Frame(av.VideoFrame.from_ndarray(image, format="rgb24").reformat(format="yuv420p"))
    camera = Camera.look_at((0, -150, 0), (0, 0, 0), size=frame.size)
    lens = np.array([[40 * camera.matrix[0, 0], 0, -1548], [0, 40 * camera.matrix[0, 0], 32]])
    viewmat = np.vstack([np.column_stack([camera.rotation, camera.translation]), [0, 0, 0, 1]])
    rgb, inside = cut(frame, camera, viewmat, np.vstack([lens, [0, 0, 1]]), 64)
    assert 0.5 < inside.mean() < 1 and np.abs(rgb[inside] - image[0, 0].astype(int)).max() <= 2


def test_detail_that_a_crop_cannot_hold_does_not_alias():
    stripes = np.tile(np.uint8([0, 255]), (512, 256))
    camera = Camera.look_at((0, -500, 0), (0, 0, 0))
    aimed = aim_crops([camera], np.zeros(3), 110, 64)
    frame = Frame(av.VideoFrame.from_ndarray(stripes, format="gray"))
    assert np.ptp(cut(frame, camera, aimed.viewmats[0], aimed.intrinsics[0], 64)[0]) < 8


def test_the_arena_is_compared_in_the_light_of_each_crop():
    rng = np.random.default_rng(0)
    arenas = rng.integers(40, 120, (3, 32, 32, 3), np.uint8)
    crops = (arenas * rng.uniform(0.5, 2, (3, 1, 1, 3))).astype(np.uint8)
    crops[:, 5:15, 5:15], inside = 20, np.ones((3, 32, 32), bool)
    inside[1, :, 14:] = inside[2] = False
    crops[~inside] = 0
    found = with_lit_arena(crops, arenas.transpose(0, 3, 1, 2).copy(), inside)
    for both, crop, arena, seen in zip(found, crops, arenas, inside, strict=True):
        ratios = ((crop + 1.0) / (arena + 1.0))[::8, ::8][seen[::8, ::8]]
        gains = np.sort(ratios, 0)[len(ratios) // 2] if seen.any() else 0
        lit = (arena * gains * seen[..., None]).round().astype(np.uint8)
        assert np.array_equal(both, with_arena(crop, lit))


def test_a_knot_at_a_right_angle_to_the_lens_lies_outside_the_sensor():
    camera = Camera.look_at((0, -100, 0), (0, 0, 0), fov_deg=100)
    camera = replace(camera, distortion=np.array([0.1, 0.1, 0, 0, 0.1]))
    aimed = aim_crops([camera], np.array([100, -100 + 1e-5, 0]), 300, 72)
    pose = aimed.viewmats[0], aimed.intrinsics[0]
    assert 1e5 < np.nanmax(np.abs(source_knots(camera, *pose, 72, 1))) < np.finfo(np.float32).max
    gray = Frame(av.VideoFrame.from_ndarray(np.full((512, 512), 9, np.uint8), format="gray"))
    rgb, inside = cut(gray, camera, *pose, 72)
    assert inside.any() and not inside[:, 30:].any() and np.array_equal(rgb[..., 0], 9 * inside)
