"""What two views leave open about a body.

Each slice of their hull is a parallelogram, whose sides lie along the two lines of sight. The body
may run along either diagonal, and the hull shows neither more than the other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.carve.agreement import GRID, CropCameras
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera

_MIN_PAIR_DEG = 40  # between two cameras' lines of sight, under which heading and floor go wrong
# How strongly a body may follow one diagonal or the other, as a correlation within the slices.
_CORRELATIONS = np.linspace(-0.8, 0.8, 7)
_CELL = 1.5  # coarse voxels along the side of a mask's cell, so that a projected hull has no holes
_LOWEST = 3  # cells, whose mean is the lowest that a view shows
_STANCE = 0.12  # of the crop's extent: how far to the side of the body's center its legs stand


class SplitHull(NamedTuple):
    """A coarse hull's points (N, 3) as `shape.split_body` parts them, and the views that voted."""

    body: np.ndarray
    thin: np.ndarray
    cameras: CropCameras


def pair_problem(cameras: Sequence[Camera]) -> str | None:
    """Say why two cameras cannot carve, by their lines of sight through the images' centers."""
    if len(cameras) != 2:
        return None
    first, second = (camera.rays((np.array(camera.size) - 1) / 2) for camera in cameras)
    angle = np.degrees(np.arccos(np.clip(first @ second, -1, 1)))
    if _MIN_PAIR_DEG <= angle <= 180 - _MIN_PAIR_DEG:
        return None
    cause = "look almost the same way" if angle < 90 else "almost face each other"
    return (
        f"{cameras[0].name} and {cameras[1].name} {cause}, so they see nearly the same outline and "
        f"leave depth open. Their lines of sight are {angle:.0f} degrees apart, and two cameras "
        f"need {_MIN_PAIR_DEG} to {180 - _MIN_PAIR_DEG}. Add a camera, or film at a right angle."
    )


def pair_sights(viewmats: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Return (T, 2, 3) lines of sight on steps where just two views are ``used``, or else NaN."""
    sights, paired = np.full((len(used), 2, 3), np.nan, np.float32), used.sum(1) == 2
    sights[paired] = viewmats[paired][used[paired]][:, 2, :3].reshape(-1, 2, 3)
    return sights


def crossing_deg(sights: np.ndarray) -> np.ndarray:
    """Return the angle, up to 90, at which two unit directions (..., 2, 3) cross.

    Opposite cameras see the same outline, so they count as parallel.
    """
    return np.degrees(np.arccos(np.abs(sights.prod(-2).sum(-1)).clip(max=1)))


def possible_covariances(covariance: np.ndarray, sights: np.ndarray) -> np.ndarray:
    """Return (T, K, 3, 3) spreads of bodies that look to both views as a hull's (T, 3, 3) does."""
    first, second = sights.swapaxes(0, 1)
    to_slices = np.linalg.inv(np.stack([first, second, np.cross(first, second)], -1))
    spread = to_slices @ covariance @ to_slices.swapaxes(1, 2)
    within = spread[:, :2, :2] - spread[:, :2, 2:] * spread[:, 2:, :2] / spread[:, 2:, 2:]
    changes = _CORRELATIONS * np.sqrt(within[:, :1, 0] * within[:, 1:, 1]) - within[:, :1, 1]
    unseen = first[:, :, None] * second[:, None]
    unseen = unseen + unseen.swapaxes(1, 2)
    return covariance[:, None] + changes[..., None, None] * unseen[:, None]


def floor_bound(hull: SplitHull, up: np.ndarray) -> float:
    """Return the greatest height above which a hull still hides all of its body from each view.

    The hull may reach far under the floor. But the animal must reach down to this height, or it
    would not fill its masks.
    """
    views, no_legs = range(len(hull.cameras.viewmats)), np.zeros(len(hull.thin), bool)
    return min(_bound(hull, view, no_legs, up) for view in views)


def foot_bound(hull: SplitHull, up: np.ndarray) -> float:
    """Return the same for the body with the thin legs under it, in the most level view.

    A thin part that one mask lacks leaves a ghost under the floor, the deeper the steeper the view.
    """
    view = int(np.abs(hull.cameras.viewmats[:, 2, :3] @ up).argmin())
    across = np.cross(hull.cameras.viewmats[view, 2, :3], up)
    offsets = np.abs((hull.thin - hull.body.mean(0)) @ across)
    legs = offsets < _STANCE * hull.cameras.extent_mm * np.linalg.norm(across)
    return _bound(hull, view, legs, up)


def above_floor(hull: SplitHull, up: np.ndarray, floor_mm: float) -> SplitHull:
    """Cut off what two views' hull has under the floor, unless their masks need it."""
    if not (hull.body @ up < floor_mm).any() or len(hull.cameras.viewmats) != 2:
        return hull
    least = min(floor_mm, floor_bound(hull, up))
    body, thin = (points[points @ up >= least] for points in (hull.body, hull.thin))
    return SplitHull(body, thin, hull.cameras)


def _bound(hull: SplitHull, view: int, legs: np.ndarray, up: np.ndarray) -> float:
    """Return the height above which the hull still hides its body from one view.

    The thin points that are marked as ``legs`` count as body.
    """
    points, (_, viewmats, intrinsics, _) = np.vstack([hull.body, hull.thin]), hull.cameras
    (pixels,) = pinhole.project(viewmats[[view]], intrinsics[[view]], points)
    places = np.floor(pixels * GRID / (_CELL * 2 * intrinsics[view, 0, 2])) @ [1, 1j]
    filled, cells = np.unique(places, return_inverse=True)
    highest = np.full(len(filled), -np.inf)
    np.maximum.at(highest, cells, points @ up)
    shown = np.unique(cells[np.r_[np.ones(len(hull.body), bool), legs]])
    return float(np.sort(highest[shown])[:_LOWEST].mean())
