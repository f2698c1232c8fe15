"""A few numbers per step that describe the coarse hull: all that the track needs of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ethosplat.carve.agreement import GRID, CropCameras
from ethosplat.track.two_views import SplitHull, above_floor

TERMS = 20  # numbers in a row of `summarize`
_THICK = 0.6  # of the 27 voxels around one, which are filled in the body but not in a tail
_FEW = 8  # voxels: the smallest body, and how many of its highest are averaged
_FAR = 2  # root mean square radii from the center, beyond which thin parts are a tail


class ShapeSummary(NamedTuple):
    """Moments of the body (the hull without its thin parts), along the world's axes.

    Attributes
    ----------
    center, covariance
        (..., 3) in mm and (..., 3, 3) in mm².
    taper
        (..., 3) The third moment, without units. It points to the body's narrower end.
    trail
        (..., 3) Toward thin parts far from the body, such as a tail, without units.
    volume
        (...) The whole hull, in mm³.
    top
        (...) How far the body reaches above its center, in mm.
    """

    center: np.ndarray
    covariance: np.ndarray
    taper: np.ndarray
    trail: np.ndarray
    volume: np.ndarray
    top: np.ndarray

    @classmethod
    def unpack(cls, terms: np.ndarray) -> ShapeSummary:
        """Split rows (..., TERMS) that `summarize` made."""
        center, spread, taper, trail, rest = np.split(terms, [3, 12, 15, 18], -1)
        covariance = spread.reshape(*terms.shape[:-1], 3, 3)
        return cls(center.astype(float), covariance, taper, trail, rest[..., 0], rest[..., 1])


def split_body(occupied: np.ndarray, cameras: CropCameras) -> tuple[np.ndarray, np.ndarray]:
    """Return the world points of the hull's largest thick piece, and of the rest.

    Of pieces that are about as large, the one that the crops face counts.
    """
    body = np.zeros_like(occupied)
    for box in ndimage.find_objects(occupied.view(np.uint8)):
        hull = occupied[box]
        core = ndimage.uniform_filter(hull.astype(np.float32), 3, mode="constant") > _THICK
        pieces, count = ndimage.label(core)
        if count:
            sizes = np.bincount(pieces.ravel())[1:]
            large = 1 + np.flatnonzero(sizes > sizes.max() / 2)
            if len(large) > 1:
                middle = [(GRID - 1) / 2 - side.start for side in box]
                offsets = np.subtract(ndimage.center_of_mass(core, pieces, large), middle)
                large = large[np.argsort(np.linalg.norm(offsets, axis=1))]
            body[box] = ndimage.binary_dilation(pieces == large[0]) & hull
    return cameras.points(body), cameras.points(occupied & ~body)


def summarize(
    occupied: np.ndarray, cameras: CropCameras, up: np.ndarray, floor_mm: float = -np.inf
) -> np.ndarray:
    """Return one step's (TERMS,) row, NaN if the hull has no body.

    ``cameras`` are those that voted, and ``floor_mm`` is the floor's height along ``up``.
    """
    body, thin, _ = above_floor(SplitHull(*split_body(occupied, cameras), cameras), up, floor_mm)
    if len(body) < _FEW:
        return np.full(TERMS, np.nan)
    center = body.mean(0)
    offsets = body - center
    covariance = offsets.T @ offsets / len(body)
    radius = np.sqrt(np.trace(covariance))
    taper = (offsets**2).sum(1) @ offsets / (len(body) * radius**3)
    far = (thin - center) / radius
    far = far[np.linalg.norm(far, axis=1) > _FAR]
    trail = (far / np.linalg.norm(far, axis=1, keepdims=True)).sum(0) / (len(far) + 5)
    volume = (len(body) + len(thin)) * cameras.voxel_mm**3
    # The mean of the highest few voxels moves smoothly where the highest one would jump.
    top = np.sort(offsets @ up)[-_FEW:].mean() + cameras.voxel_mm / 2
    return np.concatenate([center, covariance.ravel(), taper, trail, [volume, top]])
