"""Giving each animal its own masks, out of masks that show them all.

A pixel is the nearest chain's, or the foremost one's. Where that is another animal's, the view
abstains within a margin around this one's chain, and rules out the rest. It has no say on a thin
part that may be either's, such as a tail that reaches from one body to the other.
"""

import numpy as np

from ethosplat.jit import kernel
from ethosplat.masks.group.chains import gaps_between, nearest_on, project_chains
from ethosplat.masks.group.fitting import Fit
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN, UNSEEN

Array = np.ndarray

# In body radii, from a chain's skin.
_MARGIN = 0.15  # within which a touching animal may hide this one
_MARGIN_PER_GAP = 0.5  # more for one that is farther off, since other views then part the two
_LIMBS = 7.0  # times a chain's misfit: how far the body reaches beyond it, and the most margin
_LIMB_RANGE = (0.7, 2.5)
_BODY = 0.5  # within which a pixel is surely a part of that body
_NEAR = 1.0  # the same for a piece that is joined to two bodies, or to none
_NEVER = np.float32(-100)  # a logit that steadying cannot outweigh


def own_crops(masked: MaskedCrops, fit: Fit, slot: int, radius_mm: float) -> MaskedCrops:
    """Leave only one slot's animal in crops whose masks show all the animals."""
    chains, limbs = fit.chains, np.clip(_LIMBS * fit.misfit[slot], *_LIMB_RANGE)
    live = np.flatnonzero(np.isfinite(chains[:, 0, 0]))
    gaps = gaps_between(chains)[slot, live].clip(0) / radius_mm
    margins = np.minimum(_MARGIN + _MARGIN_PER_GAP * gaps, limbs)
    cameras, masks, own = masked.crop_cameras, masked.masks.copy(), live.tolist().index(slot)
    for mask, viewmat, lens in zip(masks, cameras.viewmats, cameras.intrinsics, strict=True):
        seen = project_chains(chains[live], lens @ viewmat[:3], lens[0, 0])
        split_mask(mask, seen, own, margins, lens[0, 0], radius_mm)
    others = masks != masked.masks
    logits = None if masked.logits is None else np.where(others, _NEVER, masked.logits)
    return masked._replace(masks=masks, logits=logits, others=others)


@kernel(fastmath=True)
def split_mask(
    mask: Array, seen: Array, own: int, margins: Array, focal: float, radius_mm: float
) -> None:
    """Split one view's mask in place, by cells of two pixels by two."""
    side = (len(mask) + 1) // 2
    owners, gaps = np.full((side, side), -1, np.int8), np.empty((2, side, side), np.float32)
    for row in range(len(mask)):
        for column in range(len(mask)):
            r, c = row >> 1, column >> 1
            if mask[row, column] != ANIMAL or owners[r, c] >= 0:
                continue
            nearest, front = 1e30, 1e30
            for k in range(len(seen)):
                outside, j, t = nearest_on(seen, k, 2.0 * c + 1, 2.0 * r + 1)
                depth = (1 - t) * seen[k, j, 3] + t * seen[k, j + 1, 3]
                if outside < 0:
                    ball = (1 - t) * seen[k, j, 2] + t * seen[k, j + 1, 2]
                    depth *= 1 - np.sqrt(max(-outside * (2 * ball + outside), 0.0)) / focal
                outside *= depth / (focal * radius_mm)
                if k == own:
                    gaps[0, r, c] = outside
                if (depth < front) if outside < 0 and nearest < 0 else (outside < nearest):
                    owners[r, c], front, nearest = k, depth, outside
            gaps[1, r, c] = nearest
    _claim_limbs(owners, gaps[1], len(seen))
    for r in range(side):
        for c in range(side):
            owner = owners[r, c]
            if owner < 0 or owner == own:
                continue
            hides = gaps[0, r, c] < (margins[owner] if owner < len(seen) else margins.min())
            value = HIDDEN if hides else BACKGROUND if owner < len(seen) else UNSEEN
            for row in range(2 * r, min(2 * r + 2, len(mask))):
                for column in range(2 * c, min(2 * c + 2, len(mask))):
                    if mask[row, column] == ANIMAL:
                        mask[row, column] = value


@kernel
def _claim_limbs(owners: Array, gaps: Array, nobody: int) -> None:
    """Give each piece that lies off all bodies to the one body that it is joined to, if any."""
    size = len(owners)
    done, piece = np.zeros(owners.shape, np.bool_), np.empty((owners.size, 2), np.int32)
    for row, column in np.ndindex(owners.shape):
        if owners[row, column] < 0 or done[row, column] or gaps[row, column] <= _BODY:
            continue
        piece[0, 0], piece[0, 1], done[row, column] = row, column, True
        count, visited, joined = 1, 0, -1
        while visited < count:
            y, x = piece[visited, 0], piece[visited, 1]
            visited += 1
            for r in range(max(y - 1, 0), min(y + 2, size)):
                for c in range(max(x - 1, 0), min(x + 2, size)):
                    if owners[r, c] < 0 or done[r, c]:
                        continue
                    if gaps[r, c] > _BODY:
                        piece[count, 0], piece[count, 1], done[r, c] = r, c, True
                        count += 1
                    elif joined != owners[r, c]:
                        joined = owners[r, c] if joined < 0 else nobody
        for y, x in piece[:count]:
            if 0 <= joined < nobody:
                owners[y, x] = joined
            elif gaps[y, x] > _NEAR:
                owners[y, x] = nobody
