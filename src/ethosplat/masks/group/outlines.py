"""What chains are fitted to: the outlines of all animals together, in crops around each."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND

CELLS = 64  # along the side of a shrunken mask: 2.3 mm each for a mouse
_THICK = np.ones((3, 3), np.uint8)  # cells, which a tail does not fill
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_MAX_AREA = 0.75  # of a crop. A larger mask is the floor or a wall.


class Outlines(NamedTuple):
    """One step's K crops in C views, without thin parts, in units of cells.

    Attributes
    ----------
    centers
        (K, 3) The world points that the crops face.
    matrices, axes, focals
        (K, C, 3, 4) from the world to cells, (K, C, 2, 3) the world's directions of right and
        down, and (K, C).
    depths
        (K, C, CELLS, CELLS) How far inside the silhouette each cell lies; negative outside.
        It is CELLS or -CELLS in a view that has no outline.
    points, starts
        (P, 2) points on the outlines, and (K C + 1,) where each view's begin. A point counts only
        in the crop whose middle is nearest to it.
    """

    centers: np.ndarray
    matrices: np.ndarray
    axes: np.ndarray
    focals: np.ndarray
    depths: np.ndarray
    points: np.ndarray
    starts: np.ndarray


def outlines_of(crops: Sequence[MaskedCrops]) -> Outlines:
    """Trace masks that show every animal in their crop."""
    centers = np.array([own.crop_cameras.center for own in crops])
    viewmats = np.array([own.crop_cameras.viewmats for own in crops])
    intrinsics = np.array([own.crop_cameras.intrinsics for own in crops])
    intrinsics[..., :2, :] *= CELLS / crops[0].masks.shape[-1]
    matrices = intrinsics @ viewmats[..., :3, :]
    middles = matrices @ np.vstack([centers.T, np.ones(len(centers))])
    middles = middles[..., :2, :] / middles[..., 2:, :]
    depths, points = np.empty((*matrices.shape[:2], CELLS, CELLS), np.float32), []
    for k, view in np.ndindex(depths.shape[:2]):
        depths[k, view], found = _traced(crops[k].masks[view])
        nearest = ((found[..., None] - middles[k, view]) ** 2).sum(1).argmin(1)
        points.append(found[nearest == k])
    starts = np.cumsum([0, *map(len, points)])
    axes, focals = viewmats[..., :2, :3].copy(), intrinsics[..., 0, 0].copy()
    return Outlines(centers, matrices, axes, focals, depths, np.concatenate(points), starts)


def _traced(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one view's depths and points."""
    small = cv2.resize(mask, (CELLS, CELLS), interpolation=cv2.INTER_NEAREST_EXACT)
    possible = cv2.morphologyEx((small != BACKGROUND).view(np.uint8), cv2.MORPH_OPEN, _THICK)
    animal = possible & (small == ANIMAL)
    if not 0 < np.count_nonzero(animal) < _MAX_AREA * CELLS**2:
        return np.where(possible | animal.any(), CELLS, -CELLS), np.empty((0, 2))
    inward, outward = (cv2.distanceTransform(x, cv2.DIST_L2, 5) for x in (possible, 1 - possible))
    depths = np.minimum(inward, CELLS) - outward + (np.float32(0.5) - possible)
    rows, columns = np.nonzero(animal > cv2.erode(possible, _CROSS))
    # The outline runs half a cell beyond the middles of the outermost cells.
    padded = cv2.copyMakeBorder(possible, 1, 1, 1, 1, cv2.BORDER_REPLICATE).astype(np.float32)
    across = padded[rows + 1, columns] - padded[rows + 1, columns + 2]
    down = padded[rows, columns + 1] - padded[rows + 2, columns + 1]
    return depths, np.column_stack([columns + across / 2, rows + down / 2]) + 0.5
