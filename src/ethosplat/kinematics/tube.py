"""A body as a tube: a midline from rump to snout, and the skin's distance from it all around.

So the same place of the tube is about the same part of any animal, however it bends, with no
keypoints and no template. Lengths are in body sizes, the side of a cube of the body's volume.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from ethosplat.jit import inlined, kernel
from ethosplat.splat.body import CELL, FEWEST_CELLS, OPAQUE, filled, largest_piece
from ethosplat.splat.grids import blurred, closed, eroded, nearest

STATIONS = 33  # evenly spaced along the midline, from the rump on
ANGLES = 32  # around it
AROUND = 2 * np.pi * np.arange(ANGLES) / ANGLES  # radians, from the back over the left side

_CELLS = 8  # to the skin's median distance from the center, unless the Gaussians are too coarse
_FARTHEST = 4 * _CELLS  # cells from the center, beyond which there is only a tail or a stray
_BLUR = 0.09  # body sizes: the standard deviation of the window over which fullness is taken
_THIN = 0.35  # the fullness under which a cell is a tail, an ear or a paw, and moves no midline
_FRONT = np.array([0.8, 0, 0.6])  # in the body frame: roughly toward the head, level or upright
_DIFFUSION = 100  # rounds, which even out a cross-section but not the body's length
_KNOTS = 12  # of the midline
_STIFFNESS = 0.4  # the penalty on its bends, beside a cross-section's weight of 1
_ENDS = (0.004, 0.9995)  # the shares of the thick cells behind its ends. Heels stick out behind.
_TIP = 0.08  # body sizes from there to the skin
_REACH = 0.4  # body sizes from the thick cells, beyond which skin is a tail or a cable
_SMEAR = 0.6  # of a place of the tube, over which a point of skin counts
_OUTER = 2  # the power of its distance by which it weighs, so that an ear hides the skull
_UPRIGHT = 0.25  # the weight of the heading in what is left, for an upright midline
_BENDS = np.diff(np.eye(_KNOTS), 2, axis=0)
# Blurs along and around the tube, as matrices: a wide one, and that of `_SMEAR`.
_ALONG, _ABOUT = (
    np.array([ndimage.gaussian_filter1d(np.eye(count), s, mode=mode) for s in (3, _SMEAR)])
    for count, mode in ((STATIONS, "constant"), (ANGLES, "wrap"))
)


class Tube(NamedTuple):
    """One body or several.

    Attributes
    ----------
    midline
        (..., STATIONS, 3) in body sizes, along the body frame's axes.
    radii
        (..., STATIONS, ANGLES) in body sizes.
    """

    midline: np.ndarray
    radii: np.ndarray

    def skin(self) -> np.ndarray:
        """Return the (..., STATIONS, ANGLES, 3) points of the surface."""
        left, back = cross_axes(np.gradient(self.midline, axis=-2))
        angles = AROUND[:, None]
        outward = np.cos(angles) * back[..., None, :] + np.sin(angles) * left[..., None, :]
        return self.midline[..., None, :] + self.radii[..., None] * outward


def cross_axes(along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return unit vectors to the left and to the back of (..., 3) directions toward the head.

    Left is level. Where the midline stands upright, only the heading can tell where that is.
    """
    along = unit(along)
    left = np.cross([0, 0, 1], along)
    left[..., 1] += _UPRIGHT * along[..., 2] ** 4
    # A head that is tucked under points backward, and its left has not changed sides.
    left[..., 1] += 2 * np.maximum(-along[..., 0], 0) * along[..., 2] ** 2
    back = unit(np.cross(along, left))
    return np.cross(back, along), back


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale (..., 3) vectors to a length of one."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def fit_tube(
    means: np.ndarray, opacities: np.ndarray, voxel_mm: float
) -> tuple[Tube, float] | None:
    """Return a splat's tube and its body size in mm, or None if it encloses no body.

    The arguments are those of `splat.body.measure_body`.
    """
    # NumPy is quickest along the last axis, so points and cells are columns from here on.
    points = means.compress(opacities.astype(np.float32) > OPAQUE, 0).T.astype(np.float32, "C")
    distances = np.linalg.norm(points, axis=0)
    if len(known := distances[np.isfinite(distances)]) < FEWEST_CELLS:
        return None
    cell_mm = max(float(np.median(known)) / _CELLS, CELL * voxel_mm)
    points = points.compress(distances < _FARTHEST * cell_mm, 1) / cell_mm
    corner = points.min(1) - 2.5
    points -= corner[:, None]
    shell = np.zeros(points.max(1).astype(int) + 3, bool)
    places = np.ravel_multi_index(tuple(points.astype(int)), shell.shape)
    shell.put(places, True)
    # The Gaussians of two views lie far apart, and leave gaps.
    solid = filled(closed(shell))
    halves = solid.view(np.uint8) + eroded(solid)  # A cell of the skin is half inside.
    fullness = blurred(halves, _BLUR * (halves.sum() / 2) ** (1 / 3), truncate=4) / 2
    core = np.sort(largest_piece(solid & (fullness > _THIN)))
    if len(core) < FEWEST_CELLS:
        return None
    size = float(halves.take(core).sum() / 2) ** (1 / 3)
    cells = np.array(np.unravel_index(core, shell.shape))
    midline = _midline(cells, fullness.take(core).astype(float) - _THIN, _TIP * size)
    radii = _radii(points.compress(_near(places, core, shell.shape, _REACH * size), 1), midline)
    if not np.isfinite(radii).all():
        return None
    return Tube((midline + corner) / size, radii / size), size * cell_mm


def _near(places: np.ndarray, core: np.ndarray, shape: tuple[int, ...], reach: float) -> np.ndarray:
    """Tell which flat cells of a grid lie within reach of those of the core."""
    near, asked = np.zeros((2, *shape), bool)
    near.put(core, True)
    asked.put(places, True)
    outside, rim = np.flatnonzero(asked & ~near), np.flatnonzero(near & ~eroded(near))
    cells = (np.transpose(np.unravel_index(own, shape)) for own in (outside, rim))
    near.put(outside, nearest(*cells)[0] < reach)
    return near.take(places)


def _midline(core: np.ndarray, weights: np.ndarray, tip: float) -> np.ndarray:
    """Return (STATIONS, 3) through the middle of (3, N) thick cells' cross-sections, in cells."""
    cells, places = core + 0.5, np.empty(len(weights))
    places[np.argsort(_lengthwise(core, weights))] = np.arange(len(weights))
    # The first pass spaces the knots by volume, and the second by length.
    for _ in range(2):
        scaled = (places - places.min()) / np.ptp(places) * (_KNOTS - 1)
        shares = np.maximum(1 - np.abs(scaled - np.arange(_KNOTS)[:, None]), 0)
        areas = shares @ weights
        # Each cross-section counts alike, or the trunk would straighten the head.
        weighted = shares * (weights / (areas @ shares))
        # In a thick part, a supple line would wander off into a thigh.
        stiffness = _STIFFNESS * (areas[1:-1] / areas.mean()) ** 2 + 1e-6
        normal = weighted @ shares.T + _BENDS.T * stiffness @ _BENDS
        knots = np.linalg.solve(normal, weighted @ cells.T)
        places = _project(cells, knots)[0]
    lengths = np.append(0, np.linalg.norm(np.diff(knots, axis=0), axis=1).clip(1e-6).cumsum())
    rump, snout = np.quantile(places, _ENDS, weights=weights, method="inverted_cdf")
    spline = CubicSpline(lengths, knots, bc_type="natural")
    wanted = np.linspace(rump - tip, snout + tip, STATIONS)
    within = wanted.clip(0, lengths[-1])
    return spline(within) + (wanted - within)[:, None] * spline(within, 1)


def _lengthwise(core: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a value for each cell that rises toward the head, also around a sharp bend."""
    centered = core - (core @ weights / weights.sum())[:, None]
    axis = np.linalg.eigh(centered * weights @ centered.T)[1][:, -1]
    cells = core - core.min(1, keepdims=True) + 1
    values, inside = np.zeros((2, *cells.max(1) + 2), np.float32)
    places = np.ravel_multi_index(tuple(cells), values.shape)
    values.put(places, np.copysign(1, axis @ _FRONT) * axis @ centered)
    inside.put(places, 1)
    return _diffused(values.ravel(), inside.ravel(), values.shape[2], values[0].size).take(places)


@kernel(fastmath={"contract"})
def _diffused(values: np.ndarray, inside: np.ndarray, line: int, slab: int) -> np.ndarray:
    """Average a flat grid's cells with their six neighbors, again and again.

    A neighbor that is not ``inside`` holds 0, and the cell itself stands in for it.
    """
    own, spare = np.zeros_like(values), np.zeros_like(values)
    x, y, z = np.uint64(slab), np.uint64(line), np.uint64(1)
    stop, share = np.uint64(len(values) - slab), np.float32(1 / 7)
    for k in range(x, stop):
        own[k] = 7 - _around(inside, k, x, y, z)
    for _ in range(_DIFFUSION):
        for k in range(x, stop):
            spare[k] = inside[k] * share * (own[k] * values[k] + _around(values, k, x, y, z))
        values, spare = spare, values
    return values


@inlined
def _around(flat: np.ndarray, k: int, x: np.uint64, y: np.uint64, z: np.uint64) -> float:
    return (flat[k - x] + flat[k + x]) + (flat[k - y] + flat[k + y]) + (flat[k - z] + flat[k + z])


def _project(points: np.ndarray, line: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return how far along a line (3, N) points lie, each one's nearest link, and its offset."""
    links = line[1:] - line[:-1]
    lengths = np.linalg.norm(links, axis=1)
    link = nearest(points.T, line[:-1] + links / 2)[1]
    offsets, along = points - line.T.take(link, 1), (links.T / lengths.clip(1e-9)).take(link, 1)
    onward = (offsets * along).sum(0)
    return (lengths.cumsum() - lengths).take(link) + onward, link, offsets - onward * along


def _radii(points: np.ndarray, midline: np.ndarray) -> np.ndarray:
    """Return (STATIONS, ANGLES) distances of the outermost of (3, N) points of skin."""
    links = midline[1:] - midline[:-1]
    places, link, offsets = _project(points, midline)
    left, back = ((offsets * axis.T.take(link, 1)).sum(0) for axis in cross_axes(links))
    station = np.rint(places / np.linalg.norm(links, axis=1).mean()).astype(int)
    angle = np.rint(np.arctan2(left, back) / (2 * np.pi) * ANGLES).astype(int) % ANGLES
    own = (station >= 0) & (station < STATIONS)
    place, distances = (station * ANGLES + angle)[own], np.sqrt(left**2 + back**2)[own]
    weights = distances**_OUTER
    sums = [
        np.bincount(place, terms, STATIONS * ANGLES) for terms in (weights, weights * distances)
    ]
    # A place that no skin fell on takes after those around it.
    wide, narrow = _ALONG[:, None] @ np.reshape(sums, (2, STATIONS, ANGLES)) @ _ABOUT[:, None]
    weight, total = narrow + 1e-4 * wide
    return total / np.where(weight > 0, weight, np.nan)
