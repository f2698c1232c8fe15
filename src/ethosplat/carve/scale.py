"""Sizes that follow from the measured animal, so that no species needs tuning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ethosplat.carve.grid import CROP_VOXELS
from ethosplat.rig.pinhole import ANIMAL

if TYPE_CHECKING:
    from ethosplat.carve.agreement import CropCameras

USUAL_AREA = 1.4  # a silhouette's area, over the hull's volume to the power of 2/3
_EXTENT_PER_SIDE = 5  # times the side of a cube of the body's volume, which leaves room for a tail
_EXTENT_PER_REACH = 2.6  # times the distance from its center to its farthest point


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
    slenderness
        Its volume over the cube of its radius (see `volume_and_radius`). A model that does not
        say is taken for a mouse's.
    """

    volume_mm3: float
    extent_mm: float
    slenderness: float = 17.0

    @property
    def voxel_mm(self) -> float:
        """The side of a voxel in the carving grid."""
        return self.extent_mm / CROP_VOXELS

    @property
    def radius_mm(self) -> float:
        """About the radius of the largest ball inside the body."""
        return float(np.cbrt(self.volume_mm3 / self.slenderness))

    @classmethod
    def of_body(cls, points: np.ndarray, spacing_mm: float) -> Scale:
        """Measure a body from its voxels' centers (N, 3).

        Volume hardly changes with pose, so it sets the extent, unless the animal is so slender
        that it would not fit.
        """
        volume, radius = volume_and_radius(points, spacing_mm)
        reach = np.linalg.norm(points - points.mean(0), axis=1).max()
        extent_mm = max(_EXTENT_PER_SIDE * np.cbrt(volume), _EXTENT_PER_REACH * reach)
        return cls(volume, float(extent_mm), volume / radius**3)

    @classmethod
    def of_hull(cls, body: np.ndarray, masks: np.ndarray, cameras: CropCameras) -> Scale:
        """Measure a coarse hull's body, with an extent that suits its `bulk` in the used masks."""
        own = cls.of_body(body, cameras.voxel_mm)
        share = (bulk(own.volume_mm3, masks, cameras.extent_mm) or own.volume_mm3) / own.volume_mm3
        return replace(own, extent_mm=float(own.extent_mm * np.cbrt(share)))

    def with_size(self, volume_mm3: float, radius_mm: float) -> Scale:
        """Return the scale of another body in the same crops."""
        return replace(self, volume_mm3=volume_mm3, slenderness=volume_mm3 / radius_mm**3)

    @classmethod
    def median(cls, scales: Sequence[Scale]) -> Scale:
        """Combine several measurements."""
        return cls(*np.median([astuple(scale) for scale in scales], axis=0).tolist())


def bulk(volume_mm3: float, masks: np.ndarray, extent_mm: float) -> float:
    """Return a hull's volume, or what it would be with more than two views.

    Two views' hull is up to three times as large, by how the animal stands to them. The areas of
    their ``masks`` (2, S, S) change far less. What another animal hides counts as the animal.
    """
    if len(masks) != 2:
        return volume_mm3
    return min(volume_mm3, float((masks & ANIMAL > 0).mean() * extent_mm**2 / USUAL_AREA) ** 1.5)


def volume_and_radius(points: np.ndarray, spacing_mm: float) -> tuple[float, float]:
    """Return the volume of voxels (N, 3), and about the radius of the largest ball inside them."""
    from scipy import ndimage  # The GPU check uses `Scale` on machines without SciPy.

    cells = np.rint((points - points.min(0)) / spacing_mm).astype(int) + 1
    body = np.zeros(cells.max(0) + 2, bool)
    body[tuple(cells.T)] = True
    # The mean of the deepest few voxels moves smoothly where the deepest one would jump.
    depths = np.sort(ndimage.distance_transform_edt(body)[body])
    return len(points) * spacing_mm**3, float(depths[-8:].mean()) * spacing_mm
