"""Sharing out a group's tails, which reach far beyond the chains."""

import cv2
import numpy as np

from ethosplat.masks.group.chains import BETWEEN, project_chains
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.rig import pinhole
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN

# Lengths are in body radii.
_OWN = 0.45  # the width of the band around a traced tail in which it may lie
_PARTNERS = 0.4  # that of the band which is surely a partner's tail
_CLEAR = 0.3  # from an animal's chain, beyond which such a band shows no part of it
_SAME = 0.5  # from another trace, within which a point shows the same tail
_SHARED = 0.35  # of a trace's points, from which the two do


def borrowed(tails: np.ndarray, before: np.ndarray, radius_mm: float) -> np.ndarray:
    """Tell (N,) which of the traces (N, P, 3), padded with NaN, ran onto a partner's tail.

    Of two that show one tail, that is the one which has strayed farther from where it was
    ``before``.
    """
    known = np.isfinite(tails[..., 0])
    gaps = np.linalg.norm(tails[:, None, :, None] - tails[None, :, None], axis=-1)
    shared = (gaps < _SAME * radius_mm).any(3).sum(2) > _SHARED * known.sum(1)[:, None]
    moves = np.linalg.norm(tails - before, axis=2)
    counts = np.isfinite(moves).sum(1)
    strayed = np.where(counts, np.nansum(moves, 1) / np.maximum(counts, 1), np.inf)
    np.fill_diagonal(shared, False)
    return (shared & (strayed[:, None] >= strayed)).any(1)


def share_tails(
    masked: MaskedCrops, slot: int, tails: np.ndarray, chain: np.ndarray, radius_mm: float
) -> None:
    """Mend a slot's masks in place, by everyone's traced ``tails`` (N, P, 3), padded with NaN.

    A view does not carve the animal's tail where a partner hides it. A partner's tail that shows
    beside the body is none of this animal's.
    """
    if masked.others is None:
        return
    aimed = masked.crop_cameras
    radius = radius_mm * masked.masks.shape[-1] / aimed.extent_mm
    lines = [
        pinhole.project(*aimed[1:3], own[np.isfinite(own[:, 0])]).astype(np.int32) for own in tails
    ]
    for view, (mask, others) in enumerate(zip(masked.masks, masked.others, strict=True)):
        own, theirs = np.zeros((2, *mask.shape), np.uint8)
        for k, line in enumerate(lines):
            image, width = (own, _OWN) if k == slot else (theirs, _PARTNERS)
            cv2.polylines(image, [line[view]], False, (1,), max(round(width * radius), 1))
        mask[(own > 0) & others] = HIDDEN
        if (taken := (theirs > own) & (mask == ANIMAL)).any():
            lens = aimed.intrinsics[view]
            seen = project_chains(chain[None], lens @ aimed.viewmats[view, :3], lens[0, 0])[0]
            for x, y, ball, _ in BETWEEN @ seen:
                cv2.circle(own, (int(x), int(y)), int(ball + _CLEAR * radius), (1,), cv2.FILLED)
            mask[taken & (own == 0)] = BACKGROUND
