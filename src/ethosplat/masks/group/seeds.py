"""Where each animal of a group is, from blobs that several views agree on."""

from collections.abc import Sequence

import cv2
import numpy as np

from ethosplat.carve.agreement import views_needed
from ethosplat.rig.camera import Camera
from ethosplat.track import motion

_SMALLEST = 0.15  # of a view's largest blob, under which one is a tail or a paw
_SHARED = 0.1  # of its strength, which a blob keeps for other animals that it may hold too
_OWN_VIEWS = 2  # in which an animal must have a blob to itself
_THICK = np.ones((3, 3), np.uint8)  # pixels, which a tail does not fill


def blob_centroids(image: np.ndarray, camera: Camera) -> np.ndarray:
    """Return (K, 3) the largest blobs of a boolean thumbnail: frame pixels and relative areas."""
    whole = image.view(np.uint8)
    thick = cv2.morphologyEx(whole, cv2.MORPH_OPEN, _THICK)  # A tail would join two bodies.
    blobs = motion.largest_blobs(thick if thick.any() else whole)
    blobs[:, :2] = motion.full_pixels(camera, blobs[:, :2], image.shape)
    return blobs


def locate_several(
    candidates: np.ndarray,
    cameras: Sequence[Camera],
    tolerance_mm: float,
    count: int,
    views: int | None = None,
) -> list[np.ndarray]:
    """Return up to ``count`` world points that the views agree on, the best first.

    ``candidates`` are (C, K, 3) rows of x, y and strength. Animals that touch give one point.
    Each needs so many ``views``, by default as many as a hull does.
    """
    candidates = np.where(candidates[..., 2:] > _SMALLEST, candidates, np.nan)
    origins = np.array([camera.position for camera in cameras])
    rays = np.stack([c.rays(seen[:, :2]) for c, seen in zip(cameras, candidates, strict=True)])
    taken, points = np.zeros(candidates.shape[:2], bool), list[np.ndarray]()
    for _ in range(count + 1):
        left = candidates.copy()
        left[taken, 2] *= _SHARED
        point, agreeing = motion.locate(left, cameras, tolerance_mm)
        if np.isnan(point).any() or len(points) == count:
            break
        misses = np.linalg.norm(np.cross(rays, (point - origins)[:, None]), axis=-1)
        misses = np.nan_to_num(misses, nan=np.inf)
        own = (misses == misses.min(1, keepdims=True)) & agreeing[:, None]
        if (own & ~taken).sum() < _OWN_VIEWS:
            break
        if agreeing.sum() >= (views or views_needed(len(cameras))):
            points.append(point)
        taken |= own
    return points
