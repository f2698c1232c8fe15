"""The two small networks that learn from SAM2: one finds the animal, one masks it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from ethosplat.compute import low_precision


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """Images (B, C, H, W) from 0 to 1, to logits (B, H, W). It works at half resolution."""

    def __init__(self, widths: Sequence[int], channels: int = 3) -> None:
        super().__init__()
        self.stem = _layer(channels, widths[0], kernel=4, stride=2)
        self.down = nn.ModuleList(
            nn.Sequential(_layer(a, b, stride=2), _layer(b, b)) for a, b in pairwise(widths)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(_layer(a, a) for a in widths[:-1])
        self.head = nn.Conv2d(widths[0], 4, 1)
        nn.init.constant_(self.head.bias, -3)  # type: ignore[arg-type]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Sides must be multiples of two to the power of the number of widths."""
        levels = [self.stem(images.contiguous(memory_format=torch.channels_last).mul(4).sub_(2))]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for narrow, up in zip(reversed(self.narrow), reversed(self.up), strict=True):
            features = up(
                functional.interpolate(narrow(features), scale_factor=2).add_(levels.pop())
            )
        return functional.pixel_shuffle(self.head(features), 2)[:, 0].float()

    def frozen(self, device: torch.device) -> UNet:
        """Fold batch normalization into the convolutions, for `predict`."""
        for module in list(self.eval().modules()):
            if isinstance(module, nn.Sequential) and isinstance(module[1], nn.BatchNorm2d):
                module[0], module[1] = fuse_conv_bn_eval(module[0], module[1]), nn.Identity()  # type: ignore[type-var]
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def predict(self, images: np.ndarray) -> torch.Tensor:
        """Map uint8 images (B, H, W, C) of any size to logits (B, H, W), on the device."""
        device = self.head.weight.device
        height, width = images.shape[1:3]
        batch = torch.from_numpy(images).to(device).permute(0, 3, 1, 2) / 255
        multiple = 2 << len(self.down)
        if height % multiple or width % multiple:
            batch = functional.pad(batch, (0, -width % multiple, 0, -height % multiple))
        with low_precision(device):
            return self(batch)[:, :height, :width]


def new_locator() -> UNet:
    """A network from a whole frame's thumbnail to a peak at the animal's center."""
    return UNet((16, 32, 48))


def new_segmenter(channels: int = 3) -> UNet:
    """A network from a crop to the animal's mask."""
    return UNet((16, 32, 48, 64), channels)
