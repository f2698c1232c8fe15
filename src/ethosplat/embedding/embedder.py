"""From splats to the embedding, by whichever features a model's basis has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ethosplat.embedding.basis import Basis, ProbeDistances
from ethosplat.embedding.distances import probe_distances
from ethosplat.embedding.facing import face_forward

if TYPE_CHECKING:
    import torch

    from ethosplat.embedding.rendered.features import ViewFeatures
    from ethosplat.render.gaussians import Gaussians


class Embedder:
    """Gives (B, 50) values for B body-frame splats, and NaN for an empty one.

    Only an older basis uses the ``device``, the crops' ``extent_mm``, and PyTorch.

    Attributes
    ----------
    reads
        The variables of ``splats.zarr`` that `stored` needs.
    """

    def __init__(self, basis: Basis, device: torch.device | str = "cpu") -> None:
        self._basis = basis
        self._views: ViewFeatures | None = None
        if isinstance(basis.features, ProbeDistances):
            self._facing, self._stride = basis.features
            self.reads: tuple[str, ...] = ("means", "opacities")
        else:
            from ethosplat.compute import pick_device
            from ethosplat.embedding.rendered.features import ViewFeatures
            from ethosplat.render.gaussians import Gaussians

            self._device = pick_device(str(device))
            self._views = ViewFeatures(basis.features, self._device)
            self._stride, self.reads = self._views.stride, Gaussians._fields

    def __call__(self, gaussians: Gaussians, extent_mm: float) -> np.ndarray:
        """Embed Gaussians (B, N, ...)."""
        fields = {name: getattr(gaussians, name).detach().float().cpu() for name in self.reads}
        return self.stored({name: field.numpy() for name, field in fields.items()}, extent_mm)

    def stored(self, rows: Mapping[str, np.ndarray], extent_mm: float) -> np.ndarray:
        """Embed rows of ``splats.zarr``, converting no more slots than are needed."""
        few = {name: rows[name][:, :: self._stride] for name in self.reads}
        if not self._views:
            return self._basis(face_forward(probe_distances(*few.values()), self._facing))
        from ethosplat.render.gaussians import Gaussians

        return self._basis(self._views(Gaussians.from_arrays(few, self._device), extent_mm))
