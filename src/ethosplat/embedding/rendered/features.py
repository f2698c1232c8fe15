"""From splats to an older basis's 5,120 features, by ResNet-18 or by the basis's own network."""

import numpy as np
import torch

from ethosplat.embedding.basis import RenderedViews
from ethosplat.embedding.rendered.distilled import STRIDE, DistilledEncoder, render_coarse
from ethosplat.embedding.rendered.resnet import ResNetEncoder
from ethosplat.embedding.rendered.views import magnitudes, to_gray
from ethosplat.networks import load_state
from ethosplat.render.gaussians import Gaussians


class ViewFeatures:
    """Gives the magnitudes of the views' spherical harmonics, and NaN for an empty splat.

    Attributes
    ----------
    stride
        It is to be given one Gaussian in so many.
    """

    def __init__(self, views: RenderedViews, device: torch.device) -> None:
        self._views, self.stride = views, STRIDE if views.distilled else 1
        if views.distilled:
            encoder = load_state(DistilledEncoder(), views.distilled, "basis.safetensors")
            self._encoder = encoder.requires_grad_(False).to(device)
        else:
            self._resnet = ResNetEncoder(views.size, device)

    def __call__(self, gaussians: Gaussians, extent_mm: float) -> np.ndarray:
        """Return (B, 5120) features of body-frame splats (B, N, ...) that are on the device."""
        painted = gaussians if self._views.color else to_gray(gaussians)
        if self._views.distilled:
            features = magnitudes(self._encoder(render_coarse(painted, extent_mm)))
        else:
            features = magnitudes(self._resnet(painted, extent_mm))
        features[~(gaussians.opacities > 0).any(-1)] = torch.nan
        return features.cpu().numpy()
