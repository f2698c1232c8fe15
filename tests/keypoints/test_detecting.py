import numpy as np
import pytest
import torch

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints import detector as detector_module
from ethosplat.keypoints.detecting import detect_views, mirrored_steps
from ethosplat.keypoints.detector import Detector, load_detector
from ethosplat.keypoints.patches import SIZE
from ethosplat.keypoints.source import LabeledPatches
from ethosplat.rig import pinhole
from ethosplat.side_by_side import side_by_side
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


def squares(count=8):
    """Patches with one white square, on which all keypoints lie."""
    rng = np.random.default_rng(0)
    patches, centers = np.zeros((count, SIZE, SIZE, 4), np.uint8), rng.integers(12, 52, (count, 2))
    for patch, (x, y) in zip(patches, centers, strict=True):
        patch[y - 4 : y + 4, x - 4 : x + 4] = 255
    points = centers[:, None].repeat(len(NAMES), 1).astype(np.float32)
    return LabeledPatches(patches, rng.normal(size=(count, 6)).astype(np.float32), points)


def trained(reads, iterations, threads=1):
    torch.manual_seed(0)
    detector = Detector(reads)
    with side_by_side(threads):
        detector.fit(squares(), iterations)
    return detector


@pytest.mark.parametrize("reads", ["colors", "silhouettes"])
def test_fixed_point_finds_the_points_of_float32(reads, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    detector, (patches, axes, _) = trained(reads, 3), squares()
    with torch.no_grad():
        detector.place.normal_()
    points, scores = detector.detect(patches, axes)
    monkeypatch.setattr(detector_module, "in_fixed_point", lambda _: False)
    wanted, their_scores = detector.detect(patches, axes)
    assert wanted.std() > 5
    assert 0 < np.quantile(np.abs(points - wanted), 0.9) < 0.1  # A tie of two peaks may flip.
    assert np.quantile(np.abs(scores - their_scores), 0.9) < 0.01


def test_a_detector_does_not_depend_on_the_threads_that_trained_it():
    alone, helped = (trained("colors", 3, threads).state_dict() for threads in (1, 2))
    assert all(torch.equal(alone[name], helped[name]) for name in alone)


def test_activations_beyond_fixed_point_give_the_same_points(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    detector, (patches, axes, _) = trained("colors", 3), squares()
    with torch.no_grad():
        detector.place.normal_()
        detector.head.bias[::3] += 300  # The softmax undoes this.
    points, scores = detector.detect(patches, axes)
    monkeypatch.setattr(detector_module, "in_fixed_point", lambda _: False)
    wanted, their_scores = detector.detect(patches, axes)
    assert wanted.std() > 5 and np.quantile(np.abs(points - wanted), 0.9) < 0.01
    assert np.quantile(np.abs(scores - their_scores), 0.9) < 0.001
