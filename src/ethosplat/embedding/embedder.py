"""From splats to the embedding, by whichever way a model's basis provides."""

from collections.abc import Mapping

import numpy as np
import torch

from ethosplat.embedding.basis import Basis
from ethosplat.embedding.distilled import STRIDE, DistilledEncoder, render_coarse, subsample_slots
from ethosplat.embedding.features import Featurizer
from ethosplat.embedding.views import magnitudes, to_gray
from ethosplat.networks import load_state
from ethosplat.render.gaussians import Gaussians


class Embedder:
    """Gives (B, 50) values for B body-frame splats, and NaN for an empty one."""

    def __init__(self, basis: Basis, device: torch.device) -> None:
        self._basis, self._device = basis, device
        if basis.distilled:
            encoder = load_state(DistilledEncoder(), basis.distilled, "basis.safetensors")
            self._encoder = encoder.requires_grad_(False).to(device)
        else:
            self._exact = Featurizer(basis.view_size, device)

    def __call__(self, gaussians: Gaussians, extent_mm: float) -> np.ndarray:
        """Embed Gaussians (B, N, ...)."""
        if not self._basis.distilled:
            return self._basis(self._exact(self._colored(gaussians), extent_mm))
        few = Gaussians(*(field[:, ::STRIDE].to(self._device) for field in gaussians))
        return self._fast(few, extent_mm)

    def stored(self, rows: Mapping[str, np.ndarray], extent_mm: float) -> np.ndarray:
        """Embed rows of ``splats.zarr``, converting no more slots than are needed."""
        if not self._basis.distilled:
            return self(Gaussians.from_arrays(rows, self._device), extent_mm)
        return self._fast(Gaussians.from_arrays(subsample_slots(rows), self._device), extent_mm)

    def _colored(self, gaussians: Gaussians) -> Gaussians:
        return gaussians if self._basis.color else to_gray(gaussians)

    def _fast(self, few: Gaussians, extent_mm: float) -> np.ndarray:
        features = magnitudes(self._encoder(render_coarse(self._colored(few), extent_mm)))
        features[~(few.opacities > 0).any(-1)] = torch.nan
        return self._basis(features.cpu().numpy())
