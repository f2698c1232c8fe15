"""Choosing among SAM2's masks for each view, by which combination one body explains best."""

from typing import NamedTuple

import numpy as np

from ethosplat.carve.agreement import CropCameras, coverage
from ethosplat.carve.scale import bulk
from ethosplat.rig.pinhole import ANIMAL, UNSEEN

_RATING_WEIGHT = 0.3  # of SAM2's own rating, beside the share of the masks that the hull explains
_USUAL = 1.4  # the factor by which a hull's volume may differ from the animal's
_ODD_SIZE_WEIGHT = 0.2  # for each further factor of e


class Offer(NamedTuple):
    """A mask, SAM2's rating of it, and what else speaks for it, as a share of agreement."""

    mask: np.ndarray
    rating: float
    bonus: float = 0.0


def best_combination(
    offers: list[list[Offer]],
    cameras: CropCameras,
    size: int,
    size_weight: float,
    usual_mm3: float | None,
) -> tuple[np.ndarray, float]:
    """Return one mask per view and their mean rating, found by changing one view at a time.

    Parts agree across views too, so each factor of e in the hull's `bulk` is worth ``size_weight``,
    but not far beyond the ``usual_mm3``.
    """
    used = np.array([bool(own) for own in offers])
    offers = [own or [Offer(np.full((size, size), UNSEEN, np.uint8), 0.0)] for own in offers]
    scores: dict[tuple[int, ...], float] = {}

    def chosen(picks: tuple[int, ...]) -> tuple[np.ndarray, ...]:
        fields = zip(*(own[k] for own, k in zip(offers, picks, strict=True)), strict=True)
        return tuple(map(np.array, fields))

    def score(picks: tuple[int, ...]) -> float:
        if picks not in scores:
            masks, ratings, bonuses = chosen(picks)
            shares, occupied = coverage(masks, used, cameras)
            voxel_mm3 = cameras.voxel_mm**3
            volume = bulk(np.count_nonzero(occupied) * voxel_mm3, masks[used], cameras.extent_mm)
            log_volume = np.log(volume + voxel_mm3)
            oddness = abs(log_volume - np.log(usual_mm3)) - np.log(_USUAL) if usual_mm3 else 0
            scores[picks] = np.mean(shares[:, -1] + _RATING_WEIGHT * ratings + bonuses)
            scores[picks] += size_weight * log_volume - _ODD_SIZE_WEIGHT * max(oddness, 0)
        return scores[picks]

    best_rated = tuple(int(np.argmax([o.rating + o.bonus for o in own])) for own in offers)
    largest = tuple(int(np.argmax([(o.mask == ANIMAL).sum() for o in own])) for own in offers)
    for picks in (best_rated, largest):
        for view in 2 * list(range(len(offers))):
            changed = [(*picks[:view], k, *picks[view + 1 :]) for k in range(len(offers[view]))]
            picks = max(changed, key=score)
    masks, ratings, _ = chosen(max(scores, key=score))
    return masks, float(ratings.sum() / max(used.sum(), 1))
