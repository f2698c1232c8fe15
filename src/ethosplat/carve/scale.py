"""Sizes that follow from the measured animal, so that no species needs tuning."""

from dataclasses import dataclass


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
