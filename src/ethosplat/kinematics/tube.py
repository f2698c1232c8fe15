"""A body as a tube: a midline from rump to snout, and the skin's distance from it all around.

So the same place of the tube is about the same part of any animal, however it bends, with no
keypoints and no template. Lengths are in body sizes, the side of a cube of the body's volume.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.interpolate import CubicSpline

from ethosplat.splat.body import CELL, FEWEST_CELLS, OPAQUE, filled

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
    points = means[(opacities > OPAQUE) & np.isfinite(means).all(1)].astype(np.float32)
    if len(points) < FEWEST_CELLS:
        return None
    distances = np.linalg.norm(points, axis=1)
    cell_mm = max(float(np.median(distances)) / _CELLS, CELL * voxel_mm)
    points = points[distances < _FARTHEST * cell_mm] / cell_mm
    corner = points.min(0) - 2.5
    points -= corner
    cells = tuple(points.astype(int).T)
    shell = np.zeros(points.max(0).astype(int) + 3, bool)
    shell[cells] = True
    # The Gaussians of two views lie far apart, and leave gaps.
    solid = filled(shell | ndimage.binary_closing(shell))
    inside = solid - 0.5 * (solid & ~ndimage.binary_erosion(solid))
    fullness = ndimage.gaussian_filter(inside, _BLUR * inside.sum() ** (1 / 3), mode="constant")
    pieces = ndimage.label(solid & (fullness > _THIN))[0]
    counts = np.bincount(pieces.ravel())[1:]
    if counts.max(initial=0) < FEWEST_CELLS:
        return None
    core = pieces == 1 + counts.argmax()
    size = float(inside[core].sum()) ** (1 / 3)
    midline = _midline(core, fullness[core] - _THIN, _TIP * size)
    radii = _radii(points[ndimage.distance_transform_edt(~core)[cells] < _REACH * size], midline)
    if not np.isfinite(radii).all():
        return None
    return Tube((midline + corner) / size, radii / size), size * cell_mm


def _midline(core: np.ndarray, weights: np.ndarray, tip: float) -> np.ndarray:
    """Return (STATIONS, 3) through the middle of the thick cells' cross-sections, in cells."""
    cells = np.argwhere(core) + 0.5
    places = np.argsort(np.argsort(_lengthwise(core, cells, weights)))
    bends = np.diff(np.eye(_KNOTS), 2, axis=0)
    # The first pass spaces the knots by volume, and the second by length.
    for _ in range(2):
        scaled = (places - places.min()) / np.ptp(places) * (_KNOTS - 1)
        shares = np.maximum(1 - np.abs(scaled[:, None] - np.arange(_KNOTS)), 0)
        areas = weights @ shares
        # Each cross-section counts alike, or the trunk would straighten the head.
        weighted = shares.T * weights / (shares @ areas)
        # In a thick part, a supple line would wander off into a thigh.
        stiffness = _STIFFNESS * (areas[1:-1] / areas.mean()) ** 2 + 1e-6
        knots = np.linalg.solve(weighted @ shares + bends.T * stiffness @ bends, weighted @ cells)
        places = _project(cells, knots)[0]
    lengths = np.append(0, np.linalg.norm(np.diff(knots, axis=0), axis=1).clip(1e-6).cumsum())
    rump, snout = np.quantile(places, _ENDS, weights=weights, method="inverted_cdf")
    spline = CubicSpline(lengths, knots, bc_type="natural")
    wanted = np.linspace(rump - tip, snout + tip, STATIONS)
    within = wanted.clip(0, lengths[-1])
    return spline(within) + (wanted - within)[:, None] * spline(within, 1)


def _lengthwise(core: np.ndarray, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a value for each cell that rises toward the head, also around a sharp bend."""
    axis = np.linalg.eigh(np.cov(cells.T, aweights=weights))[1][:, -1]
    values = cells @ axis * np.copysign(1, axis @ _FRONT)
    numbers = np.full(core.shape, -1)
    numbers[core] = own = np.arange(len(cells))
    near = np.column_stack([np.roll(numbers, s, a)[core] for s in (1, -1) for a in range(3)])
    near = np.column_stack([own, np.where(near < 0, own[:, None], near)])
    rows = np.arange(0, near.size + 1, near.shape[1])
    average = sparse.csr_array((np.full(near.size, 1 / near.shape[1]), near.ravel(), rows))
    for _ in range(_DIFFUSION):
        values = average @ values
    return values


def _project(points: np.ndarray, line: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return how far along a line points lie, the link that each is nearest to, and its offset."""
    links, middles = np.diff(line, axis=0), (line[1:] + line[:-1]) / 2
    lengths = np.linalg.norm(links, axis=1)
    link = ((middles**2).sum(1) - 2 * points @ middles.T).argmin(1)
    offsets, along = points - line[link], unit(links)[link]
    onward = (offsets * along).sum(1)
    return (lengths.cumsum() - lengths)[link] + onward, link, offsets - onward[:, None] * along


def _radii(points: np.ndarray, midline: np.ndarray) -> np.ndarray:
    """Return (STATIONS, ANGLES) distances of the outermost skin."""
    links = np.diff(midline, axis=0)
    places, link, offsets = _project(points, midline)
    left, back = ((offsets * axis[link]).sum(1) for axis in cross_axes(links))
    station = np.rint(places / np.linalg.norm(links, axis=1).mean()).astype(int)
    angle = np.rint(np.arctan2(left, back) / (2 * np.pi) * ANGLES).astype(int) % ANGLES
    own = (station >= 0) & (station < STATIONS)
    place, distances = (station * ANGLES + angle)[own], np.hypot(left, back)[own]
    sums = np.reshape(
        [np.bincount(place, distances ** (_OUTER + k), STATIONS * ANGLES) for k in (0, 1)],
        (2, STATIONS, ANGLES),
    )
    modes = ("constant", "constant", "wrap")
    # A place that no skin fell on takes after those around it.
    wide, narrow = (ndimage.gaussian_filter(sums, (0, s, s), mode=modes) for s in (3, _SMEAR))
    weight, total = narrow + 1e-4 * wide
    return total / np.where(weight > 0, weight, np.nan)
