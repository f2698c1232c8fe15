import av
import cv2
import numpy as np
import pytest

from ethosplat.masks.crops import aim_crops, cut
from ethosplat.rig import pinhole
from ethosplat.synthetic.studio import Studio
from ethosplat.video.reader import Frame

SIZE = 128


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
