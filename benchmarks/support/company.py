"""A mouse in company: with a second animal, or with its own image in a mirror."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ethosplat.synthetic.animal import Mouse, Pose
from ethosplat.synthetic.group import merged


class Accompanied(Mouse):
    """A mouse to film together with the bodies that ``others`` makes of a time and its own pose.

    The truth is the mouse's alone, but for the silhouettes, which hold all.
    """

    def __init__(self, mouse: Mouse, others: Callable[[float, Pose], list[Pose]]) -> None:
        vars(self).update(vars(mouse))
        self._others = others

    def pose(self, time_s: float) -> Pose:
        """Return one mesh of all the bodies."""
        own = super().pose(time_s)
        return merged([own, *self._others(time_s, own)])


def beside(pose: Pose, other: Pose, ahead_mm: float, left_mm: float, turn: float = 0) -> Pose:
    """Move a pose along the floor to a place in another's body frame, ``turn`` radians from it."""
    angle = other.heading + turn - pose.heading
    cos, sin = np.cos(angle), np.sin(angle)
    linear = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    place = other.center + other.body_axes @ [ahead_mm, left_mm, 0]
    return _mapped(pose, linear, (place - linear @ pose.center) * [1, 1, 0])


def mirrored(pose: Pose, normal: np.ndarray, distance_mm: float) -> Pose:
    """Return the image in a mirror that lies ``distance_mm`` along a unit ``normal``."""
    image = _mapped(pose, np.eye(3) - 2 * np.outer(normal, normal), 2 * distance_mm * normal)
    return replace(image, faces=pose.faces[:, ::-1])


def _mapped(pose: Pose, linear: np.ndarray, shift: np.ndarray) -> Pose:
    forward = linear @ pose.body_axes[:, 0]
    return replace(
        pose,
        vertices=(pose.vertices @ linear.T + shift).astype(np.float32),
        normals=(pose.normals @ linear.T).astype(np.float32),
        joints=pose.joints @ linear.T + shift,
        center=linear @ pose.center + shift,
        heading=float(np.arctan2(forward[1], forward[0])),
    )
