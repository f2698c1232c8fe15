"""From a splat to 5,120 values that hardly depend on which way it faces."""

from typing import Any

import numpy as np
import timm
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ethosplat.compute import low_precision
from ethosplat.embedding.views import harmonics, render_views
from ethosplat.errors import InputError
from ethosplat.render.gaussians import Gaussians

NETWORK = "resnet18.tv_in1k"
FEATURES = 5120
BATCH_STEPS = 16  # How many steps to read at a time.
_BATCH_PIXELS = BATCH_STEPS * 32**2  # Larger views go through the network in smaller batches.


class Featurizer:
    """Renders 32 views, runs ResNet-18 on each, and keeps spherical harmonics' magnitudes."""

    def __init__(self, view_size: int, device: torch.device) -> None:
        self.view_size, self.device = view_size, device
        with low_precision(device):
            low = torch.is_autocast_enabled(device.type)
        # Casting once spares autocast's copy of the weights for every batch.
        self._dtype = torch.bfloat16 if low else torch.float32
        network = _pretrained()
        self._mean, self._std = (
            torch.tensor(network.pretrained_cfg[key], device=device) for key in ("mean", "std")
        )
        self._network = network.to(device, self._dtype, memory_format=torch.channels_last)
        matrix = harmonics()
        self._harmonics = torch.tensor(np.stack([matrix.real, matrix.imag])).float().to(device)

    @torch.inference_mode()
    def __call__(self, gaussians: Gaussians, extent_mm: float) -> np.ndarray:
        """Return (B, 5120) features of body-frame splats (B, N, ...), NaN for an empty one."""
        features = np.full((len(gaussians.means), FEATURES), np.nan, np.float32)
        present = np.flatnonzero((gaussians.opacities > 0).any(-1).cpu().numpy())
        length = max(1, _BATCH_PIXELS // self.view_size**2)
        for start in range(0, len(present), length):
            rows = present[start : start + length]
            batch = Gaussians(*(field[rows].to(self.device) for field in gaussians))
            views = render_views(batch, extent_mm, self.view_size)
            images = ((views - self._mean) / self._std).to(self._dtype)
            values = self._network(images.flatten(0, 1).permute(0, 3, 1, 2)).float()
            real, imaginary = self._harmonics[:, None] @ values.unflatten(0, views.shape[:2])
            features[rows] = torch.hypot(real, imaginary).flatten(1).cpu().numpy()
        return features


def _pretrained() -> Any:
    """Load the network without its classifier, and fold each batch norm into its convolution."""
    try:
        network = timm.create_model(NETWORK, pretrained=True, num_classes=0).eval()
    except OSError as error:
        raise InputError(
            f"The weights of timm/{NETWORK} are not cached and could not be downloaded ({error}). "
            f"Run `hf download timm/{NETWORK}` on a machine with a network that shares HF_HOME."
        ) from error
    for module in list(network.modules()):
        for conv, norm in (("conv1", "bn1"), ("conv2", "bn2"), ("0", "1")):
            if isinstance(getattr(module, norm, None), nn.BatchNorm2d):
                fused = fuse_conv_bn_eval(getattr(module, conv), getattr(module, norm))
                setattr(module, conv, fused)
                setattr(module, norm, nn.Identity())
    return network
