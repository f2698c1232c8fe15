"""Getting whole-animal masks from SAM2 with no click, by making the views agree."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ethosplat.carve.agreement import CropCameras, ViewConsistency, check_views, coverage
from ethosplat.masks.crops import aim_crops, cut_views, encode
from ethosplat.masks.sam import Sam2Predictor, prompt_from
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.track.shape import split_body
from ethosplat.video.reader import Frame

_MAX_AREA = 0.3  # of the crop; a larger mask is the floor or a wall
_MIN_SEEN = 0.3  # of the crop inside the sensor, for SAM2 to be asked about it
_SPECK = 0.15  # of the longest contour, up to which a piece is dropped
_RATING_WEIGHT = 0.3  # of SAM2's own rating, beside the share that the hull explains
_SIZE_WEIGHT = 0.08  # Parts agree across views too, so a larger hull is worth a little more.

Options = list[tuple[np.ndarray, float]]


class PromptedMasks(NamedTuple):
    """SAM2's masks (C, S, S) of one step, and what the views make of them."""

    crop_cameras: CropCameras
    masks: np.ndarray
    consistency: ViewConsistency

    @property
    def body(self) -> np.ndarray:
        """(N, 3) The world points of the hull's body."""
        return split_body(self.consistency.occupied, self.crop_cameras)[0]


def segment_at(
    sam: Sam2Predictor,
    frames: Sequence[Frame],
    cameras: Sequence[Camera],
    seed: np.ndarray,
    extent_mm: float,
    size: int,
) -> PromptedMasks:
    """Mask the thing at the world point ``seed`` in every view.

    SAM2 first offers three masks per view for a point. The combination that agrees best gives
    a hull, whose projection into each view is then a better prompt, with a box.
    """
    crop_cameras = aim_crops(cameras, seed, extent_mm, size)
    _, inside = cut_views(frames, cameras, crop_cameras, size)
    large, _ = cut_views(frames, cameras, aim_crops(cameras, seed, extent_mm, sam.size), sam.size)
    encodings = {v: sam.encode(rgb) for v, rgb in enumerate(large) if inside[v].mean() > _MIN_SEEN}
    options: list[Options] = [[] for _ in cameras]

    def offer(view: int, point: np.ndarray, box: np.ndarray | None) -> None:
        for mask, rating in zip(*sam.predict(encodings[view], size, point, box), strict=True):
            if 0 < (mask & inside[view]).mean() < _MAX_AREA:
                options[view].append((encode(_cleaned(mask), inside[view]), rating))

    for view in encodings:
        offer(view, np.full(2, 0.5), None)
    masks = _best_combination(options, crop_cameras, size)
    projections = project_hull(check_views(masks, crop_cameras).occupied, crop_cameras, size)
    for view in encodings:
        if (projection := projections[view] & inside[view]).any():
            offer(view, *prompt_from(projection))
    masks = _best_combination(options, crop_cameras, size)
    return PromptedMasks(crop_cameras, masks, check_views(masks, crop_cameras))


def project_hull(occupied: np.ndarray, cameras: CropCameras, size: int) -> np.ndarray:
    """Draw a coarse hull's body into each view, giving (C, size, size) booleans."""
    body, _ = split_body(occupied, cameras)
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


def _best_combination(options: list[Options], cameras: CropCameras, size: int) -> np.ndarray:
    """Choose one mask per view, by changing one view at a time from several starts."""
    used = np.array([bool(choices) for choices in options])
    unseen = np.full((size, size), pinhole.UNSEEN, np.uint8)
    options = [choices or [(unseen, 0.0)] for choices in options]
    scores: dict[tuple[int, ...], float] = {}

    def masks(picks: tuple[int, ...]) -> np.ndarray:
        return np.stack([choices[k][0] for choices, k in zip(options, picks, strict=True)])

    def score(picks: tuple[int, ...]) -> float:
        if picks not in scores:
            shares, occupied = coverage(masks(picks), used, cameras)
            rating = np.mean([choices[k][1] for choices, k in zip(options, picks, strict=True)])
            size_bonus = _SIZE_WEIGHT * np.log1p(np.count_nonzero(occupied))
            scores[picks] = shares[:, -1].mean() + _RATING_WEIGHT * rating + size_bonus
        return scores[picks]

    areas = [[np.count_nonzero(m == pinhole.ANIMAL) for m, _ in choices] for choices in options]
    best_rated = tuple(int(np.argmax([r for _, r in choices])) for choices in options)
    for picks in (best_rated, tuple(int(np.argmax(area)) for area in areas)):
        for view in 2 * list(range(len(options))):
            changed = [(*picks[:view], k, *picks[view + 1 :]) for k in range(len(options[view]))]
            picks = max(changed, key=score)
    return masks(max(scores, key=score))
