import json
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from small_inputs import ring

from ethosplat.masks.crops import cut
from ethosplat.rig import pinhole
from ethosplat.rig.anipose import write_anipose
from ethosplat.rig.calibration import read_calibration
from ethosplat.rig.camera import Camera
from ethosplat.video.reader import Frame

# Its image's corners lie about 87 degrees from the axis.
FISHEYE = replace(
    ring("abc")[1],
    matrix=np.array([[275.0, 1.5, 322], [0, 277, 236], [0, 0, 1]]),
    distortion=np.array([-0.03, 0.012, -0.004, 0.0007]),
    size=(640, 480),
    fisheye=True,
)
PIXELS = np.dstack(np.meshgrid(np.linspace(0, 639, 33), np.linspace(0, 479, 25))).reshape(-1, 2)


def opencv(camera, points):
    pose = cv2.Rodrigues(camera.rotation)[0], camera.translation
    skew = camera.matrix[0, 1] / camera.matrix[0, 0]
    lens = camera.matrix, camera.distortion
    return cv2.fisheye.projectPoints(points[:, None], *pose, *lens, alpha=skew)[0].reshape(-1, 2)


def test_projection_and_rays_are_opencvs_out_to_the_corners():
    pixels = np.vstack([PIXELS, FISHEYE.matrix[:2, 2]])
    rays = FISHEYE.rays(pixels)
    assert np.degrees(np.arccos((rays @ FISHEYE.rotation[2]).min())) > 85
    points = FISHEYE.position + 300 * rays
    assert np.allclose(opencv(FISHEYE, points), pixels, atol=1e-3)
    assert np.allclose(FISHEYE.project(points), pixels, atol=1e-3)


def test_a_fisheye_sees_past_its_side_but_not_past_its_fold():
    aside, behind = np.array([[1, 0, -0.1], [0, 0, -1]])
    assert np.allclose(
        FISHEYE.rays(FISHEYE.project_local(aside)) @ FISHEYE.rotation.T,
        aside / np.linalg.norm(aside),
    )
    assert np.isnan(FISHEYE.project_local(behind)).all()
    folding = replace(FISHEYE, distortion=np.array([-0.2, 0, 0, 0]))
    assert np.isnan(folding.project_local(np.array([1, 0, 0.1]))).all()
    assert np.isnan(folding.rays(np.array([[639.0, 479], [np.nan, np.nan]]))).all()


def test_the_model_survives_json_and_anipose(tmp_path):
    write_anipose(tmp_path / "c.toml", [FISHEYE, *ring("a")])
    read = read_calibration("c.toml", "mm", tmp_path)
    assert not read["a"].fisheye
    for again in (read["b"], Camera.from_dict(json.loads(json.dumps(FISHEYE.to_dict())))):
        assert np.allclose(again.rays(PIXELS), FISHEYE.rays(PIXELS))


def test_the_terms_cannot_change_models():
    with pytest.raises(ValueError, match="4 distortion terms"):
        replace(FISHEYE, fisheye=False)
    with pytest.raises(ValueError, match="5 distortion terms"):
        replace(ring("a")[0], fisheye=True)


@pytest.mark.parametrize("pixel", [(610, 240), (35, 35), (320, 455)])
def test_a_crop_at_the_edge_is_an_ideal_pinhole_view(pixel):
    center = FISHEYE.position + 200 * FISHEYE.rays(np.array(pixel, float))
    (viewmat,), (intrinsics,) = views = pinhole.aim([FISHEYE], center, 90, 128)
    x, y = np.meshgrid(np.arange(640), np.arange(480))
    for offset in ([8, 8], [-8, 8], [0, -10]):
        point = (center + offset @ viewmat[:2, :3])[None]
        u, v = opencv(FISHEYE, point)[0]
        dot = (40 + 215 * np.exp(-((x - u) ** 2 + (y - v) ** 2) / 8)).astype(np.uint8)
        frame = Frame(av.VideoFrame.from_ndarray(dot, format="gray"))
        rgb, inside = cut(frame, FISHEYE, viewmat, intrinsics, 128)
        moments = cv2.moments(np.maximum(rgb[..., 0] - 45.0, 0))
        found = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
        assert np.abs(found - pinhole.project(*views, point)[0, 0]).max() < 0.15
        assert 0.5 < inside.mean() < 0.95
