"""How near the animals are by their chains of balls, which are known at most invalid steps too.

Steps are invalid far more often in contact than apart. So a share of time is right only if they
are counted as well, as the valid steps at which the chains are as near.
"""

import numpy as np

from ethosplat.identity.orders import pairs
from ethosplat.identity.paths import gaps
from ethosplat.store.arrays import Store

_BLOCK = 4096  # steps that are read at a time
_LEVELS = (-0.2, 0, 0.2, 0.5, 1, 2, 4)  # body sizes between chains, which divide steps into strata


def rough_distances(group: Store, identities: Store, member: int) -> np.ndarray:
    """Return (T, partners) mm from a member's chain to each other's. Overlaps are negative.

    The members are taken to be in their likeliest slots. It is NaN where a body is lost.
    """
    parts = []
    blocks = group.blocks(["chain"], _BLOCK), identities.blocks(["member_slot"], _BLOCK)
    for chains, slots in zip(*blocks, strict=True):
        balls = np.take_along_axis(chains["chain"], slots["member_slot"][..., None, None], axis=1)
        parts.append(gaps(balls)[:, [member in pair for pair in pairs(balls.shape[1])]])
    return np.concatenate(parts)


def estimated(social: Store, values: np.ndarray) -> np.ndarray:
    """Fill the unknown ones of (T, partners) values with their mean where the chains are as near.

    They stay NaN where a body is lost, and at the steps that the user excluded.
    """
    rough = social.read("rough_distance_mm") / (social.attributes["size_mm"] or np.nan)
    filled = values.astype(float)
    for own, away in zip(filled.T, rough.T, strict=True):
        strata, followed = np.digitize(away, _LEVELS), np.isfinite(away)
        known, unknown = followed & np.isfinite(own), followed & np.isnan(own)
        if known.any():
            counts, sums = (np.bincount(strata[known], weights) for weights in (None, own[known]))
            seen = np.flatnonzero(counts)
            own[unknown] = np.interp(strata[unknown], seen, sums[seen] / counts[seen])
    return filled
