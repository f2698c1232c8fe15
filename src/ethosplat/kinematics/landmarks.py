"""A rodent's nose, ears and spine in one step's splat. Lengths are in body sizes."""

import numpy as np
from numba import njit

from ethosplat.kinematics.midline import NODES, SKULL, SNOUT, back_of, fit_midline, locate
from ethosplat.splat.body import OPAQUE

SPINE_POINTS = NODES + 2  # the tail's base, the midline's nodes, and the nose
LANDMARKS = SPINE_POINTS + 2  # and then the left and the right ear

_FEWEST = 100  # opaque Gaussians that can be a body
_NOSE_MISS = 0.15  # outside the fitted snout, within which the real one lies
_NOSE_DEPTH = 0.03  # behind its tip, over which Gaussians cease to count as the nose
_EAR_PLACES = (SKULL - 1.0, SKULL + 1.3)  # nodes, between which an ear stands
_EAR_HEIGHTS = (0.06, 0.16, 0.55)  # outside the skin: where an ear begins, counts fully, and ends
_EAR_ANGLE = np.radians(105)  # from the top of the head, beyond which a bump is a paw
_LEAST_EAR = 0.002  # of the Gaussians


def find_landmarks(
    means: np.ndarray, opacities: np.ndarray, size_mm: float
) -> tuple[np.ndarray, float]:
    """Return (LANDMARKS, 3) in mm, and the share of the skin that the midline explains.

    ``means`` (N, 3) are in the body frame, as the result is. What is not found is NaN.
    """
    found = np.full((LANDMARKS, 3), np.nan)
    points = means[opacities > OPAQUE].astype(float) / size_mm
    if len(points) < _FEWEST:
        return found, np.nan
    chain, explained = fit_midline(points)
    found[1 : NODES + 1] = chain[:, :3]
    behind = chain[0, :3] - chain[1, :3]
    found[0] = chain[0, :3] + chain[0, 3] * behind / np.linalg.norm(behind)
    places, misses = locate(chain, points)
    found[NODES + 1] = _nose(chain, points[(places > SNOUT - 1) & (misses < _NOSE_MISS)])
    found[SPINE_POINTS:] = _ears(chain, points, places, misses)
    return found * size_mm, explained


def _nose(chain: np.ndarray, snout: np.ndarray) -> np.ndarray:
    """Return the middle of the snout's foremost Gaussians."""
    if not len(snout):
        return np.full(3, np.nan)
    ahead = chain[SNOUT, :3] - chain[SKULL, :3]
    along = snout @ ahead / np.linalg.norm(ahead)
    weights = np.exp((along - along.max()) / _NOSE_DEPTH)
    return weights @ snout / weights.sum()


@njit(cache=True, nogil=True)
def _ears(
    chain: np.ndarray, points: np.ndarray, places: np.ndarray, misses: np.ndarray
) -> np.ndarray:
    """Return the middles of what stands out of the skull, on each side of the head's own top."""
    low, full, high = _EAR_HEIGHTS
    near = (places > _EAR_PLACES[0]) & (places < _EAR_PLACES[1]) & (misses > low) & (misses < high)
    bumps, weights = points[near], np.minimum((misses[near] - low) / (full - low), 1)
    ahead = chain[SNOUT, :3] - chain[SKULL, :3]
    top = back_of(ahead)
    left = np.cross(top, ahead / np.sqrt((ahead**2).sum()))
    offsets = bumps - chain[SKULL, :3]
    angles = np.arctan2((offsets * left).sum(1), (offsets * top).sum(1))
    ears, middle = np.full((2, 3), np.nan), 0.0
    for _ in range(4):
        for ear in range(2):
            aside = (angles - middle) * (1 - 2 * ear)
            own = weights * ((aside > 0) & (aside < _EAR_ANGLE))
            if own.sum() < _LEAST_EAR * len(points):
                return np.full((2, 3), np.nan)
            ears[ear] = (bumps.T * own).sum(1) / own.sum()
        across = ears[0] - ears[1]
        middle = -np.arctan2((across * top).sum(), (across * left).sum())
    return ears
