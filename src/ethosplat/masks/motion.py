"""Finding the animal before anything is learned: what moves, and where all views agree it is."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.masks.sampling import most_varied
from ethosplat.rig.camera import Camera
from ethosplat.rig.triangulate import consensus, triangulate

THUMBNAIL_WIDTH = 256
_BLOBS = 4
_BACKGROUND_STEPS = 21


class Seed(NamedTuple):
    """A world point on the animal at one of the candidate steps."""

    row: int
    point: np.ndarray


def thumbnail_size(camera: Camera, width: int) -> tuple[int, int]:
    """Return the size of the camera's image when it is shrunk to ``width``."""
    assert camera.size is not None
    width = min(width, camera.size[0])
    return width, round(width * camera.size[1] / camera.size[0])


def thumbnail_rays(camera: Camera, pixels: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Map pixels (..., 2) of a shrunken image with ``shape`` (rows, columns) to world rays."""
    return camera.rays((pixels + 0.5) * np.divide(camera.size, shape[1::-1]) - 0.5)  # type: ignore[arg-type]


def field_mm(cameras: Sequence[Camera]) -> float:
    """Return the width that a typical camera sees, where the cameras' lines of sight meet."""
    origins = np.array([camera.position for camera in cameras])
    sights = np.array([thumbnail_rays(camera, np.zeros(2), (1, 1)) for camera in cameras])
    distances = np.linalg.norm(origins - triangulate(origins, sights), axis=1)
    spans = [camera.size[0] / camera.matrix[0, 0] for camera in cameras if camera.size]
    return float(np.median(distances * spans))


def moving_seeds(thumbnails: Sequence[np.ndarray], cameras: Sequence[Camera]) -> list[Seed]:
    """Locate what moves in each camera's stack of thumbnails (N, H, W, 3).

    The seeds come most varied step first. The background is the median of the most varied
    steps, because that of all steps holds any animal that rests for long.
    """
    gray = [
        np.stack(
            [
                cv2.resize(t.mean(-1), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
                for t in stack
            ]
        )
        for stack in thumbnails
    ]
    features = np.hstack([(g / max(g.std(), 1)).reshape(len(g), -1) for g in gray])
    order = most_varied(features, len(features))
    backgrounds = [np.median(stack[order[:_BACKGROUND_STEPS]], axis=0) for stack in thumbnails]
    origins = np.array([camera.position for camera in cameras])
    tolerance = 0.04 * field_mm(cameras)
    seeds = []
    for row in order:
        blobs = [_blobs(s[row], b) for s, b in zip(thumbnails, backgrounds, strict=True)]
        rays = [
            thumbnail_rays(camera, blob[:, :2], background.shape)
            for camera, blob, background in zip(cameras, blobs, backgrounds, strict=True)
        ]
        found = consensus(origins, np.stack(rays), np.stack(blobs)[..., 2], tolerance)
        if found is not None and found[1].sum() >= max(3, len(cameras) / 2):
            seeds.append(Seed(row, found[0]))
    return seeds


def _blobs(image: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return the largest changed regions as rows of x, y and relative strength, NaN padded."""
    change = cv2.GaussianBlur(np.abs(image - background).mean(-1).astype(np.float32), (0, 0), 1.5)
    changed = change > max(0.4 * change.max(), 3 * np.median(change), 2)
    count, labels, _, centers = cv2.connectedComponentsWithStats(changed.astype(np.uint8))
    strengths = np.bincount(labels.ravel(), change.ravel(), count)[1:]
    best = np.argsort(-strengths)[:_BLOBS]
    blobs = np.full((_BLOBS, 3), np.nan)
    blobs[:, 2] = 0
    if count > 1:
        blobs[: len(best)] = np.column_stack([centers[1:][best], strengths[best] / strengths.max()])
    return blobs
