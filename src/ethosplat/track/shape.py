"""A few numbers per step that describe the coarse hull: all that the track needs of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ethosplat.carve.agreement import GRID, CropCameras
from ethosplat.jit import kernel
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
    cells, thick = _thick_piece(np.flatnonzero(occupied))
    points = cameras.center + (cells - (GRID - 1) / 2) * cameras.voxel_mm
    return points.compress(thick, 0), points.compress(~thick, 0)


@kernel
def _thick_piece(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 3) cells of a hull's flat ``voxels``, and which of them are the body's."""
    side, cells = GRID + 2, np.empty((len(voxels), 3), np.int64)  # with a margin of one voxel
    around, places = np.zeros(side**3, np.uint8), np.empty(len(voxels), np.int64)
    for k, voxel in enumerate(voxels):
        x, y, z = voxel // GRID**2, voxel // GRID % GRID, voxel % GRID
        cells[k, 0], cells[k, 1], cells[k, 2] = x, y, z
        places[k] = ((x + 1) * side + y + 1) * side + z + 1
        for a in range(x, x + 3):
            for b in range(y, y + 3):
                for c in range(z, z + 3):
                    around[np.uint64((a * side + b) * side + c)] += 1

    # The thick voxels are listed piece by piece, each of which is flooded from its first.
    core, count = np.empty(2 * len(voxels), np.int64), 0
    starts, offsets, pieces = np.zeros(len(core) + 1, np.int64), np.empty(len(core)), 0
    steps, largest = (1, -1, side, -side, side**2, -(side**2)), 0
    for seed in range(places[0] - side**2, places[-1] + side**2) if len(voxels) else range(0):
        if around[seed] <= _THICK * 27:
            continue
        core[count], around[seed], visited, x, y, z = seed, 0, count, 0, 0, 0
        count += 1
        while visited < count:
            place, visited = core[visited], visited + 1
            x, y, z = x + place // side**2, y + place // side % side, z + place % side
            for step in steps:
                if around[place + step] > _THICK * 27:
                    core[count], around[place + step], count = place + step, 0, count + 1
        size, middle = count - starts[pieces], (side - 1) / 2
        offsets[pieces] = (x / size - middle) ** 2 + (y / size - middle) ** 2
        offsets[pieces] += (z / size - middle) ** 2
        starts[pieces + 1], pieces, largest = count, pieces + 1, max(largest, size)

    first, last, nearest = 0, 0, np.inf
    for piece in range(pieces):
        if 2 * (starts[piece + 1] - starts[piece]) > largest and offsets[piece] < nearest:
            first, last, nearest = starts[piece], starts[piece + 1], offsets[piece]
    body = np.zeros(side**3, np.bool_)
    for place in core[first:last]:
        body[place] = True
        for step in steps:
            body[place + step] = True
    thick = np.empty(len(voxels), np.bool_)
    for k, place in enumerate(places):
        thick[k] = body[place]
    return cells, thick


def summarize(
    occupied: np.ndarray, cameras: CropCameras, up: np.ndarray, floor_mm: float = -np.inf
) -> np.ndarray:
    """Return one step's (TERMS,) row, NaN if the hull has no body.

    ``cameras`` are those that voted, and ``floor_mm`` is the floor's height along ``up``.
    """
    return summarize_split(SplitHull(*split_body(occupied, cameras), cameras), up, floor_mm)


def body_center(
    occupied: np.ndarray, cameras: CropCameras, up: np.ndarray, floor_mm: float
) -> np.ndarray:
    """Return only the center of `summarize`."""
    body = above_floor(SplitHull(*split_body(occupied, cameras), cameras), up, floor_mm).body
    return body.mean(0) if len(body) >= _FEW else np.full(3, np.nan)


def summarize_split(hull: SplitHull, up: np.ndarray, floor_mm: float) -> np.ndarray:
    """`summarize` a hull that `split_body` has parted already."""
    body, thin, cameras = above_floor(hull, up, floor_mm)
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
