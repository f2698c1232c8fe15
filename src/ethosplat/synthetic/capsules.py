"""Bodies as smooth unions of capsules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ethosplat.synthetic.surface import surface_nets


@dataclass(frozen=True)
class Capsule:
    """A tapered capsule on a bone, which melts into earlier ones over ``blend`` millimeters.

    With ``squash``, a vector, the capsule is thinner along it by the factor 1 + its length.
    """

    bone: int
    ends: np.ndarray
    radii: tuple[float, float]
    blend: float
    squash: tuple[float, float, float] | np.ndarray = (0, 0, 0)

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Approximate the signed distance from points (..., 3)."""
        axis, offset = self.ends[1] - self.ends[0], points - self.ends[0]
        along = np.clip(offset @ axis / (axis @ axis + 1e-9), 0, 1)
        offset -= along[..., None] * axis
        squash = np.asarray(self.squash)
        offset += (offset @ squash)[..., None] * squash / (np.linalg.norm(squash) + 1e-9)
        return np.linalg.norm(offset, axis=-1) - np.interp(along, (0, 1), self.radii)


def mesh(
    parts: Sequence[Capsule], corner: np.ndarray, shape: Sequence[int], cell_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and faces of the parts' union, which must lie inside the given grid."""
    grid = corner + cell_mm * np.moveaxis(np.indices(shape), 0, -1)
    field = np.full(shape, 9.0)
    for part in parts:
        reach = max(part.radii) + part.blend + 2 * cell_mm
        box = np.array([part.ends.min(0) - reach, part.ends.max(0) + reach])
        near = tuple(map(slice, *((box - corner) / cell_mm).clip(0).astype(int)))
        old, new = field[near], part.distance(grid[near])
        overlap = np.maximum(part.blend - np.abs(old - new), 0)
        field[near] = np.minimum(old, new) - overlap**2 / (4 * part.blend)
    cells, faces = surface_nets(field)
    return corner + cell_mm * cells, faces
