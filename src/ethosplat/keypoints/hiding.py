"""Keypoints in views in which another animal hides a part of this one.

The detector has seen only whole bodies, and puts a hidden nose where the mask ends.
"""

from collections.abc import Mapping

import cv2
import numpy as np

from ethosplat.masks.group.chains import BETWEEN, project_chains
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND, HIDDEN

MOST_HIDDEN = 0.8  # of the body in a view that still detects. A third would give worse points.
_NEAR = 0.02  # crop extents from a hidden part, within which a detection is taken for a guess


def hidden_shares(masks: np.ndarray) -> np.ndarray:
    """Return how much of the animal is hidden in each of (..., S, S) masks."""
    shares, hiding = np.zeros(masks.shape[:-2]), masks.max((-2, -1)) == HIDDEN
    hidden, shown = ((masks[hiding] == value).sum((1, 2)) for value in (HIDDEN, ANIMAL))
    shares[hiding] = hidden / (hidden + shown)
    return shares


def without_margins(rows: Mapping[str, np.ndarray], chains: np.ndarray) -> np.ndarray:
    """Return the rows' masks, hidden only on the animal's own (steps, BALLS, 4) chains.

    Around those, a mask says HIDDEN even where the other animal is behind this one.
    """
    masks = rows["mask"].copy()
    for step, view in np.argwhere(rows["view_used"] & (masks.max((2, 3)) == HIDDEN)):
        mask, lens = masks[step, view], rows["intrinsics"][step, view].astype(float)
        seen = project_chains(
            chains[step, None], lens @ rows["viewmat"][step, view, :3], lens[0, 0]
        )
        body = np.zeros_like(mask)
        for u, v, radius, _ in BETWEEN @ seen[0]:
            cv2.circle(body, (int(u), int(v)), round(radius), 1, cv2.FILLED)
        mask[(mask == HIDDEN) & (body == 0)] = BACKGROUND
    return masks


def is_hidden(mask: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Tell which (K, 2) points of a crop lie on a hidden part, or at its edge."""
    if mask.max() != HIDDEN:
        return np.zeros(len(points), bool)
    away = cv2.distanceTransform((mask != HIDDEN).view(np.uint8), cv2.DIST_L2, 3)
    column, row = points.clip(0, len(mask) - 1).astype(int).T
    return away[row, column] < _NEAR * len(mask)
