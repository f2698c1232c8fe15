"""A recording's keypoints in each camera's own pixels."""

from collections.abc import Mapping, Sequence

import numpy as np

from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints.detector import Detector
from ethosplat.keypoints.sample import patches_of, rotations_of
from ethosplat.keypoints.source import body_axes
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera


def detect_views(
    detector: Detector, cameras: Sequence[Camera], rows: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return rows of ``detections.zarr``. They are NaN outside the sensor and the voting views."""
    (patches, boxes), used = patches_of(rows), rows["view_used"]
    pixels = np.full((*used.shape, len(NAMES), 2), np.nan)
    scores = np.zeros((*used.shape, len(NAMES)))
    found, scores[used] = detector.detect(patches[used], body_axes(rotations_of(rows)[used]))
    for (view, (corner, scale)), points in zip(boxes.items(), found, strict=True):
        camera = cameras[view[1]]
        own = pinhole.source_pixels(
            camera, rows["viewmat"][view], rows["intrinsics"][view], corner + scale * points
        )
        inside = ((own > -0.5) & (own < np.array(camera.size) - 0.5)).all(axis=1)
        pixels[view][inside] = own[inside]
    return {
        "keypoint_pixels": pixels,
        "keypoint_score": np.where(np.isnan(pixels[..., 0]), np.nan, scores),
    }


def with_tail(found: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
    """Fill detections up to ``count`` keypoints with NaN, since the tail's come from the track."""
    return {
        name: np.insert(values, [len(NAMES)] * (count - len(NAMES)), np.nan, axis=2)
        for name, values in found.items()
    }
