"""From splats to the embedding, by whichever features a model's basis has."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from ethosplat.embedding.basis import Basis, ProbeDistances
from ethosplat.embedding.distances import probe_distances
from ethosplat.embedding.facing import face_forward
from ethosplat.embedding.rendered.features import ViewFeatures
from ethosplat.render.gaussians import Gaussians


class Embedder:
    """Gives (B, 50) values for B body-frame splats, and NaN for an empty one.

    Only an older basis uses the crops' ``extent_mm``.

    Attributes
    ----------
    reads
        The variables of ``splats.zarr`` that `stored` needs.
    """

    def __init__(self, basis: Basis, device: torch.device) -> None:
        self._basis, self._device = basis, device
        self._views: ViewFeatures | None = None
        if isinstance(basis.features, ProbeDistances):
            self._facing, self._stride = basis.features
            self.reads: tuple[str, ...] = ("means", "opacities")
        else:
            self._views = ViewFeatures(basis.features, device)
            self._stride, self.reads = self._views.stride, Gaussians._fields

    def __call__(self, gaussians: Gaussians, extent_mm: float) -> np.ndarray:
        """Embed Gaussians (B, N, ...)."""
        few = Gaussians(*(field[:, :: self._stride].to(self._device) for field in gaussians))
        if self._views:
            return self._basis(self._views(few, extent_mm))
        return self._probed(few.means, few.opacities)

    def stored(self, rows: Mapping[str, np.ndarray], extent_mm: float) -> np.ndarray:
        """Embed rows of ``splats.zarr``, converting no more slots than are needed."""
        few = {name: rows[name][:, :: self._stride] for name in self.reads}
        if self._views:
            return self._basis(self._views(Gaussians.from_arrays(few, self._device), extent_mm))
        return self._probed(*(torch.tensor(own, device=self._device) for own in few.values()))

    def _probed(self, means: Tensor, opacities: Tensor) -> np.ndarray:
        return self._basis(face_forward(probe_distances(means, opacities), self._facing))
