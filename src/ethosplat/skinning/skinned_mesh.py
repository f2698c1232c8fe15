"""A skin and its motion, cut down to what glTF can hold."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class SkinnedMesh:
    """A mesh at rest with its bones, in millimeters, with +x forward and +z up.

    Bone j turns about ``pivots[j]``, which its parent carries along. A vertex is first moved by
    the weighted ``morphs``, and then by the weighted mean of its four bones.

    Attributes
    ----------
    vertices, colors, faces
        (V, 3), (V, 3) sRGB from 0 to 1, and (F, 3) counterclockwise from outside.
    names, parents, pivots
        (J,), (J,) and (J, 3). Bone 0 is the root, with parent -1. Parents precede their children.
    ends
        (J, 3) the keypoint that each bone runs to, from its pivot.
    bones, weights
        (V, 4) each. Weights sum to one, and may be zero.
    morphs
        (K, V, 3) displacements.
    """

    vertices: np.ndarray
    colors: np.ndarray
    faces: np.ndarray
    names: list[str]
    parents: np.ndarray
    pivots: np.ndarray
    ends: np.ndarray
    bones: np.ndarray
    weights: np.ndarray
    morphs: np.ndarray


@dataclass(frozen=True)
class Animation:
    """A mesh's motion in the floor frame. All but ``time_s`` is NaN on a step with no pose.

    Attributes
    ----------
    time_s
        (T,) increasing, from the video's first frame.
    positions
        (T, 3) where the root's pivot is, in millimeters.
    angles
        (T, J, 3) each bone's rotation vector in radians, relative to its parent and in the axes
        of the rest pose. The root's is relative to the floor frame.
    morph_weights
        (T, K)
    """

    time_s: np.ndarray
    positions: np.ndarray
    angles: np.ndarray
    morph_weights: np.ndarray

    def pick(self, rows: np.ndarray) -> "Animation":
        """Select some steps."""
        return Animation(**{name: values[rows] for name, values in vars(self).items()})
