"""The loop that trains a locator or a segmenter on drawn examples."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from ethosplat.compute import low_precision
from ethosplat.masks.networks import UNet
from ethosplat.optimizer import Optimizer
from ethosplat.progress import Progress

# A uint8 image, a target from 0 to 1, and where the target is known.
Example = tuple[np.ndarray, np.ndarray, np.ndarray]


def fit(
    network: UNet,
    draw: Callable[[], Example],
    batch: int,
    rate: float,
    iterations: int,
    progress: Progress,
) -> UNet:
    """Train a network on its own device, by cross entropy and Dice loss."""
    device = network.head.weight.device
    network.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer, recent = Optimizer(network, rate, iterations), 1.0
    for _ in range(iterations):
        parts = zip(*(draw() for _ in range(batch)), strict=True)
        images, targets, known = (torch.from_numpy(np.stack(part)).to(device) for part in parts)
        with low_precision(device):
            logits = network(images.permute(0, 3, 1, 2) / 255)
        entropy = functional.binary_cross_entropy_with_logits(logits, targets, known)
        guess, truth = logits.sigmoid() * known, targets * known
        dice = 2 * (guess * truth).sum() / (guess.square().sum() + truth.square().sum() + 1)
        optimizer.step(loss := 4 * entropy + 1 - dice)
        recent += (loss.item() - recent) / min(optimizer.done, 50)
        progress.advance(note=f"(loss {recent:.3f})")
    return network.eval()
