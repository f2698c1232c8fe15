"""Where the paws are at each step, with nothing smoothed over time."""

from collections.abc import Sequence

import numpy as np

from ethosplat.keypoints.pooling import pool_rays
from ethosplat.kinematics.names import find_parts
from ethosplat.kinematics.strides import PAWS
from ethosplat.rig.camera import Camera
from ethosplat.store.arrays import Store

_BLOCK = 2000  # steps whose rays are in memory at a time


def named_paws(points: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Pick (steps, 4, 3) `PAWS` from (steps, K, 3) keypoints. Those that none names are NaN."""
    parts, absent = find_parts(names), np.full((len(points), 3), np.nan)
    return np.stack([points[:, parts[paw]] if paw in parts else absent for paw in PAWS], axis=1)


def detected_paws(
    cameras: Sequence[Camera], detections: Store, track: Store, kept: np.ndarray, extent_mm: float
) -> np.ndarray:
    """Place the (steps, 4) ``kept`` paws by each step's own rays, as (steps, 4, 3) world points.

    The stored keypoints are fitted over five steps, which flattens a swing and hides short ones.
    """
    columns = [detections.attributes["keypoint_names"].index(paw) for paw in PAWS]
    paws = np.empty((*kept.shape, 3))
    for start in range(0, len(kept), _BLOCK):
        block = slice(start, start + _BLOCK)
        rows = {name: detections.read(name, block)[:, :, columns] for name in detections.names}
        rows |= {name: track.read(name, block) for name in ("center", "time_s")}
        paws[block] = pool_rays(cameras, rows, kept[block], extent_mm, neighbors=0).points
    return paws
