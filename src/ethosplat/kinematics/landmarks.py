"""A rodent's spine, nose and ears in one step's splat. Lengths are in body sizes."""

import numpy as np
import pandas as pd

from ethosplat.jit import kernel
from ethosplat.kinematics.midline import NODES, SKULL, SNOUT, axes_of, fit_midline, locate
from ethosplat.splat.body import OPAQUE

SPINE_POINTS = NODES + 2  # the tail's base, the midline's nodes, and the nose
LANDMARKS = SPINE_POINTS + 2  # and then the left and the right ear

_FEWEST = 100  # opaque Gaussians that can be a body
_RINGS = 3  # of half a link each, into which the fitted snout is divided
_SECTORS = 6  # of each ring
_TOUCH = 0.07  # from the fitted snout, within which a Gaussian lies on it
_COVERED = 0.7  # of its sectors, which need one. A snout that was fitted to a rump has few.
_NOSE_MISS = 0.15  # outside the fitted snout, within which the real one lies
_NOSE_DEPTH = 0.03  # of the skin that counts as its tip, and by which that lies under the nose
_EAR_PLACES = (SKULL - 1.0, SKULL + 1.3)  # nodes, between which an ear stands
_EAR_HEIGHTS = (0.06, 0.16, 0.55)  # outside the skin: where an ear begins, counts fully, and ends
_EAR_ANGLE = np.radians(105)  # from the top of the head, beyond which a bump is a paw
_EAR_ROUNDS = 4  # of finding the ears, and the top of the head between them
_LEAST_EAR = 0.002  # of the Gaussians
_EARS_APART = 0.3  # across the head, under which two bumps are one ear
_STRAY_S = 0.35  # over which a nose's usual place on the body is taken
_STRAY = 0.3  # from that, beyond which the snout was fitted to an ear or a paw


def find_landmarks(means: np.ndarray, opacities: np.ndarray, size_mm: float) -> np.ndarray:
    """Return (LANDMARKS, 3) in mm, from (N, 3) centers in the body frame and (N,) opacities.

    All are NaN if the body has no snout at its front. The ears are, unless both stand out.
    """
    found = np.full((LANDMARKS, 3), np.nan)
    opaque = means.compress(opacities.astype(np.float32) > OPAQUE, axis=0)
    points = np.divide(opaque.T, size_mm, dtype=float, order="C")
    if len(opaque) < _FEWEST:
        return found
    chain = fit_midline(points)
    places, misses = locate(chain, points)
    axes = axes_of(chain[SNOUT, :3] - chain[SKULL, :3])
    head = places > _EAR_PLACES[0]
    local = (points.compress(head, 1).T - chain[SKULL, :3]) @ axes.T
    places, misses = places[head], misses[head]
    if _coverage(local, places, misses) < _COVERED:
        return found
    found[0] = chain[0, :3] + chain[0, 3] * axes_of(chain[0, :3] - chain[1, :3])[0]
    found[1 : NODES + 1] = chain[:, :3]
    nose = _nose(local[(places > SNOUT - 1) & (misses < _NOSE_MISS)])
    found[NODES + 1 :] = (
        chain[SKULL, :3] + np.vstack([nose, _ears(local, places, misses, len(opaque))]) @ axes
    )
    return found * size_mm


def strays(found: np.ndarray, time_s: np.ndarray, size_mm: float) -> np.ndarray:
    """Tell which of (T, LANDMARKS, 3) have a nose far from where the steps around them have it."""
    noses = pd.DataFrame(found[:, SPINE_POINTS - 1], pd.to_timedelta(time_s, "s"))
    usual = noses.rolling(pd.Timedelta(seconds=_STRAY_S), min_periods=3, center=True).median()
    return np.linalg.norm(noses - usual, axis=1) > _STRAY * size_mm


@kernel
def _coverage(local: np.ndarray, places: np.ndarray, misses: np.ndarray) -> float:
    """Return the share of the snout that has skin. ``local`` is in the skull's `axes_of`."""
    seen = np.zeros((_RINGS, _SECTORS))
    for k in range(len(local)):
        if places[k] > SNOUT - _RINGS / 2 and abs(misses[k]) < _TOUCH:
            turn = np.arctan2(local[k, 2], local[k, 1]) / (2 * np.pi) + 1
            seen[min(int(2 * (SNOUT - places[k])), _RINGS - 1), int(turn * _SECTORS) % _SECTORS] = 1
    return seen.mean()


def _nose(snout: np.ndarray) -> np.ndarray:
    """Return the tip of the snout's Gaussians, which lie a little under the skin."""
    foremost = snout[:, 0].max()
    weights = np.exp((snout[:, 0] - foremost) / _NOSE_DEPTH)
    return np.array([foremost + _NOSE_DEPTH, *weights @ snout[:, 1:] / weights.sum()])


@kernel
def _ears(local: np.ndarray, places: np.ndarray, misses: np.ndarray, count: int) -> np.ndarray:
    """Return the middles of what stands out of the skull, on each side of the head's own top."""
    (low, full, high), top = _EAR_HEIGHTS, 0.0
    ears, weights = np.zeros((2, 3)), np.zeros(2)
    for _ in range(_EAR_ROUNDS):
        ears[:], weights[:] = 0, 0
        for k in range(len(local)):
            if places[k] < _EAR_PLACES[1] and low < misses[k] < high:
                aside = np.arctan2(local[k, 2], local[k, 1]) - top
                weight = min((misses[k] - low) / (full - low), 1) * (abs(aside) < _EAR_ANGLE)
                weights[int(aside < 0)] += weight
                for j in range(3):
                    ears[int(aside < 0), j] += weight * local[k, j]
        if weights.min() < _LEAST_EAR * count:
            return ears * np.nan
        ears /= weights.reshape(2, 1)
        top = -np.arctan2(ears[0, 1] - ears[1, 1], ears[0, 2] - ears[1, 2])
    along, up, left = ears[0] - ears[1]
    return ears if np.hypot(up, left) > max(_EARS_APART, 2 * abs(along)) else ears * np.nan
