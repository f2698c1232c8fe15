import numpy as np
import torch

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints.detecting import detect_views, mirrored_steps
from ethosplat.keypoints.detector import Detector, load_detector
from ethosplat.rig import pinhole
from ethosplat.store.weights import load_weights, save_weights
from ethosplat.synthetic.studio import Studio

CAMERAS = Studio().cameras[:2]


class Marker:
    """Takes the red mark for the left or the right ear, by the side to which the animal faces."""

    def detect(self, patches, axes):
        points, scores = np.full((len(patches), 10, 2), 32.0), np.zeros((len(patches), 10))
        for k, (patch, own) in enumerate(zip(patches, axes, strict=True)):
            ear = NAMES.index("ear_left" if own[0] > 0 else "ear_right")
            points[k, ear], scores[k, ear] = np.argwhere(patch[..., 0] > 128).mean(0)[::-1] + 0.5, 1
        return points, scores


def test_a_mirrored_step_gives_the_same_points_on_the_same_sides():
    mask, crop = np.zeros((2, 2, 96, 96), np.uint8), np.zeros((2, 2, 96, 96, 3), np.uint8)
    mask[..., 30:66, 24:72], crop[..., 36:42, 28:34, 0] = pinhole.ANIMAL, 255
    viewmats, intrinsics = pinhole.aim(CAMERAS, np.zeros(3), 150, 96)
    rows = {"viewmat": viewmats, "intrinsics": intrinsics, "body_to_world": np.eye(4)}
    rows = {name: np.stack([values] * 2) for name, values in rows.items()}
    rows |= {"mask": mask, "crop": crop, "view_used": np.array([[False, True], [True, True]])}
    found = detect_views(Marker(), CAMERAS, rows, np.array([False, True]))
    assert found["keypoint_score"][0, 1].sum() == 1
    for values in found.values():
        np.testing.assert_allclose(values[1, 1], values[0, 1], atol=1e-6)


def test_odd_steps_are_mirrored_unless_they_are_too_far_apart_to_pool():
    assert mirrored_steps(Detector(), range(3, 7), 30).tolist() == [True, False, True, False]
    assert not mirrored_steps(Detector(), range(3, 7), 10).any()


def test_a_detector_from_before_pooling_stays_as_it_was(tmp_path):
    file, cpu = tmp_path / "detector.safetensors", torch.device("cpu")
    Detector().save(file, {})
    assert load_detector(file, cpu).pooled
    arrays, info = load_weights(file)
    del info["pooled"]
    save_weights(file, arrays, info)
    old = load_detector(file, cpu)
    assert not old.pooled and not mirrored_steps(old, range(4), 30).any()
