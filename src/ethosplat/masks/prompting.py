"""Getting whole-animal masks from SAM2 with no click, by making the views agree."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.carve.agreement import (
    CropCameras,
    ViewConsistency,
    check_views,
    views_needed,
)
from ethosplat.carve.scale import Scale, bulk
from ethosplat.masks.background import changed, logarithm, median_image
from ethosplat.masks.corrections import Correction
from ethosplat.masks.crops import aim_crops, cut_views, encode
from ethosplat.masks.offers import Offer, best_combination
from ethosplat.masks.sam import Sam2Predictor, prompt_from
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.side_by_side import for_each
from ethosplat.track.motion import greatest_change
from ethosplat.track.shape import split_body
from ethosplat.video.reader import Frame

_MAX_AREA = 0.3  # of the crop; a larger mask is the floor or a wall
_MIN_SEEN = 0.15  # of the crop inside the sensor, for SAM2 to be asked about it
_SPECK = 0.15  # of the longest contour, up to which a piece is dropped
_SIZE_WEIGHT = 0.08  # see `best_combination`
_PAIR_SIZE_WEIGHT = 0.02  # Two views agree on the animal with its shadow, too.
_CHANGED = 0.3  # of a mask's core, which has changed if the thing moves as a whole
_IN_CORE = 0.5  # of the change that a mask holds, which lies in its core if it is an arena's
_CORE = 0.3  # of a mask's greatest depth, beyond which its core lies
_NEAR = np.ones((5, 5), np.uint8)  # pixels around a mask, whose change is its own
_MIN_AGREEMENT = 0.8  # the share of a mask that the hull must explain, for it to be trusted


class Sighting(NamedTuple):
    """One step's frames, and a world point on the animal.

    Attributes
    ----------
    arena
        The frames of varied steps, whose median is the empty arena.
    given
        The masks that the user has prompted, by view.
    places
        In a group, a world point on each animal that is seen to move.
    """

    frames: Sequence[Frame]
    cameras: Sequence[Camera]
    seed: np.ndarray
    arena: Sequence[Sequence[Frame]] = ()
    given: Mapping[int, Correction] = {}
    label: str = ""
    places: Sequence[np.ndarray] = ()

    def cut(self, crop_cameras: CropCameras, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the crops (C, S, S, 3) of the step, and of the empty arena."""
        steps = [self.frames, *self.arena]
        crops, *others = (cut_views(own, self.cameras, crop_cameras, size)[0] for own in steps)
        return crops, median_image([own.reshape(-1, size, 3) for own in others]).reshape(
            crops.shape
        )


class PromptedMasks(NamedTuple):
    """SAM2's masks (C, S, S) of one step, what the views make of them, and its mean rating.

    ``body`` is the (N, 3) world points of the hull's body.
    """

    crop_cameras: CropCameras
    masks: np.ndarray
    consistency: ViewConsistency
    body: np.ndarray
    rating: float

    @property
    def trusted(self) -> np.ndarray:
        """(C,) Whether the other views confirm each mask."""
        return self.consistency.used & (self.consistency.agreement > _MIN_AGREEMENT)

    @property
    def confirmed(self) -> bool:
        """Whether enough views agree on a body."""
        return bool(len(self.body) and self.trusted.sum() >= views_needed(len(self.masks)))

    @property
    def scale(self) -> Scale:
        """The size of a body that is `confirmed`."""
        return Scale.of_hull(self.body, self.masks[self.consistency.used], self.crop_cameras)

    @property
    def bulk_mm3(self) -> float:
        """The body's `bulk`."""
        aimed, masks = self.crop_cameras, self.masks[self.consistency.used]
        return bulk(len(self.body) * aimed.voxel_mm**3, masks, aimed.extent_mm)


class Look:
    """SAM2's offers for each view of a sighting, in crops around a world point."""

    def __init__(
        self, sam: Sam2Predictor, seen: Sighting, center: np.ndarray, extent_mm: float, size: int
    ) -> None:
        frames, cameras, self._sam, self._size = seen.frames, seen.cameras, sam, size
        self._seen, self.size_weight = seen, _SIZE_WEIGHT if len(cameras) > 2 else _PAIR_SIZE_WEIGHT
        self.crop_cameras = aimed = aim_crops(cameras, center, extent_mm, size)
        _, self.inside = cut_views(frames, cameras, aimed, size)
        large, _ = cut_views(
            frames, cameras, aim_crops(cameras, center, extent_mm, sam.size), sam.size
        )
        shown = np.flatnonzero(self.inside.mean((1, 2)) > _MIN_SEEN).tolist()
        asked = [view for view in shown if view not in seen.given]
        self.encodings = dict(zip(asked, sam.encode_each([*large[asked]]), strict=True))
        self._options: list[list[Offer]] = [[] for _ in cameras]
        for view, own in seen.given.items():
            mask = own.in_view(aimed.viewmats[view], aimed.intrinsics[view], size)
            self._options[view].append(Offer(encode(mask, self.inside[view]), 1.0))

    @cached_property
    def changes(self) -> np.ndarray:
        """(C, S, S) Where the crops differ from the empty arena."""
        return _changes(self._seen, self.crop_cameras, self._size) & self.inside

    def change_held(self, view: int, mask: np.ndarray) -> float:
        """Return the share of a view's change that a boolean mask holds, or -1 for an arena's.

        An arena stands still while something moves across its middle. An animal moves as a whole,
        or at its limbs.
        """
        change, image = self.changes[view], (mask & self.inside[view]).view(np.uint8)
        core = _core(image)
        held = np.count_nonzero(change & (cv2.dilate(image, _NEAR) > 0))
        if _IN_CORE * held < np.count_nonzero(change & core) < _CHANGED * core.sum():
            return -1.0
        return float(held / max(change.sum(), 1))

    def bonus(self, view: int, mask: np.ndarray) -> float:
        """Return an `Offer.bonus`. A floor has no volume to three views, but it has to two."""
        return min(self.change_held(view, mask), 0) if len(self.inside) == 2 else 0

    def offer(self, view: int, masks: Iterable[np.ndarray], ratings: Iterable[float]) -> None:
        """Add boolean masks to a view's choices."""
        for mask, rating in zip(masks, ratings, strict=True):
            if 0 < (mask & self.inside[view]).mean() < _MAX_AREA:
                encoded = encode(_cleaned(mask), self.inside[view])
                self._options[view].append(Offer(encoded, rating, self.bonus(view, mask)))

    def ask_at(self, point: np.ndarray) -> None:
        """Prompt each view with a world point."""
        pixels = pinhole.project(
            self.crop_cameras.viewmats, self.crop_cameras.intrinsics, point[None]
        )
        self._ask({view: (pixels[view] / self._size,) for view in self.encodings})

    def ask_like(self, body: np.ndarray) -> None:
        """Prompt each view with the box and the middle of a body's (N, 3) world points."""
        projections = project_points(body, self.crop_cameras, self._size) & self.inside
        self._ask({k: prompt_from(projections[k]) for k in self.encodings if projections[k].any()})

    def _ask(self, prompts: Mapping[int, tuple[np.ndarray, ...]]) -> None:
        def ask(view: int) -> None:
            self.offer(view, *self._sam.predict(self.encodings[view], self._size, *prompts[view]))

        for_each(ask, prompts)

    def settle(self, volume_mm3: float | None = None) -> PromptedMasks:
        """Choose the masks that agree best, and that have about the volume if it is known.

        Their hull's projection into each view is a better prompt, so SAM2 is asked once more.
        """
        self.ask_like(self._choose(volume_mm3).body)
        return self._choose(volume_mm3)

    def _choose(self, volume_mm3: float | None) -> PromptedMasks:
        aimed = self.crop_cameras
        masks, rating = best_combination(
            self._options, aimed, self._size, self.size_weight, volume_mm3
        )
        consistency = check_views(masks, aimed)
        body = split_body(consistency.occupied, aimed)[0]
        return PromptedMasks(aimed, masks, consistency, body, rating)


def segment_at(sam: Sam2Predictor, seen: Sighting, extent_mm: float, size: int) -> PromptedMasks:
    """Mask the thing at a sighting's seed, in crops around that."""
    look = Look(sam, seen, seen.seed, extent_mm, size)
    look.ask_at(seen.seed)
    return look.settle()


def changed_shares(seen: Sighting, found: PromptedMasks) -> tuple[float, float]:
    """Return how much of the trusted masks' outlines has changed, and how much of their cores."""
    changes, shares = _changes(seen, found.crop_cameras, found.masks.shape[-1]), []
    for change, mask in zip(changes[found.trusted], found.masks[found.trusted], strict=True):
        image, change = (mask == ANIMAL).view(np.uint8), change & (mask != UNSEEN)
        contours, _ = cv2.findContours(image, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        x, y = np.concatenate(contours)[:, 0].T
        near = cv2.dilate(change.view(np.uint8), np.ones((3, 3), np.uint8))
        shares.append((near[y, x].mean(), change[_core(image)].mean()))
    return tuple(np.mean(shares, axis=0).tolist())


def _changes(seen: Sighting, aimed: CropCameras, size: int) -> np.ndarray:
    return np.array([*map(changes_in, *seen.cut(aimed, size))])


def changes_in(image: np.ndarray, arena: np.ndarray) -> np.ndarray:
    """Return where an (H, W, 3) image differs from the empty arena's."""
    clearly = cv2.medianBlur(changed(image, logarithm(arena)), 3) > 0
    # What differs most counts too, though it be as faint as a shadow.
    return clearly | (greatest_change(image, arena.astype(np.float32)) > 0)


def project_hull(occupied: np.ndarray, cameras: CropCameras, size: int) -> np.ndarray:
    """Draw a coarse hull's body into each view, giving (C, size, size) booleans."""
    return project_points(split_body(occupied, cameras)[0], cameras, size)


def project_points(body: np.ndarray, cameras: CropCameras, size: int) -> np.ndarray:
    """The same for (N, 3) world points of coarse voxels."""
    projections = np.zeros((len(cameras.viewmats), size, size), np.uint8)
    side = 2 * round(size * cameras.voxel_mm / cameras.extent_mm / 2) + 1
    points = pinhole.project(cameras.viewmats, cameras.intrinsics, body)
    for projection, pixels in zip(projections, points, strict=True):
        x, y = pixels[((pixels >= 0) & (pixels < size)).all(1)].astype(int).T
        projection[y, x] = 1
        projection[:] = cv2.dilate(projection, np.ones((side, side), np.uint8))
    return projections > 0


def _core(mask: np.ndarray) -> np.ndarray:
    depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return depth > _CORE * depth.max()


def _cleaned(mask: np.ndarray) -> np.ndarray:
    """Drop specks and fill holes."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    longest = max(len(contour) for contour in contours)
    filled = np.zeros(mask.shape, np.uint8)
    cv2.drawContours(
        filled, [c for c in contours if len(c) > _SPECK * longest], -1, (1,), cv2.FILLED
    )
    # Larger holes are real: the gap between the legs, or inside a curled tail.
    holes = (filled > mask).astype(np.uint8)
    real = cv2.morphologyEx(holes, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    return filled > real
