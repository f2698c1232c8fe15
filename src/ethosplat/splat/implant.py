"""Telling a head implant from the animal that wears it.

A body's core is what is about as thick as its head. Snout, ears, paws and an implant stand out of
the core as stalks. An implant points away from the back, is longer than an ear, and has a snout in
front of it. Few steps show all that, so the whole recording says whether there is one, and how
large it is.

Lengths are in body sizes, the side of a cube of the body's volume: 35 mm for a mouse.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ethosplat.sampling import evenly
from ethosplat.splat.body import CELL, FARTHEST, FEWEST_CELLS, SKIN_CELLS, filled, largest_piece
from ethosplat.splat.grids import blurred, closed, nearest
from ethosplat.store.arrays import Store

_SAMPLE = 120  # valid steps that show whether the animal wears an implant
_FAINT = 0.1  # the opacity under which a Gaussian is no part of a shape
_BLUR = 0.13  # the standard deviation of the window over which a cell's fullness is taken
# A core's least fullness, and how far under the skin that puts it. A thick implant needs the first,
# which may leave out a small head too.
_CORES = {0.9: 0.19, 0.83: 0.15, 0.75: 0.115}
_FRONT = np.array([0.8, 0, 0.6])  # in the body frame: roughly toward the head, level or upright
_SHOULDERS = 0.2  # from the center that way, where the search begins
_STALK = 0.15  # outside the skin, from where stalks stand apart
_EARS = 0.44  # outside the skin, where a mouse's ears have ended
_CABLE = 0.75  # outside the skin, from where there is only a cable
_FOOT = 0.2  # around a stalk, within which all that is outside the skin goes with it
_FEW = 10  # Gaussians, which may be strays
_LEAST_AREA = 0.1  # of a stalk's skin, in square body sizes
_UNLIKE_SNOUT = 0.8  # the least sum of a stalk's area, length and cosine
_SNOUT = 0.16  # by which the head goes on beyond an implant's foot
_GROWTH = 1.5  # times an implant's usual bulk, over which a stalk holds the head too
_UPRIGHT = 0.5  # the least cosine on a step that shows an implant clearly
_CLEAR_SHARE = 0.15  # of the steps, which must. A splat of few views often lacks a thin one.
_WHOLE = 0.75  # the quantile of those steps' bulks, at which a splat has the whole implant
_CROUCHED = 0.8  # the center's height above the floor, which a rodent is under and a bird over
_CROUCHED_SHARE = 0.25  # of the steps, on which it must be under that


class Stalk(NamedTuple):
    """A part that stands out of the core.

    Attributes
    ----------
    rows
        Those of its Gaussians.
    bulk
        Its skin's area, weighted by fullness so that a cable adds little.
    cosine
        1 if it points straight away from the back, and 0 if along the spine.
    is_long, behind_snout
        Whether it is longer than an ear, and whether the head goes on beyond its foot.
    """

    rows: np.ndarray
    bulk: float
    cosine: float
    is_long: bool
    behind_snout: bool


def implant_of(track: Store, splats: Store) -> float | None:
    """Apply `find_implant` to a sample of a recording's valid steps."""
    rows = evenly(np.flatnonzero(track.read("valid")), _SAMPLE)
    heights = track.read("floor_position")[rows, 2]
    sample = splats.read("means", rows), splats.read("opacities", rows), heights
    return find_implant(zip(*sample, strict=True), splats.attributes["voxel_mm"])


def is_crouched(heights_mm: ArrayLike, sizes_mm: ArrayLike) -> bool:
    """Tell from its center's heights whether an animal keeps as low as a rodent does."""
    return bool(np.mean(np.divide(heights_mm, sizes_mm) < _CROUCHED) >= _CROUCHED_SHARE)


def find_implant(
    steps: Iterable[tuple[np.ndarray, np.ndarray, float]], voxel_mm: float
) -> float | None:
    """Return the usual `Stalk.bulk` of an animal's implant, or None if it wears none.

    ``steps`` are spread over its recording. Each has the Gaussians' centers and opacities as
    `body.measure_body` takes them, and the height of the body's center above the floor in mm.
    """
    bulks, heights, sizes = [], [], []
    for means, opacities, height_mm in steps:
        forebody = _Forebody(means, opacities, voxel_mm)
        heights.append(height_mm)
        sizes.append(forebody.size_mm)
        stalk = forebody.implant(np.inf)
        if stalk and stalk.cosine > _UPRIGHT and stalk.is_long and stalk.behind_snout:
            bulks.append(stalk.bulk)
    if len(bulks) <= _CLEAR_SHARE * len(heights) or not is_crouched(heights, sizes):
        return None
    return float(np.quantile(bulks, _WHOLE))


def without_implant(
    means: np.ndarray, opacities: np.ndarray, voxel_mm: float, bulk: float | None
) -> np.ndarray:
    """Return one step's opacities, with 0 on an implant whose ``bulk`` `find_implant` gave."""
    if bulk and (stalk := _Forebody(means, opacities, voxel_mm).implant(_GROWTH * bulk)):
        opacities = opacities.copy()
        opacities[stalk.rows] = 0
    return opacities


class _Forebody:
    """One step's Gaussians from the shoulders on, and the fullness of the whole body's cells."""

    def __init__(self, means: np.ndarray, opacities: np.ndarray, voxel_mm: float) -> None:
        rows = np.flatnonzero(opacities.astype(np.float32) > _FAINT)
        # NumPy is quickest along the last axis, so the points are columns here.
        points = means.take(rows, 0).T.astype(np.float32, order="C") / (CELL * voxel_mm)
        within = np.linalg.norm(points, axis=0) < FARTHEST
        rows, points = rows[within], points.compress(within, 1)
        self._corner = np.floor(points.min(1, initial=0)) - 2
        cells = (points - self._corner[:, None]).astype(int)
        shell = np.zeros(cells.max(1, initial=0) + 3, bool)
        shell[tuple(cells)] = True
        # The Gaussians of two views lie far apart, and leave gaps.
        solid = filled(closed(shell))
        self._size = max(int(np.count_nonzero(solid)), FEWEST_CELLS) ** (1 / 3)
        self.size_mm = self._size * CELL * voxel_mm
        self._fullness = blurred(solid, _BLUR * self._size, truncate=2.5)
        # The area of skin that a Gaussian stands for.
        self._area = np.count_nonzero(shell) / max(len(rows), 1) / SKIN_CELLS / self._size**2
        spread = points @ points.T  # It turns a direction toward the long axis.
        front = _unit(spread @ _FRONT) @ points > _SHOULDERS * self._size
        self._rows, self._cells = rows[front], cells.compress(front, 1).T
        self._points = points.compress(front, 1).T / self._size

    def implant(self, most_bulk: float) -> Stalk | None:
        """Return the largest stalk that spares the snout, or else the smallest."""
        found = [self._stalk(*core) for core in _CORES.items()]
        stalks = [stalk for stalk in found if stalk and stalk.bulk < most_bulk]
        if sparing := [stalk for stalk in stalks if stalk.behind_snout]:
            return max(sparing, key=lambda stalk: stalk.bulk * stalk.cosine)
        return min(stalks, key=lambda stalk: stalk.bulk, default=None)

    def _stalk(self, fullness: float, depth: float) -> Stalk | None:
        """Return the stalk that is least like a snout, of a core that lies at this depth."""
        # The piece is sought within an empty border.
        thick = np.zeros(np.add(self._fullness.shape, 2), bool)
        thick[1:-1, 1:-1, 1:-1] = self._fullness >= fullness * self._fullness.max()
        core = np.transpose(np.unravel_index(np.sort(largest_piece(thick)), thick.shape))
        core = (core + self._corner - 0.5) / self._size
        distances, rows = nearest(self._points, core)
        outside, center, roots = distances - depth, core.mean(0), core[rows]

        far = np.flatnonzero((outside > _STALK) & (outside < _CABLE))
        if len(far) <= _FEW:
            return None
        cells = self._cells[far] - self._cells[far].min(0)
        grid, places = np.zeros(cells.max(0) + 1, bool), tuple(cells.T)
        grid[places] = True
        labels, stalks = ndimage.label(grid, np.ones((3, 3, 3)))[0][places], []
        counts = np.bincount(labels)
        for label in np.flatnonzero((counts > _FEW) & (counts * self._area > _LEAST_AREA)):
            own = far[labels == label]
            root, length = roots[own].mean(0), np.sort(outside[own])[-_FEW]
            cosine = _unit(self._points[own].mean(0) - root) @ _back(root - center)
            stalks.append((self._area * len(own) + length + cosine, own, root, length, cosine))
        if not stalks or (best := max(stalks, key=lambda stalk: stalk[0]))[0] < _UNLIKE_SNOUT:
            return None

        _, own, root, length, cosine = best
        gaps = nearest(self._points, self._points[own])[0]
        cut = (gaps < _FOOT) & (outside > 0) | (outside >= _CABLE)
        bulk = self._area * self._fullness[tuple(self._cells[cut].T)].sum()
        snout = (self._points[~cut] - root) @ _unit(root - center) > _SNOUT
        return Stalk(self._rows[cut], bulk, cosine, length > _EARS, snout.sum() > _FEW)


def _back(spine: np.ndarray) -> np.ndarray:
    """Return where the back faces. For an upright ``spine``, only the heading can tell."""
    x, y, z = _unit(spine)
    ahead = x + max(z, 0) ** 2
    return _unit(np.array([-z * ahead, -z * y, x * ahead + y * y]))


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(np.linalg.norm(vector), 1e-9)
