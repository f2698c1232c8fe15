"""Finding animals that no chain follows, and mending chains that have gone astray.

Each remedy is a new start for the fit, which is kept if it then explains the outlines better.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ethosplat.carve.agreement import GRID, check_views, views_needed
from ethosplat.masks.group import chains as geometry
from ethosplat.masks.group.fitting import Fit, fit_chains
from ethosplat.masks.group.outlines import Outlines
from ethosplat.masks.segmenter import Detections, MaskedCrops, Segmenter
from ethosplat.rig.epipolar import meeting_point
from ethosplat.track import motion
from ethosplat.track.shape import split_body

_TOLERANCE = 0.12  # of the crop's extent: how far a view's ray may miss an animal's center
_CHANGE_STRENGTH = 0.2  # of what only differs from the empty arena, against at most 1
_FOLLOWED = 0.7  # radii from a chain, within which a place or a voxel is its animal's
_LEAST_VOLUME = 0.25  # of the rig's animal's
_LEAST_SHARE = 0.55  # of it, for each of several chains that are tried in one hull
_CHAIN_COST = 4.0  # for each view, which a further chain must save
_BETTER = 1.5  # for each view, which a new start must save, so that like fits do not take turns
_MIN_AGREEMENT = 0.25  # of the masks, which may show other animals outside the hull's grid
# Along a hull's axes, from its longest: the ways in which it is cut into bodies.
_CUTS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1]])


def unfollowed_places(
    segmenter: Segmenter, step: int, detections: Detections, chains: np.ndarray
) -> list[np.ndarray]:
    """Return world points away from all chains at which the views see an animal, central first.

    The locator may overlook a coat that is new to it, so what has changed counts a little too.
    """
    cameras, scale, middle = segmenter.cameras, segmenter.scale, meeting_point(segmenter.cameras)
    changes = np.stack([*map(motion.largest_blobs, segmenter.foreground(step, detections, middle))])
    for own, camera, size in zip(changes, cameras, segmenter.thumbnail_sizes, strict=True):
        own[:, :2] = motion.full_pixels(camera, own[:, :2], size[::-1])
    changes[..., 2] *= _CHANGE_STRENGTH * ~detections.missing[:, None]
    candidates = np.concatenate([detections.candidates, changes], 1)
    candidates[candidates[..., 2] == 0] = np.nan
    origins = np.array([camera.position for camera in cameras])
    rays = np.stack([c.rays(seen[:, :2]) for c, seen in zip(cameras, candidates, strict=True)])
    tolerance_mm, places = _TOLERANCE * scale.extent_mm, []
    for _ in range(len(chains) + 2):
        point = motion.locate(candidates, cameras, tolerance_mm).point
        if np.isnan(point).any():
            break
        misses = np.linalg.norm(np.cross(rays, (point - origins)[:, None]), axis=-1)
        candidates[misses < tolerance_mm] = np.nan
        if geometry.distances_to(chains, point[None]).min() > _FOLLOWED * scale.radius_mm:
            places.append(point)
    return sorted(places, key=lambda place: float(np.linalg.norm(place - middle)))


def hull_at(masked: MaskedCrops, volume_mm3: float) -> np.ndarray:
    """Return the (P, 3) voxels of the bodies that a crop faces, or none if it shows no animal."""
    used, agreement, occupied = check_views(masked.masks, masked.crop_cameras)
    body = split_body(occupied, masked.crop_cameras)[0]
    filming = sum(not frame.missing for frame in masked.frames[: len(used)])
    large = len(body) * masked.crop_cameras.voxel_mm**3 > _LEAST_VOLUME * volume_mm3
    agreed = used.sum() >= views_needed(filming) and agreement[used].mean() > _MIN_AGREEMENT
    return body if large and agreed else body[:0]


class Placer:
    """Tries new starts for one step's chains, whose usual ``shapes`` are (N, BALLS + 1)."""

    def __init__(self, segmenter: Segmenter, outlines: Outlines, shapes: np.ndarray) -> None:
        self._outlines, self._shapes, self._scale = outlines, shapes, segmenter.scale
        self._views, self._voxel_mm = len(segmenter.cameras), segmenter.scale.extent_mm / GRID

    def fit(self, start: np.ndarray) -> Fit:
        """Fit chains that keep to no course."""
        freedom = np.full(len(start), np.inf)
        return fit_chains(self._outlines, start, self._shapes, self._scale.radius_mm, freedom)

    def improved(self, fit: Fit, hulls: Sequence[np.ndarray], troubled: np.ndarray) -> Fit:
        """Return the best fit that is found in some hulls. ``troubled`` chains may be moved."""
        fit = fit._replace(cost=self.fit(fit.chains).cost)
        for hull in hulls:
            fit = self._best(fit, self._starts(fit.chains, hull, troubled))
        return fit

    def _best(self, fit: Fit, starts: Iterator[np.ndarray]) -> Fit:
        best = min(map(self.fit, starts), key=self._cost, default=fit)
        if self._cost(best) > self._cost(fit) - _BETTER * self._views:
            return fit
        # Each new chain goes to the slot whose old one is nearest.
        before, after = geometry.center_of(fit.chains), geometry.center_of(best.chains)
        moves = np.linalg.norm(before[:, None] - after, axis=2)
        far = self._scale.extent_mm
        order = linear_sum_assignment(np.minimum(np.nan_to_num(moves, nan=far), far) ** 2)[1]
        return Fit(best.chains[order], best.cost, best.misfit[order], best.outside[order])

    def _cost(self, fit: Fit) -> float:
        return fit.cost + _CHAIN_COST * self._views * np.isfinite(fit.chains[:, 0, 0]).sum()

    def _starts(
        self, chains: np.ndarray, hull: np.ndarray, troubled: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Share a hull out anew among its own chains, with one fewer, or with spare ones more."""
        near = geometry.distances_to(chains, hull) < 0
        inside = (
            near.mean(1) * len(hull) * self._voxel_mm**3
            > _LEAST_VOLUME / 2 * self._scale.volume_mm3
        )
        lost = np.isnan(chains[:, 0, 0])
        slots = [
            *np.flatnonzero(inside),
            *np.flatnonzero(lost),
            *np.flatnonzero(troubled & ~inside & ~lost),
        ]
        most = len(hull) * self._voxel_mm**3 / (_LEAST_SHARE * self._scale.volume_mm3)
        for count in range(
            max(inside.sum() - 1, 1), min(max(int(most), inside.sum(), 1), len(slots)) + 1
        ):
            for parts in _cuts(hull, count):
                start = chains.copy()
                start[inside] = np.nan
                for slot, part in zip(slots, parts, strict=False):
                    start[slot] = geometry.laid_through(part, self._shapes[slot])
                yield start


def _cuts(hull: np.ndarray, count: int) -> Iterator[list[np.ndarray]]:
    """Yield ways to cut a hull's points into parts of one size."""
    offsets = hull - hull.mean(0)
    offsets = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, ::-1]
    for way in _CUTS[: len(_CUTS) if count > 1 else 1]:
        yield np.array_split(hull[np.argsort(offsets @ way)], count)
    if count > 2:  # A huddle may be two rows, or one animal across the others.
        for way in _CUTS[:2]:
            for first in range(1, count):
                ends = np.split(hull[np.argsort(offsets @ way)], [len(hull) * first // count])
                across = offsets[np.argsort(offsets @ way)] @ (_CUTS[0] + _CUTS[1] - way)
                sides = np.split(across, [len(ends[0])])
                yield [
                    part
                    for end, side, parts in zip(ends, sides, (first, count - first), strict=True)
                    for part in np.array_split(end[np.argsort(side)], parts)
                ]
