"""A recording's keypoints in each camera's own pixels."""

from collections.abc import Mapping, Sequence

import numpy as np

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints.detector import Detector
from ethosplat.keypoints.hiding import MOST_HIDDEN, is_hidden
from ethosplat.keypoints.patches import SIZE
from ethosplat.keypoints.sample import patches_of, rotations_of, unhidden
from ethosplat.keypoints.source import MIRRORED, body_axes
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera

_LEAST_FPS = 20  # of steps that take turns. Slower ones are pooled too little, and would zigzag.


def mirrored_steps(detector: Detector, steps: range, fps: float) -> np.ndarray:
    """Tell which steps to read as mirror images.

    The detector errs differently in a mirror. If steps take turns, pooling averages the two
    readings at no cost.
    """
    return (np.array(steps) % 2 == 1) & (detector.pooled and fps >= _LEAST_FPS)


def detect_views(
    detector: Detector,
    cameras: Sequence[Camera],
    rows: Mapping[str, np.ndarray],
    mirrored: np.ndarray | bool = False,
) -> dict[str, np.ndarray]:
    """Return rows of ``detections.zarr``. They are NaN outside the sensor and the voting views.

    A point that another animal hides has no pixel, and a score of 0.
    """
    voting, rows = rows["view_used"], unhidden(rows, MOST_HIDDEN)
    (patches, boxes), used = patches_of(rows), rows["view_used"]
    hidden = (voting & ~used)[..., None].repeat(len(NAMES), 2)
    pixels = np.full((*used.shape, len(NAMES), 2), np.nan)
    scores = np.zeros((*used.shape, len(NAMES)))
    flipped = np.broadcast_to(mirrored, len(used))[np.nonzero(used)[0]]
    axes = body_axes(rotations_of(rows)[used])
    found, scores[used] = _detect(detector, patches[used], axes, flipped)
    for (view, (corner, scale)), points in zip(boxes.items(), found, strict=True):
        camera, in_crop = cameras[view[1]], corner + scale * points
        own = pinhole.source_pixels(
            camera, rows["viewmat"][view], rows["intrinsics"][view], in_crop
        )
        inside = ((own > -0.5) & (own < np.array(camera.size) - 0.5)).all(axis=1)
        pixels[view][inside], hidden[view] = own[inside], is_hidden(rows["mask"][view], in_crop)
    scores[np.isnan(pixels[..., 0])] = np.nan
    pixels[hidden], scores[hidden] = np.nan, 0
    return {"keypoint_pixels": pixels, "keypoint_score": scores}


def _detect(
    detector: Detector, patches: np.ndarray, axes: np.ndarray, flipped: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mirror the ``flipped`` patches and axes in place, detect, and undo it in the points."""
    patches[flipped] = patches[flipped, :, ::-1]
    axes[flipped, ::3] *= -1
    points, scores = detector.detect(patches, axes)
    points[flipped], scores[flipped] = points[flipped][:, MIRRORED], scores[flipped][:, MIRRORED]
    points[flipped, :, 0] = SIZE - points[flipped, :, 0]
    return points, scores


def with_tail(found: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
    """Fill detections up to ``count`` keypoints with NaN, since the tail's come from the track."""
    return {
        name: np.insert(values, [len(NAMES)] * (count - len(NAMES)), np.nan, axis=2)
        for name, values in found.items()
    }
