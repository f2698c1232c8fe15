"""Detections as 3D keypoints: only those that enough views agree on, and that do not jump."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from ethosplat.carve.agreement import views_needed
from ethosplat.io.poses.rodent import TAIL_NAMES
from ethosplat.keypoints.pooling import REACH, pool_rays
from ethosplat.keypoints.triangulation import triangulate_keypoints
from ethosplat.rig.camera import Camera
from ethosplat.store.arrays import Store

_BLOCK = 2000  # steps in memory at a time
_MARGIN = REACH  # steps on each side that bear on a step
_MEDIAN_STEPS = 5  # among which a point must not stand out
_MIN_SCORE = 0.2  # of a heatmap around its peak. With less, the detector is guessing.
_SMOOTHING_S = 0.04  # the standard deviation in time, short enough to keep a paw's swing
_TOLERANCE = 0.04  # crop extents by which a view's ray may miss its point
_JUMP = 0.08  # crop extents from its neighbors' median, beyond which a point is dropped


def triangulate_recording(
    cameras: Sequence[Camera], detections: Store, track: Store, extent_mm: float
) -> Iterator[dict[str, np.ndarray]]:
    """Apply `triangulate_detections` to a whole recording, a block at a time."""
    pooled = detections.attributes.get("pooled", False)
    for start in range(0, len(track.steps), _BLOCK):
        padded = slice(first := max(start - _MARGIN, 0), start + _BLOCK + _MARGIN)
        rows = {name: detections.read(name, padded) for name in detections.names}
        rows |= {name: track.read(name, padded) for name in ("center", "time_s")}
        found = triangulate_detections(cameras, rows, extent_mm, pooled)
        if "tail" in track.names:
            tail = track.read("tail", padded)
            found["keypoints"][:, -len(TAIL_NAMES) :] = tail[:, [tail.shape[1] // 2, -1]]
        yield {name: values[start - first :][:_BLOCK] for name, values in found.items()}


def triangulate_detections(
    cameras: Sequence[Camera], rows: Mapping[str, np.ndarray], extent_mm: float, pooled: bool = True
) -> dict[str, np.ndarray]:
    """Return rows of ``keypoints.zarr``, from consecutive rows of the detections and the track.

    If they are ``pooled``, the points that pass the tests only vouch for those of `pool_rays`.
    """
    pixels, scores = (rows[name].swapaxes(0, 1) for name in ("keypoint_pixels", "keypoint_score"))
    found = triangulate_keypoints(cameras, pixels, scores, _TOLERANCE * extent_mm, _MIN_SCORE)
    # Two wrong detections agree too often, so two suffice only on a step that has no more.
    filming = np.isfinite(pixels).any((2, 3)) | (scores == 0).any(2)  # Hidden points score 0.
    needed = [views_needed(count) for count in filming.sum(0).tolist()]
    found.points[found.agreed.sum(0) < np.array(needed)[:, None]] = np.nan
    # Filtering follows the body, so that running is no jump and is not smoothed away.
    center = rows["center"][:, None]
    points = center + _filtered(found.points - center, rows["time_s"], _JUMP * extent_mm)
    confidence, agreed = found.confidence, found.agreed
    if pooled:
        vouched = np.isfinite(points[..., 0])
        points, confidence, agreed = pool_rays(cameras, rows, vouched, extent_mm)
    misses = np.linalg.norm([camera.project(points) for camera in cameras] - pixels, axis=-1)
    errors = (np.nan_to_num(misses) * agreed).sum(axis=0) / agreed.sum(axis=0).clip(min=1e-9)
    kept = np.isfinite(points[..., 0])
    return {
        "keypoints": points,
        "keypoint_confidence": np.where(kept, confidence, np.nan),
        "keypoint_error_px": np.where(kept, errors, np.nan),
    }


def _filtered(points: np.ndarray, time_s: np.ndarray, jump_mm: float) -> np.ndarray:
    """Drop (steps, K, 3) points that are alone or far from their neighbors, and smooth the rest."""
    window = pd.DataFrame(points.reshape(len(points), -1)).rolling(_MEDIAN_STEPS, 2, center=True)
    steady = (
        np.linalg.norm(points - window.median().to_numpy().reshape(points.shape), axis=-1) < jump_mm
    )
    points = np.where(steady[..., None], points, np.nan)
    # A point moves toward the line between its neighbors, which leaves steady motion as it is.
    gaps = np.diff(time_s)[:, None, None]
    between = (points[:-2] * gaps[1:] + points[2:] * gaps[:-1]) / (gaps[1:] + gaps[:-1])
    weight = 2 * np.exp(-np.square(np.maximum(gaps[1:], gaps[:-1]) / _SMOOTHING_S) / 2)
    points[1:-1] += np.nan_to_num((between - points[1:-1]) * weight / (1 + weight))
    return points
