"""Telling which of the individuals in a keypoint file is which animal of a group.

A file's own tracks may swap, and differ from camera to camera. So they are ignored, and each
frame's individuals are matched afresh with the animals' chains of balls.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from ethosplat.io.poses.source import MIN_CONFIDENCE
from ethosplat.masks.group.chains import BETWEEN
from ethosplat.masks.group.stored import Chains
from ethosplat.rig.camera import Camera

NOBODY = -1
ANOTHER = -2
_BLOCK = 256  # steps at a time
_REACH = 3.0  # body radii from a spine, from where a point no longer speaks for that animal
_NEAR_BEST = 0.75  # of an individual's best fit. With less, it is a double of another animal.
_CORRECTED = 2.0  # the weight of a point with no confidence, so that it beats a prediction
_STRAY = 1.0  # body radii outside its own chain, beyond which a point in another's is that one's


def own_individuals(values: np.ndarray, chains: Chains, camera: Camera | None) -> np.ndarray:
    """Return (T,) which individual is the recording's own animal at each step.

    ``values`` (T, individuals, K, 3) are a ``camera``'s pixels and their confidence. With no
    camera they are (T, individuals, K, 4), in mm. The result is `ANOTHER` where the file has only
    the rest of the group, and `NOBODY` where it has none of it.
    """
    chosen = np.full(len(values), NOBODY)
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        for step, fits in enumerate(_fits(values[block], chains.balls[block], camera), start):
            fits[fits < _NEAR_BEST * fits.max(1, keepdims=True)] = 0
            pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
            if matched := {member: k for k, member in pairs if fits[k, member] > 0}:
                chosen[step] = matched.get(chains.own, ANOTHER)
    return chosen


def on_another(points: np.ndarray, chains: Chains) -> np.ndarray:
    """Tell which (T, K, 3) points lie well off their own animal, and inside another."""
    found = np.zeros(points.shape[:2], bool)
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        balls = (BETWEEN @ chains.balls[block])[:, None]
        apart = np.linalg.norm(points[block, :, None, None] - balls[..., :3], axis=-1)
        outside = (apart - balls[..., 3]).min(-1) / balls[..., 3].max(-1)
        found[block] = (outside[..., chains.own] > _STRAY) & (outside < 0).any(-1)
    return found


def _fits(values: np.ndarray, chains: np.ndarray, camera: Camera | None) -> np.ndarray:
    """Return (T, individuals, members) about how many points lie on each animal."""
    spines, weights = BETWEEN @ chains[..., :3], np.where(np.isnan(values[..., -1]), _CORRECTED, 1)
    if camera is None:
        apart = values[:, :, :, None, None, :3] - spines[:, None, None]
        squares = np.square(apart).sum(-1)
    else:
        weights = weights * ~(values[..., -1] < MIN_CONFIDENCE)
        spines, rays = spines - camera.position, camera.rays(values[..., :2].astype(float))
        depths = np.einsum("tikc,tmbc->tikmb", rays, spines)
        squares = np.square(spines).sum(-1)[:, None, None] - np.square(depths)
    misses = np.sqrt(squares.min(-1).clip(0)) / chains[..., 3].max(-1)[:, None, None]
    return (np.nan_to_num(1 - misses / _REACH).clip(0) * weights[..., None]).sum(2)
