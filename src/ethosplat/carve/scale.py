"""Sizes that follow from the measured animal, so that no species needs tuning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scale:
    """The size of a rig's animal.

    Attributes
    ----------
    volume_mm3
        The median volume of its hull on the keyframes.
    extent_mm
        The side of a crop at the animal's distance: about 150 for a mouse, whose body is
        about half as long.
    """

    volume_mm3: float
    extent_mm: float

    @property
    def voxel_mm(self) -> float:
        """The side of a voxel in the carving grid."""
        return self.extent_mm / 112

    @classmethod
    def of_body(cls, points: np.ndarray, spacing_mm: float) -> Scale:
        """Measure a body from its voxels' centers (N, 3).

        Volume hardly changes with pose, so it sets the extent, unless the animal is so slender
        that it would not fit.
        """
        volume = len(points) * spacing_mm**3
        reach = np.linalg.norm(points - points.mean(0), axis=1).max()
        return cls(volume, float(max(5 * np.cbrt(volume), 2.6 * reach)))

    @classmethod
    def median(cls, scales: Sequence[Scale]) -> Scale:
        """Combine several measurements."""
        volume, extent = np.median([(s.volume_mm3, s.extent_mm) for s in scales], axis=0)
        return cls(float(volume), float(extent))
