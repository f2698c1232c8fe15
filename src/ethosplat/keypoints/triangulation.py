"""3D keypoints from their pixels in several cameras."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.io.poses.source import MIN_CONFIDENCE
from ethosplat.rig.camera import Camera
from ethosplat.rig.triangulate import triangulate_inliers

_BLOCK = 20_000  # points in memory at a time


class Triangulated(NamedTuple):
    """Points, and which views they rest on.

    Attributes
    ----------
    points
        (..., 3) in millimeters, NaN where the views do not agree on one.
    confidence
        (...,) the mean over the agreeing views that give one, or else NaN.
    offered, agreed
        (V, ...) whether a view had the point with enough confidence, and whether it was used.
    """

    points: np.ndarray
    confidence: np.ndarray
    offered: np.ndarray
    agreed: np.ndarray


def triangulate_keypoints(
    cameras: Sequence[Camera],
    pixels: np.ndarray,
    confidence: np.ndarray,
    tolerance_mm: float,
    min_confidence: float = MIN_CONFIDENCE,
    min_views: int = 2,
) -> Triangulated:
    """Triangulate each point from the views that agree on it.

    A point needs ``min_views``, and half of those that were offered.

    Parameters
    ----------
    pixels, confidence
        (V, ..., 2) in the cameras' own frames, NaN where missing, and (V, ...). A confidence of
        NaN, as of a point that a person placed, is trusted.
    tolerance_mm
        By how much a view's ray may miss the point.
    """
    shape, origins = confidence.shape, np.array([camera.position for camera in cameras])
    pixels, confidence = pixels.reshape(len(cameras), -1, 2), confidence.reshape(len(cameras), -1)
    points, mean = np.empty((pixels.shape[1], 3), np.float32), np.empty(pixels.shape[1], np.float32)
    offered, agreed = np.empty(confidence.shape, bool), np.empty(confidence.shape, bool)
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        seen, scores = pixels[:, block].astype(float), confidence[:, block]
        seen[~np.isfinite(seen).all(-1) | (scores < min_confidence)] = np.nan
        rays = np.stack([camera.rays(own) for camera, own in zip(cameras, seen, strict=True)])
        offered[:, block] = np.isfinite(rays).all(-1)
        points[block], agreed[:, block] = triangulate_inliers(
            origins, rays, tolerance_mm, min_views
        )
        given = agreed[:, block] & np.isfinite(scores)
        mean[block] = scores.sum(0, where=given) / np.where(given.any(0), given.sum(0), np.nan)
    return Triangulated(
        points.reshape(*shape[1:], 3),
        mean.reshape(shape[1:]),
        offered.reshape(shape),
        agreed.reshape(shape),
    )
