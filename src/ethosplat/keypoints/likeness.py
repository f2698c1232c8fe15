"""Whether the synthetic rodent can stand in for an animal at all."""

import cv2
import numpy as np

from ethosplat.keypoints.source import Target, draw, yaw
from ethosplat.sampling import evenly
from ethosplat.synthetic.specimens import rodents

LEAST_LIKENESS = 0.65  # Real mice reach 0.73 or more, and a synthetic finch 0.60.
_STEPS = 9  # real ones, whose median fit counts
_POSES = 64  # of the synthetic rodent, among which one comes near any usual pose


def likeness(target: Target) -> float:
    """Return the IoU of the rodent that best fits a typical step, in all its views at once.

    One blob fits another in any single view, but only a like body fits them all.
    """
    bodies = list(rodents(_POSES, 0))
    views = target.seen.sum(axis=1)
    steps, best = np.flatnonzero(views >= max(np.median(views), 1)), []
    for step in evenly(steps, _STEPS, np.floor):
        cameras, fits = np.flatnonzero(target.seen[step]), []
        real = np.array([_thick(patch) for patch in target.patches[step, cameras]])
        for number, body in enumerate(bodies):
            rotations = target.rotations[step, cameras] @ yaw(180 * (number % 2))
            places = zip(rotations, target.distances[step, cameras], strict=True)
            ours = np.array([_thick(draw(body, *p, 0.02)[0]) for p in places])
            fits.append(np.mean((ours & real).sum((1, 2)) / (ours | real).sum((1, 2)).clip(min=1)))
        best.append(max(fits))
    return float(np.median(best))


def _thick(patch: np.ndarray) -> np.ndarray:
    """Return the silhouette without a rodent's tail, which masks often lack."""
    inside = (patch[..., 3] > 127).view(np.uint8)
    return cv2.morphologyEx(inside, cv2.MORPH_OPEN, np.ones((4, 4), np.uint8)) > 0
