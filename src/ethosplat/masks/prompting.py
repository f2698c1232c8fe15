"""Getting whole-animal masks from SAM2 with no click, by making the views agree."""

from collections.abc import Mapping, Sequence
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
from ethosplat.carve.scale import Scale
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
_SIZE_WEIGHT = 0.08  # Parts agree across views too, so a larger hull is worth a little more.
_USUAL = 1.4  # the factor by which a hull's volume may differ from the animal's
_ODD_SIZE_WEIGHT = 0.2  # for each further factor of e
_MIN_AGREEMENT = 0.8  # the share of a mask that the hull must explain, for it to be trusted

Options = list[tuple[np.ndarray, float]]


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
        return Scale.of_body(self.body, self.crop_cameras.voxel_mm)


def segment_at(
    sam: Sam2Predictor,
    seen: Sighting,
    center: np.ndarray,
    extent_mm: float,
    size: int,
    like: np.ndarray | None = None,
    volume_mm3: float | None = None,
) -> PromptedMasks:
    """Mask the thing at a sighting's seed in every view, in crops around a world point.

    SAM2 first offers three masks per view for the seed, and three for the (N, 3) points of a body
    that it may be ``like``. The combination that agrees best, and has about the volume if that is
    known, gives a hull. Its projection into each view is then a better prompt, with a box.
    """
    frames, cameras = seen.frames, seen.cameras
    crop_cameras = aim_crops(cameras, center, extent_mm, size)
    _, inside = cut_views(frames, cameras, crop_cameras, size)
    large, _ = cut_views(frames, cameras, aim_crops(cameras, center, extent_mm, sam.size), sam.size)
    asked = [v for v, own in enumerate(inside) if own.mean() > _MIN_SEEN and v not in seen.given]
    encodings = {view: sam.encode(large[view]) for view in asked}
    options: list[Options] = [[] for _ in cameras]
    for view, own in seen.given.items():
        mask = own.in_view(crop_cameras.viewmats[view], crop_cameras.intrinsics[view], size)
        options[view].append((encode(mask, inside[view]), 1.0))

    def offer(view: int, point: np.ndarray, box: np.ndarray | None) -> None:
        for mask, rating in zip(*sam.predict(encodings[view], size, point, box), strict=True):
            if 0 < (mask & inside[view]).mean() < _MAX_AREA:
                options[view].append((encode(_cleaned(mask), inside[view]), rating))

    def offer_like(body: np.ndarray) -> None:
        for view, projection in enumerate(_projected(body, crop_cameras, size) & inside):
            if view in encodings and projection.any():
                offer(view, *prompt_from(projection))

    seeds = pinhole.project(crop_cameras.viewmats, crop_cameras.intrinsics, seen.seed[None]) / size
    for view in encodings:
        offer(view, seeds[view, 0], None)
    if like is not None:
        offer_like(like)
    masks, _ = _best_combination(options, crop_cameras, size, volume_mm3)
    offer_like(split_body(check_views(masks, crop_cameras).occupied, crop_cameras)[0])
    masks, rating = _best_combination(options, crop_cameras, size, volume_mm3)
    consistency = check_views(masks, crop_cameras)
    body = split_body(consistency.occupied, crop_cameras)[0]
    return PromptedMasks(crop_cameras, masks, consistency, body, rating)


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
    options: list[Options], cameras: CropCameras, size: int, volume_mm3: float | None
) -> tuple[np.ndarray, float]:
    """Choose one mask per view, by changing one view at a time, and give their mean rating."""
    used = np.array([bool(choices) for choices in options])
    unseen = np.full((size, size), pinhole.UNSEEN, np.uint8)
    options = [choices or [(unseen, 0.0)] for choices in options]
    scores: dict[tuple[int, ...], float] = {}

    def masks(picks: tuple[int, ...]) -> np.ndarray:
        return np.stack([choices[k][0] for choices, k in zip(options, picks, strict=True)])

    def rating(picks: tuple[int, ...]) -> float:
        return sum(choices[k][1] for choices, k in zip(options, picks, strict=True)) / len(picks)

    def score(picks: tuple[int, ...]) -> float:
        if picks not in scores:
            shares, occupied = coverage(masks(picks), used, cameras)
            log_volume = np.log((1 + np.count_nonzero(occupied)) * cameras.voxel_mm**3)
            oddness = abs(log_volume - np.log(volume_mm3)) - np.log(_USUAL) if volume_mm3 else 0
            scores[picks] = shares[:, -1].mean() + _RATING_WEIGHT * rating(picks)
            scores[picks] += _SIZE_WEIGHT * log_volume - _ODD_SIZE_WEIGHT * max(oddness, 0)
        return scores[picks]

    areas = [[np.count_nonzero(m == pinhole.ANIMAL) for m, _ in choices] for choices in options]
    best_rated = tuple(int(np.argmax([r for _, r in choices])) for choices in options)
    for picks in (best_rated, tuple(int(np.argmax(area)) for area in areas)):
        for view in 2 * list(range(len(options))):
            changed = [(*picks[:view], k, *picks[view + 1 :]) for k in range(len(options[view]))]
            picks = max(changed, key=score)
    picks = max(scores, key=score)
    return masks(picks), rating(picks) / max(used.mean(), 1e-9)
