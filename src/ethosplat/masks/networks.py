"""The two small networks that learn from SAM2: one finds the animal, one masks it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from ethosplat.compute import in_fixed_point, low_precision
from ethosplat.fixedpoint.images import Map, Program, Runner
from ethosplat.fixedpoint.layers import ONE, Layer
from ethosplat.jit import kernel

_KEPT_PIXELS = 3_000_000  # in all sizes of image whose programs are kept, at 30 bytes each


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
        self._rounded: dict[nn.Module, Layer] = {}
        self._programs: dict[tuple[int, ...], tuple[Runner, Map, Map]] = {}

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
        """Map uint8 images (B, H, W, C) of any size to logits (B, H, W), on the device.

        The network must be `frozen`. Several threads may call this at once.
        """
        multiple, (height, width) = 2 << len(self.down), images.shape[1:3]
        if height % multiple or width % multiple:
            images = np.pad(
                images, [(0, 0), (0, -height % multiple), (0, -width % multiple), (0, 0)]
            )
        if in_fixed_point(self.head.weight.device):
            return torch.from_numpy(self._in_fixed_point(images))[:, :height, :width]
        return self._in_floating_point(images)[:, :height, :width]

    def _in_floating_point(self, images: np.ndarray) -> torch.Tensor:
        with low_precision(device := self.head.weight.device):
            return self(torch.from_numpy(images).to(device).permute(0, 3, 1, 2) / 255)

    def _in_fixed_point(self, images: np.ndarray) -> np.ndarray:
        if not (program := self._programs.get(shape := images.shape[1:])):
            if sum(height * width for height, width, _ in list(self._programs)) > _KEPT_PIXELS:
                self._programs.clear()
            program = self._programs[shape] = self._program(*shape)
        run, first, last = program
        start = int(first.places(0, 0))
        memory, logits = run.new_memory(), np.empty(images.shape[:3], np.float32)
        for image, own in zip(np.ascontiguousarray(images), logits, strict=True):
            _center(image.reshape(len(image), -1), memory, start, first.stride)
            try:
                run(memory)
                _unfold(last.within(memory), own)
            except OverflowError:
                own[:] = self._in_floating_point(image[None])[0].numpy()
        return logits

    def _program(self, height: int, width: int, channels: int) -> tuple[Runner, Map, Map]:
        """Repeat `forward`, and return its input and its head's output too."""
        if channels != self.stem[0].in_channels:
            raise ValueError(f"The network takes {self.stem[0].in_channels} channels.")
        program = Program(self._rounded)
        image = program.map(height, width, channels)
        levels = [program.convolve(self.stem, image, gain=2 * ONE / 255)]
        for halve, layer in (down.children() for down in self.down):
            levels.append(program.convolve(layer, program.convolve(halve, levels[-1])))
        features = levels.pop()
        for narrow, up in zip(reversed(self.narrow), reversed(self.up), strict=True):
            features = program.convolve(up, program.convolve(narrow, features, levels.pop(), 2))
        logits = program.convolve(self.head, features)
        return program.finished(), image, logits


@kernel
def _center(image: np.ndarray, memory: np.ndarray, start: int, stride: int) -> None:
    """Copy rows of bytes to the range from -255 to 255."""
    for y in range(len(image)):
        row = memory[start + y * stride :]
        for x in range(image.shape[1]):
            row[x] = 2 * np.int16(image[y, x]) - 255


@kernel
def _unfold(head: np.ndarray, logits: np.ndarray) -> None:
    """Spread the first four channels of each pixel over two by two pixels."""
    for y in range(head.shape[0]):
        for x in range(head.shape[1]):
            for k in range(4):
                logits[2 * y + k // 2, 2 * x + k % 2] = np.float32(head[y, x, k]) / np.float32(ONE)


def new_locator() -> UNet:
    """A network from a whole frame's thumbnail to a peak at the animal's center."""
    return UNet((16, 32, 48))


def new_segmenter(channels: int = 3) -> UNet:
    """A network from a crop to the animal's mask."""
    return UNet((16, 32, 48, 64), channels)
