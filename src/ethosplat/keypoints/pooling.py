"""Each keypoint fitted to the rays of all cameras, at its own step and at those around it.

A camera that sees the animal end on only guesses at a hidden nose or paw, and guesses differently
on each step. So a ray counts by how sure the detector was, and by how well the others bear it out.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ethosplat.rig.camera import Camera

_NEIGHBORS = 2  # steps on each side whose rays count
_ROUNDS = 4  # of fitting and weighing the rays again
_SPREAD_S = 0.04  # the standard deviation in time, short enough to keep a paw's swing
_HALVING_MISS = 0.025  # crop extents by which a ray misses its point when it counts half
_MOST_ODDS = 20  # that a ray's score can give it, so that no view has the only say
_LEAST_VOUCHING = 0.1  # a neighbor's weight, which it has up to about twice the spread away
_MIN_CONFIDENCE = 0.25  # under which most points on a real mouse are wrong
_RIDGE = 1e-6  # of a ray's weight, which keeps the fit of a point with no rays solvable

REACH = _NEIGHBORS * (_ROUNDS + 1)
"""The steps on each side that bear on a step."""


class Pooled(NamedTuple):
    """Points, and how far to trust them.

    Attributes
    ----------
    points, confidence
        (steps, K, 3) in millimeters, NaN where not trusted, and (steps, K) from 0 to 1.
    agreement
        (cameras, steps, K) 1 where a view's ray hits the point, and toward 0 as it misses.
    """

    points: np.ndarray
    confidence: np.ndarray
    agreement: np.ndarray


def pool_rays(
    cameras: Sequence[Camera],
    rows: Mapping[str, np.ndarray],
    vouched: np.ndarray,
    extent_mm: float,
    neighbors: int = _NEIGHBORS,
) -> Pooled:
    """Fit points to consecutive rows of the detections and the track.

    A point needs a detection at its own step, and must be (steps, K) ``vouched`` for there or at a
    neighbor. The fit follows the body's center, so that running is not smoothed away. With no
    ``neighbors``, each step stands alone, which is noisier but keeps the fastest motion.
    """
    center, around = rows["center"], partial(_around, time_s=rows["time_s"], neighbors=neighbors)
    pixels = rows["keypoint_pixels"].swapaxes(0, 1).astype(float)
    rays = np.stack([camera.rays(own) for camera, own in zip(cameras, pixels, strict=True)])
    origins = np.array([camera.position for camera in cameras])[:, None] - center
    seen = np.isfinite(rays[..., 0] + origins[..., :1])
    scores = np.where(seen, rows["keypoint_score"].swapaxes(0, 1), 0)
    across = np.nan_to_num(np.eye(3) - rays[..., None] * rays[..., None, :])
    nearest = np.einsum("vtkij,vtj->vtki", across, np.nan_to_num(origins))
    odds, agreement = scores / (1 + 1 / _MOST_ODDS - scores), seen.astype(float)
    for _ in range(_ROUNDS):
        weights = odds * agreement
        matrices = around(np.einsum("vtk,vtkij->tkij", weights, across)) + _RIDGE * np.eye(3)
        targets = around(np.einsum("vtk,vtki->tki", weights, nearest))
        points = np.linalg.solve(matrices, targets[..., None])[..., 0]
        misses = np.linalg.norm(np.einsum("vtkij,tkj->vtki", across, points) - nearest, axis=-1)
        agreement = seen / (1 + np.square(misses / (_HALVING_MISS * extent_mm)))
    confidence = around((scores * agreement).sum(0)) / around(seen.sum(0)).clip(min=1)
    kept = seen.any(0) & (around(vouched) > _LEAST_VOUCHING) & (confidence >= _MIN_CONFIDENCE)
    points = np.where(kept[..., None], center[:, None] + points, np.nan)
    return Pooled(points, confidence, agreement)


def _around(values: np.ndarray, time_s: np.ndarray, neighbors: int) -> np.ndarray:
    """Add to each step's values those of its neighbors, weighted by their nearness in time."""
    total = values.astype(float)
    for lag in range(1, neighbors + 1):
        weights = np.exp(-np.square((time_s[lag:] - time_s[:-lag]) / _SPREAD_S) / 2)
        weights = weights.reshape(-1, *[1] * (values.ndim - 1))
        total[lag:] += weights * values[:-lag]
        total[:-lag] += weights * values[lag:]
    return total
