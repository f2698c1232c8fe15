"""3D keypoints from their pixels in several cameras."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ethosplat.io.poses.source import MIN_CONFIDENCE
from ethosplat.rig.camera import Camera

_BLOCK = 20_000
# The determinant of two rays that cross at 10 degrees. Below that, depth is a guess.
_MIN_DETERMINANT = 2 * np.sin(np.radians(10)) ** 2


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

    Where some ray misses the point of all views, every two views propose one, and the proposal
    with the most backing is refined. It needs ``min_views``, and half of those that were offered.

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
        points[block], agreed[:, block] = _agree(origins, rays, tolerance_mm, min_views)
        given = agreed[:, block] & np.isfinite(scores)
        mean[block] = scores.sum(0, where=given) / np.where(given.any(0), given.sum(0), np.nan)
    return Triangulated(
        points.reshape(*shape[1:], 3),
        mean.reshape(shape[1:]),
        offered.reshape(shape),
        agreed.reshape(shape),
    )


def _agree(
    origins: np.ndarray, rays: np.ndarray, tolerance_mm: float, min_views: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, 3) points and their (V, N) views, from (V, N, 3) unit rays or NaN."""
    offered = np.isfinite(rays).all(-1)
    agreed = _backing(origins, rays, _nearest(origins, rays, offered), tolerance_mm) > 0
    disputed = (agreed != offered).any(0) & (offered.sum(0) > 2)
    own = rays[:, disputed]
    best = np.zeros(own.shape[:2])
    for pair in map(list, combinations(range(len(origins)), 2)):
        proposal = _nearest(origins[pair], own[pair], offered[pair][:, disputed])
        backs = _backing(origins, own, proposal, tolerance_mm)
        best = np.where(backs.sum(0) > best.sum(0), backs, best)
    # Two rays place a point roughly, so views that just missed it get a second chance.
    agreed[:, disputed] = _backing(origins, own, _nearest(origins, own, best > 0), tolerance_mm) > 0
    points = _nearest(origins, rays, agreed)
    points[agreed.sum(0) < np.maximum(offered.sum(0) / 2, min_views)] = np.nan
    return points, agreed & np.isfinite(points[:, 0])


def _nearest(origins: np.ndarray, rays: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Solve `rig.triangulate.triangulate` for (N, 3) points at once, from the (V, N) used rays."""
    unit = np.where(used[..., None], rays, 0).swapaxes(0, 1)
    matrix = used.sum(0)[:, None, None] * np.eye(3) - unit.swapaxes(1, 2) @ unit
    target = used.T @ origins - (unit * (unit * origins).sum(-1, keepdims=True)).sum(1)
    fixed = np.linalg.det(matrix) > _MIN_DETERMINANT
    points = np.full(target.shape, np.nan)
    points[fixed] = np.linalg.solve(matrix[fixed], target[fixed, :, None])[..., 0]
    return points


def _backing(
    origins: np.ndarray, rays: np.ndarray, points: np.ndarray, tolerance_mm: float
) -> np.ndarray:
    """Return (V, N): 1 for a ray through its point, a half at the tolerance, and 0 beyond."""
    reach = points - origins[:, None]
    depth = np.einsum("vni,vni->vn", reach, rays)
    miss = (np.einsum("vni,vni->vn", reach, reach) - depth**2) / tolerance_mm**2
    return np.where((miss <= 1) & (depth > 0), 1 - miss / 2, 0)
