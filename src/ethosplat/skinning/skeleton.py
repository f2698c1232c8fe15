"""A tree of bones of fixed length between keypoints, and how it moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Skeleton:
    """Bone j runs from keypoint ``starts[j]`` to keypoint j + 1, and is named after the latter.

    Attributes
    ----------
    keypoints
        (J + 1,) names. The first is where the root, bone 0, starts.
    starts
        (J,) with ``starts[j] <= j``.
    rest
        (J + 1, 3) the keypoints at rest, in millimeters, with +x forward and +z up.
    """

    keypoints: list[str]
    starts: np.ndarray
    rest: np.ndarray

    @property
    def names(self) -> list[str]:
        """The bones' names."""
        return self.keypoints[1:]

    @cached_property
    def parents(self) -> np.ndarray:
        """(J,) the bone that carries each. The root has -1, and carries those from its start."""
        return np.append(-1, np.maximum(self.starts[1:] - 1, 0))

    @property
    def segments(self) -> np.ndarray:
        """(J, 2, 3) each bone's start and end at rest."""
        return np.stack([self.rest[self.starts], self.rest[1:]], axis=1)

    def articulate(self, positions: Tensor, turns: Tensor) -> tuple[Tensor, Tensor]:
        """Pose the tree from the root's (T, 3) start and (T, J, 3, 3) turns against the parents.

        Returns
        -------
        keypoints, rotations
            (T, J + 1, 3), and each bone's (T, J, 3, 3) whole rotation from rest.
        """
        offsets = positions.new_tensor(self.rest[1:] - self.rest[self.starts])
        points, rotations = [positions], list[Tensor]()
        for turn, parent, start, offset in zip(
            turns.unbind(1), self.parents, self.starts, offsets, strict=True
        ):
            rotations.append(turn if parent < 0 else rotations[parent] @ turn)
            points.append(points[start] + rotations[-1] @ offset)
        return torch.stack(points, 1), torch.stack(rotations, 1)

    def transforms(self, positions: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """Return (T, J, 3, 4) from rest to posed, given (T, J, 3) rotation vectors in radians."""
        turns = rotation_matrices(torch.tensor(angles, dtype=torch.float64))
        posed = self.articulate(torch.tensor(positions, dtype=torch.float64), turns)
        points, rotations = (part.numpy() for part in posed)
        shifts = points[:, 1:] - np.einsum("tjik,jk->tji", rotations, self.rest[1:])
        return np.concatenate([rotations, shifts[..., None]], axis=-1)


def rotation_matrices(vectors: Tensor) -> Tensor:
    """Turn (..., 3) rotation vectors into matrices, with a gradient at zero too."""
    half = (vectors.square().sum(-1, keepdim=True) + 1e-12).sqrt() / 2
    w, (x, y, z) = half.cos()[..., 0], (vectors * half.sin() / (2 * half)).unbind(-1)
    entries = [
        *(0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
        *(x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
        *(x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
    ]
    return 2 * torch.stack(entries, -1).unflatten(-1, (3, 3))
