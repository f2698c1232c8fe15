"""A set of 3D Gaussians, and the constants that every renderer shares with gsplat."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

NEAR = 0.01  # Nearer centers are not drawn, in the scene's units.
BLUR = 0.3  # Added to each footprint's variance, in square pixels.
MARGIN = 0.15  # Perspective is linearized no farther outside the image than this share of it.
MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999
MIN_TRANSMITTANCE = 1e-4  # A pixel ends before the Gaussian that would take it this low.


class Gaussians(NamedTuple):
    """Float32 tensors with the same leading axes. An unused slot has opacity 0.

    Attributes
    ----------
    means
        (..., N, 3) centers, in mm.
    quats
        (..., N, 4) orientations as wxyz quaternions of any nonzero length.
    scales
        (..., N, 3) standard deviations along the Gaussians' own axes, in mm.
    opacities
        (..., N) from 0 to 1.
    colors
        (..., N, 3) RGB from 0 to 1.
    """

    means: Tensor
    quats: Tensor
    scales: Tensor
    opacities: Tensor
    colors: Tensor

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], device: torch.device | str = "cpu"
    ) -> Gaussians:
        """Load rows of ``splats.zarr``. A slot with a missing value gets opacity 0."""
        fields = [torch.tensor(arrays[name], device=device).float() for name in cls._fields]
        fields[3] = fields[3][..., None]
        used = torch.cat(fields, -1).sum(-1, keepdim=True).isfinite()
        fills = (0.0, [1.0, 0.0, 0.0, 0.0], 1.0, 0.0, 0.0)
        means, quats, scales, opacities, colors = (
            field.where(used, field.new_tensor(fill))
            for field, fill in zip(fields, fills, strict=True)
        )
        return cls(means, quats, scales, opacities[..., 0], colors)

    def to_arrays(self, counts: Sequence[int], slots: int) -> dict[str, np.ndarray]:
        """Return rows of ``splats.zarr``: each set's first ``counts`` Gaussians, and then NaN."""
        arrays = {}
        for name, field in self._asdict().items():
            arrays[name] = np.full((len(counts), slots, *field.shape[2:]), np.nan, np.float16)
            values = field.half().cpu().numpy()
            for row, source, count in zip(arrays[name], values, counts, strict=True):
                row[:count] = source[:count]
        return arrays

    def transformed(self, matrix: Tensor | np.ndarray) -> Gaussians:
        """Move centers and orientations by a rigid (4, 4) matrix, or by one per set (..., 4, 4)."""
        matrix = torch.as_tensor(matrix).to(self.means)
        rotation = matrix[..., :3, :3]
        w, x, y, z = _quaternion(rotation).unbind(-1)
        product = _square([w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w])
        return self._replace(
            means=self.means @ rotation.mT + matrix[..., None, :3, 3],
            quats=self.quats @ product.mT,
        )

    def covariances(self) -> Tensor:
        """Return (..., N, 3, 3) covariances, in square mm."""
        w, x, y, z = torch.nn.functional.normalize(self.quats, dim=-1).unbind(-1)
        rotation = _square(
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        )
        axes = rotation * self.scales[..., None, :]
        return axes @ axes.mT


def _square(*rows: list[Tensor]) -> Tensor:
    return torch.stack([torch.stack(row, -1) for row in rows], -2)


def _quaternion(rotation: Tensor) -> Tensor:
    # Each row of 4 q q^T is a multiple of q. The longest is accurate at any angle.
    a, b, c, d, e, f, g, h, i = rotation.flatten(-2).unbind(-1)
    outer = _square(
        [1 + a + e + i, h - f, c - g, d - b],
        [h - f, 1 + a - e - i, b + d, c + g],
        [c - g, b + d, 1 - a + e - i, f + h],
        [d - b, c + g, f + h, 1 - a - e + i],
    )
    longest = outer.diagonal(dim1=-2, dim2=-1).argmax(-1)
    row = outer.take_along_dim(longest[..., None, None], -2)[..., 0, :]
    return torch.nn.functional.normalize(row, dim=-1)
