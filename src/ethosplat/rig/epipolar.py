"""How far two views' outlines of one animal miss each other.

The two planes through both cameras that touch a body touch its outline in each view. So outlines
that belong together span the same angles about the line between the cameras, whatever the shape.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ethosplat.rig.camera import Camera
from ethosplat.rig.triangulate import triangulate

_MIN_SINE = 0.1  # An animal nearer the line between two cameras fills all angles about it.


class Tangents(NamedTuple):
    """(T, C, C, 2) the angles that view a's outline spans about the line to camera b.

    ``lever_mm`` (T, C, C, 1) is the animal's distance from that line. NaN marks what is unknown.
    """

    angles: np.ndarray
    lever_mm: np.ndarray

    def part(self, rows: slice) -> "Tangents":
        """Return some of the steps."""
        return Tangents(self.angles[rows], self.lever_mm[rows])

    def gaps(self, lag: int = 0) -> np.ndarray:
        """Return the (T - |lag|, C, C, 2) misses in mm, of a at step t and b at t + ``lag``."""
        count = len(self.angles)
        own = slice(max(-lag, 0), max(count - max(lag, 0), 0))
        other = slice(max(lag, 0), max(count + min(lag, 0), 0))
        turn = self.angles[own] - self.angles[other].swapaxes(1, 2)
        lever = (self.lever_mm[own] + self.lever_mm[other].swapaxes(1, 2)) / 2
        return ((turn + np.pi) % (2 * np.pi) - np.pi) * lever


def meeting_point(cameras: Sequence[Camera]) -> np.ndarray:
    """Return where the lines of sight through the images' centers pass closest."""
    sights = [camera.rays((np.array(camera.size) - 1) / 2) for camera in cameras]
    return triangulate(np.array([camera.position for camera in cameras]), np.array(sights))


def tangents(cameras: Sequence[Camera], outlines: np.ndarray, center: np.ndarray) -> Tangents:
    """Measure (T, C, K, 2) pixels around an animal that is roughly at the world's ``center``."""
    steps, count = outlines.shape[:2]
    angles, lever = (np.full((steps, count, count, n), np.nan) for n in (2, 1))
    rays = [camera.rays(outlines[:, view]) for view, camera in enumerate(cameras)]
    for pair in combinations(range(count), 2):
        line = cameras[pair[1]].position - cameras[pair[0]].position
        across = [1, 1j] @ np.linalg.svd(line[None])[2][1:]
        for a, b in (pair, pair[::-1]):
            points = rays[a] @ across
            middle = points.mean(1, keepdims=True)
            around = np.angle(points * middle.conj())
            span = np.column_stack([around.min(1), around.max(1)])
            clear = (np.abs(middle) > _MIN_SINE) & (np.diff(span) < np.pi / 2)
            angles[:, a, b] = np.where(clear, np.angle(middle) + span, np.nan)
            lever[:, a, b] = np.abs(middle) * np.linalg.norm(center - cameras[a].position)
    return Tangents(angles, lever)
