"""ResNet-18's features of a splat's 32 views."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ethosplat import pretrained
from ethosplat.compute import low_precision
from ethosplat.embedding.rendered.views import render_views
from ethosplat.render.gaussians import Gaussians

_BATCH_PIXELS = 16 * 32**2  # Larger views go through the network in smaller batches.


class ResNetEncoder:
    """Renders 32 views, and runs ResNet-18 on each."""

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

    @torch.no_grad()
    def __call__(self, gaussians: Gaussians, extent_mm: float) -> Tensor:
        """Return the network's (B, 32, 512) output, on the device."""
        length, values = max(1, _BATCH_PIXELS // self.view_size**2), []
        for batch in zip(
            *(field.to(self.device).split(length) for field in gaussians), strict=True
        ):
            views = render_views(Gaussians(*batch), extent_mm, self.view_size)
            images = ((views - self._mean) / self._std).to(self._dtype)
            output = self._network(images.flatten(0, 1).permute(0, 3, 1, 2))
            values.append(output.float().unflatten(0, views.shape[:2]))
        return torch.cat(values)


def _pretrained() -> Any:
    """Load the network without its classifier, and fold each batch norm into its convolution."""
    import timm  # It takes seconds, which any other basis is spared.

    weights = {"file": str(pretrained.folder(pretrained.RESNET, None) / "model.safetensors")}
    network = timm.create_model(
        pretrained.RESNET.removeprefix("timm/"),
        pretrained=True,
        pretrained_cfg_overlay=weights,
        num_classes=0,
    ).eval()
    for module in list(network.modules()):
        for conv, norm in (("conv1", "bn1"), ("conv2", "bn2"), ("0", "1")):
            if isinstance(getattr(module, norm, None), nn.BatchNorm2d):
                fused = fuse_conv_bn_eval(getattr(module, conv), getattr(module, norm))
                setattr(module, conv, fused)
                setattr(module, norm, nn.Identity())
    return network
