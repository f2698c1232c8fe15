"""Following each of a group's bodies from step to step, in a slot of its own."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ethosplat.masks.group import chains as geometry
from ethosplat.masks.group.doubling import Doubled, find_doubled
from ethosplat.masks.group.fitting import Fit, fit_chains
from ethosplat.masks.group.outlines import outlines_of
from ethosplat.masks.group.placing import Placer
from ethosplat.masks.group.searching import bodies_in, joined, unfollowed_places
from ethosplat.masks.group.splitting import own_crops
from ethosplat.masks.masking import crop_at
from ethosplat.masks.segmenter import MaskedCrops, Segmenter
from ethosplat.rig.pinhole import ANIMAL, HIDDEN
from ethosplat.side_by_side import for_each
from ethosplat.video.reader import Frame

SEARCHES_PER_S = 4  # of whole frames
_LONGEST_WAIT_S = 1.5  # between new starts for a chain that fits badly, if they do not help
_COAST_S = 0.25  # for which chains are kept while fewer than two cameras have a frame
_MOMENTUM = 0.8  # of a body's last move, which it is expected to repeat
_FREEDOM_PER_S = 7.0  # radii by which a ball may leave its course, for one unit of cost
_LEAST_FREEDOM = 0.3  # radii in one step, at any frame rate
_LEARNING_S = 0.7  # over which a chain learns the shape of a body that is alone
_TOUCHING_LEARNING_S = 4.0  # the same while it touches another, which leaves its shape unsure
_ALONE = 0.3  # radii from every other chain
_MAX_OUTSIDE = 0.45  # see `Fit.outside`. Beyond it, the animal is lost.
_MISFIT = 0.2  # see `Fit.misfit`. Beyond it, other starts are tried.
_OVERLAP = 0.6  # radii of one chain in another, and likewise
_SAME = 0.3  # radii by which a new start may move a chain's balls, and leave it the same chain
_OFF_CENTER = 0.15  # of the crop's extent, from which a body gets new crops


class Separated(NamedTuple):
    """One step of N slots.

    Attributes
    ----------
    crops
        Each slot's crops, with its own masks. All is UNSEEN while it is lost.
    chains
        (N, BALLS, 4).
    fits
        (N, 4) Each chain's `Fit.misfit`; its deepest overlap with another in radii, which is
        negative for a gap; the share of its masks that is not hidden; and whether it was placed
        afresh, so that it need not hold the body that it held before.
    """

    crops: list[MaskedCrops]
    chains: np.ndarray
    fits: np.ndarray


class GroupFollower:
    """Is given consecutive steps of ``count`` animals. Nothing under a known floor is followed."""

    def __init__(
        self, segmenter: Segmenter, count: int, world_to_floor: np.ndarray | None = None
    ) -> None:
        self._segmenter = segmenter
        self._floor = np.array([0, 0, 0, 1]) if world_to_floor is None else world_to_floor[2]
        self._fps, self._radius_mm = segmenter.recording.working_fps, segmenter.scale.radius_mm
        self._usual = geometry.usual_shape(segmenter.scale)
        self._shapes = np.tile(self._usual, (count, 1))
        self._chains = np.full((count, geometry.BALLS, 4), np.nan)
        self._moves, self._wait, self._pause_s = np.zeros((count, 1, 4)), 0, 1 / SEARCHES_PER_S
        self._blind_steps = 0

    def advance(self, step: int, frames: Sequence[Frame]) -> Separated:
        """Crop each animal where it is expected, fit all chains, and split the masks."""
        segmenter, count = self._segmenter, len(self._chains)
        views = sum(not frame.missing for frame in frames[-len(segmenter.cameras) :])
        self._blind_steps = self._blind_steps + 1 if views < 2 else 0
        if self._blind_steps > max(_COAST_S * self._fps, 1):  # One view gives no depth.
            self._chains = np.full_like(self._chains, np.nan)
        if not views or (views < 2 and np.isnan(self._chains).all()):
            return self._coast(step, frames)
        start = self._chains + _MOMENTUM * self._moves
        centers = geometry.center_of(start)
        crops = for_each(
            partial(crop_at, segmenter, step, frames), centers[np.isfinite(centers[:, 0])]
        )
        fit, doubled = Fit(start, 0.0, *np.full((2, count), np.nan)), None
        if crops:
            freedom = np.full(count, max(_FREEDOM_PER_S / self._fps, _LEAST_FREEDOM))
            outlines = outlines_of(crops)
            fit = fit_chains(outlines, start, self._shapes, self._radius_mm, freedom)
            fit.chains[~(fit.outside < _MAX_OUTSIDE)] = np.nan
            if step % max(round(self._fps / SEARCHES_PER_S), 1) == 0:
                doubled = find_doubled(outlines, fit.chains, self._shapes, segmenter.scale)
        followed, self._wait = fit.chains, self._wait - 1
        lost, overlaps = np.isnan(followed[:, 0, 0]), self._overlaps(followed)
        just_lost = (lost & np.isfinite(centers[:, 0])).any()
        if just_lost or doubled or (self._wait <= 0 and (lost | _troubled(fit, overlaps)).any()):
            fit = self._search(step, frames, crops, fit)
            overlaps = self._overlaps(fit.chains)
            idle = fit.chains is followed and np.isfinite(followed).all()
            self._pause_s = min(2 * self._pause_s, _LONGEST_WAIT_S) if idle else 1 / SEARCHES_PER_S
            self._wait = round(self._fps * self._pause_s) if crops else 0
        afresh = ~(np.abs(fit.chains - followed).max((1, 2)) < _SAME * self._radius_mm)
        moves = geometry.center_of(fit.chains) - geometry.center_of(self._chains)
        self._moves[:, 0, :3] = np.where(afresh[:, None], 0, np.nan_to_num(moves))
        self._chains = fit.chains
        self._learn_shapes(overlaps, fit.misfit < _MISFIT)

        own = [self._own(step, frames, crops, fit, slot) for slot in range(count)]
        shown, hidden = ([np.count_nonzero(c.masks == v) for c in own] for v in (ANIMAL, HIDDEN))
        seen = np.divide(shown, np.maximum(np.add(shown, hidden), 1))
        fits = np.column_stack([fit.misfit, overlaps, seen, afresh])
        return Separated(own, fit.chains, np.where(np.isnan(fit.chains[:, 0, :1]), np.nan, fits))

    def _coast(self, step: int, frames: Sequence[Frame]) -> Separated:
        """Report all as lost, and move any chains on for when the frames return."""
        self._moves *= _MOMENTUM
        self._chains, self._wait = self._chains + self._moves, 0
        lost = np.full_like(self._chains, np.nan)
        crops = [crop_at(self._segmenter, step, frames, c) for c in geometry.center_of(lost)]
        return Separated(crops, lost, np.full((len(lost), 4), np.nan))

    def _search(
        self, step: int, frames: Sequence[Frame], crops: list[MaskedCrops], fit: Fit
    ) -> Fit:
        """Try new starts, and add to ``crops`` those of animals that no chain follows.

        Places are taken one by one, from the middle outward, until every animal fits. Once all
        have a chain, a place is kept only if they then fit better. So a reflection or a dark
        object beyond the wall takes no chain from one of them. Two chains that seem to share one
        body do not fit, and one is given up if they surely do.
        """
        segmenter, scale, followed = self._segmenter, self._segmenter.scale, fit.chains
        bodies = [self._bodies(masked) for masked in crops]

        def astray(fit: Fit, doubled: Doubled | None) -> np.ndarray:
            troubled = _troubled(fit, self._overlaps(fit.chains))
            troubled[doubled.slots if doubled else []] = True
            return troubled

        def improved(fit: Fit, doubled: Doubled | None) -> tuple[Fit, Doubled | None]:
            outlines = outlines_of(crops)
            placer = Placer(outlines, joined(crops, bodies), self._shapes, scale)
            fit = placer.improved(fit, astray(fit, doubled))
            return fit, find_doubled(outlines, fit.chains, self._shapes, scale)

        # Two that may truly huddle are left as they are until another body turns up.
        fit, doubled = improved(fit, None) if crops else (fit, None)
        for place in unfollowed_places(segmenter, step, segmenter.detect(frames), followed):
            if np.isfinite(fit.chains).all() and not astray(fit, doubled).any():
                break
            gaps = [np.linalg.norm(own.crop_cameras.center - place) for own in crops]
            if min(gaps, default=np.inf) > _OFF_CENTER * scale.extent_mm and self._is_above(place):
                masked = crop_at(segmenter, step, frames, place)
                found = self._bodies(masked)
                if (np.linalg.norm(found - place, axis=1) < scale.radius_mm).any():
                    crops.append(masked)
                    bodies.append(found)
                    wider = improved(fit, doubled)
                    if not doubled and _is_spoiled(fit, wider[0]):
                        del crops[-1], bodies[-1]
                    else:
                        fit, doubled = wider
        return doubled.fit if doubled and doubled.sure else fit

    def _bodies(self, masked: MaskedCrops) -> np.ndarray:
        voxels = bodies_in(masked, self._segmenter.scale.volume_mm3)
        return voxels[self._is_above(voxels)]

    def _own(
        self, step: int, frames: Sequence[Frame], crops: list[MaskedCrops], fit: Fit, slot: int
    ) -> MaskedCrops:
        segmenter, center = self._segmenter, geometry.center_of(fit.chains[slot])
        if np.isnan(center[0]):
            return crop_at(segmenter, step, frames, center)
        masked = _nearest(crops, center)
        off_mm = np.linalg.norm(masked.crop_cameras.center - center)
        if off_mm > _OFF_CENTER * segmenter.scale.extent_mm:
            masked = crop_at(segmenter, step, frames, center)
        return own_crops(masked, fit, slot, self._radius_mm)

    def _learn_shapes(self, overlaps: np.ndarray, sound: np.ndarray) -> None:
        seconds = np.where(overlaps < -_ALONE, _LEARNING_S, _TOUCHING_LEARNING_S)
        rates = sound * -np.expm1(-1 / (self._fps * seconds))
        found = geometry.plain_shape(geometry.shape_of(self._chains), self._usual)
        self._shapes += rates[:, None] * np.nan_to_num(found - self._shapes)

    def _overlaps(self, chains: np.ndarray) -> np.ndarray:
        return -geometry.gaps_between(chains).min(1) / self._radius_mm

    def _is_above(self, points: np.ndarray) -> np.ndarray:
        return points @ self._floor[:3] + self._floor[3] > 0


def _troubled(fit: Fit, overlaps: np.ndarray) -> np.ndarray:
    return (fit.misfit > _MISFIT) | (overlaps > _OVERLAP)


def _is_spoiled(fit: Fit, wider: Fit) -> bool:
    """Tell whether every animal had a chain, and they fit worse with one more place in view."""
    return bool(np.isfinite(fit.chains).all() and not wider.misfit.sum() < fit.misfit.sum())


def _nearest(crops: Sequence[MaskedCrops], point: np.ndarray) -> MaskedCrops:
    return min(crops, key=lambda own: float(np.linalg.norm(own.crop_cameras.center - point)))
