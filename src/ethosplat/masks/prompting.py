"""Getting whole-animal masks from SAM2 with no click, by making the views agree."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.carve.agreement import (
    CropCameras,
    ViewConsistency,
    check_views,
    coverage,
    views_needed,
)
from ethosplat.carve.scale import Scale, bulk
from ethosplat.masks.background import median_image
from ethosplat.masks.corrections import Correction
from ethosplat.masks.crops import aim_crops, cut_views, encode
from ethosplat.masks.sam import Sam2Predictor, prompt_from
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.track.shape import split_body
from ethosplat.video.reader import Frame

_MAX_AREA = 0.3  # of the crop; a larger mask is the floor or a wall
_MIN_SEEN = 0.15  # of the crop inside the sensor, for SAM2 to be asked about it
_SPECK = 0.15  # of the longest contour, up to which a piece is dropped
_RATING_WEIGHT = 0.3  # of SAM2's own rating, beside the share that the hull explains
_USUAL = 1.4  # the factor by which a hull's volume may differ from the animal's
_ODD_SIZE_WEIGHT = 0.2  # for each further factor of e
_MIN_AGREEMENT = 0.8  # the share of a mask that the hull must explain, for it to be trusted


class Offer(NamedTuple):
    """A mask, SAM2's rating of it, and what else speaks for it, as a share of agreement."""

    mask: np.ndarray
    rating: float
    bonus: float = 0.0


Options = list[Offer]


class Sighting(NamedTuple):
    """One step's frames, and a world point on the animal.

    Attributes
    ----------
    arena
        The frames of varied steps, whose median is the empty arena.
    given
        The masks that the user has prompted, by view.
    """

    frames: Sequence[Frame]
    cameras: Sequence[Camera]
    seed: np.ndarray
    arena: Sequence[Sequence[Frame]] = ()
    given: Mapping[int, Correction] = {}
    label: str = ""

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
        return Scale.of_body(self.body, self.crop_cameras.voxel_mm, self.bulk_mm3)

    @property
    def bulk_mm3(self) -> float:
        """The body's `bulk`."""
        aimed, masks = self.crop_cameras, self.masks[self.consistency.used]
        return bulk(self.body, aimed.voxel_mm, masks, aimed.extent_mm) if len(self.body) else 0.0


class Look:
    """SAM2's offers for each view of a sighting, in crops around a world point."""

    size_weight = 0.08
    """What each factor of e in the hull's volume is worth, since parts agree across views too."""

    def __init__(
        self, sam: Sam2Predictor, seen: Sighting, center: np.ndarray, extent_mm: float, size: int
    ) -> None:
        frames, cameras, self._sam, self._size = seen.frames, seen.cameras, sam, size
        self.crop_cameras = aimed = aim_crops(cameras, center, extent_mm, size)
        _, self.inside = cut_views(frames, cameras, aimed, size)
        large, _ = cut_views(
            frames, cameras, aim_crops(cameras, center, extent_mm, sam.size), sam.size
        )
        asked = {*np.flatnonzero(self.inside.mean((1, 2)) > _MIN_SEEN).tolist()} - {*seen.given}
        self.encodings = {view: sam.encode(large[view]) for view in sorted(asked)}
        self._options: list[Options] = [[] for _ in cameras]
        for view, own in seen.given.items():
            mask = own.in_view(aimed.viewmats[view], aimed.intrinsics[view], size)
            self._options[view].append(Offer(encode(mask, self.inside[view]), 1.0))

    def bonus(self, view: int, mask: np.ndarray) -> float:
        """Return the `Offer.bonus` of a boolean mask."""
        return 0.0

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
        for view, encoding in self.encodings.items():
            self.offer(view, *self._sam.predict(encoding, self._size, pixels[view] / self._size))

    def ask_like(self, body: np.ndarray) -> None:
        """Prompt each view with the box and the middle of a body's (N, 3) world points."""
        projections = _projected(body, self.crop_cameras, self._size) & self.inside
        for view, encoding in self.encodings.items():
            if projections[view].any():
                prompt = prompt_from(projections[view])
                self.offer(view, *self._sam.predict(encoding, self._size, *prompt))

    def settle(self, volume_mm3: float | None = None) -> PromptedMasks:
        """Choose the masks that agree best, and that have about the volume if it is known.

        Their hull's projection into each view is a better prompt, so SAM2 is asked once more.
        """
        volume_mm3 = volume_mm3 if len(self.inside) > 2 else None  # Two views' hull tells little.
        self.ask_like(self._choose(volume_mm3).body)
        return self._choose(volume_mm3)

    def _choose(self, volume_mm3: float | None) -> PromptedMasks:
        aimed = self.crop_cameras
        masks, rating = _best_combination(
            self._options, aimed, self._size, volume_mm3, self.size_weight
        )
        consistency = check_views(masks, aimed)
        body = split_body(consistency.occupied, aimed)[0]
        return PromptedMasks(aimed, masks, consistency, body, rating)


def segment_at(sam: Sam2Predictor, seen: Sighting, extent_mm: float, size: int) -> PromptedMasks:
    """Mask the thing at a sighting's seed, in crops around that."""
    look = Look(sam, seen, seen.seed, extent_mm, size)
    look.ask_at(seen.seed)
    return look.settle()


def project_hull(occupied: np.ndarray, cameras: CropCameras, size: int) -> np.ndarray:
    """Draw a coarse hull's body into each view, giving (C, size, size) booleans."""
    return _projected(split_body(occupied, cameras)[0], cameras, size)


def _projected(body: np.ndarray, cameras: CropCameras, size: int) -> np.ndarray:
    projections = np.zeros((len(cameras.viewmats), size, size), np.uint8)
    side = 2 * round(size * cameras.voxel_mm / cameras.extent_mm / 2) + 1
    points = pinhole.project(cameras.viewmats, cameras.intrinsics, body)
    for projection, pixels in zip(projections, points, strict=True):
        x, y = pixels[((pixels >= 0) & (pixels < size)).all(1)].astype(int).T
        projection[y, x] = 1
        projection[:] = cv2.dilate(projection, np.ones((side, side), np.uint8))
    return projections > 0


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


def _best_combination(
    options: list[Options],
    cameras: CropCameras,
    size: int,
    volume_mm3: float | None,
    size_weight: float,
) -> tuple[np.ndarray, float]:
    """Choose one mask per view, by changing one view at a time, and give their mean rating."""
    used = np.array([bool(choices) for choices in options])
    unseen = np.full((size, size), pinhole.UNSEEN, np.uint8)
    options = [choices or [Offer(unseen, 0.0)] for choices in options]
    scores: dict[tuple[int, ...], float] = {}

    def masks(picks: tuple[int, ...]) -> np.ndarray:
        return np.stack([choices[k].mask for choices, k in zip(options, picks, strict=True)])

    def rating(picks: tuple[int, ...]) -> float:
        return sum(choices[k].rating for choices, k in zip(options, picks, strict=True)) / len(
            picks
        )

    def score(picks: tuple[int, ...]) -> float:
        if picks not in scores:
            shares, occupied = coverage(masks(picks), used, cameras)
            log_volume = np.log((1 + np.count_nonzero(occupied)) * cameras.voxel_mm**3)
            oddness = abs(log_volume - np.log(volume_mm3)) - np.log(_USUAL) if volume_mm3 else 0
            scores[picks] = shares[:, -1].mean() + _RATING_WEIGHT * rating(picks)
            scores[picks] += size_weight * log_volume - _ODD_SIZE_WEIGHT * max(oddness, 0)
            scores[picks] += np.mean([own[k].bonus for own, k in zip(options, picks, strict=True)])
        return scores[picks]

    areas = [[np.count_nonzero(o.mask == pinhole.ANIMAL) for o in own] for own in options]
    best_rated = tuple(int(np.argmax([o.rating + o.bonus for o in own])) for own in options)
    for picks in (best_rated, tuple(int(np.argmax(area)) for area in areas)):
        for view in 2 * list(range(len(options))):
            changed = [(*picks[:view], k, *picks[view + 1 :]) for k in range(len(options[view]))]
            picks = max(changed, key=score)
    picks = max(scores, key=score)
    return masks(picks), rating(picks) / max(used.mean(), 1e-9)
