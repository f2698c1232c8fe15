"""The loop that trains a locator or a segmenter on drawn examples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial, reduce
from operator import add, call

import numpy as np
import torch
from torch import Tensor, nn

from ethosplat.compute import low_precision
from ethosplat.masks.networks import UNet
from ethosplat.optimizer import Optimizer
from ethosplat.progress import Progress
from ethosplat.side_by_side import for_each

# A uint8 image, a target from 0 to 1, and where the target is known.
Example = tuple[np.ndarray, np.ndarray, np.ndarray]


def fit(
    network: UNet,
    draws: Sequence[Callable[[], Example]],
    batch: int,
    rate: float,
    iterations: int,
    progress: Progress,
) -> UNet:
    """Train a network on its own device, by cross entropy and Dice loss.

    Each of ``draws`` makes an equal part of every batch. The parts go through the network side by
    side, and each is normalized by its own statistics.
    """
    device, count = network.head.weight.device, len(draws)
    network.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    weights = [*network.parameters()]
    # They share the network's weights, but not its statistics.
    twins = [deepcopy(network, {id(own): own for own in weights}) for _ in draws]
    optimizer, recent = Optimizer(nn.ModuleList(twins), rate, iterations), 1.0
    drawing = [partial(_drawn, draw, batch // count, device) for draw in draws]
    parts = for_each(call, drawing)
    for _ in range(iterations):
        tasks = [partial(_gradients, *own, weights) for own in zip(twins, parts, strict=True)]
        losses, each = zip(*for_each(call, tasks), strict=True)
        loss = torch.stack(losses).mean()
        gradients = [reduce(add, own) / count for own in zip(*each, strict=True)]
        step: partial = partial(optimizer.follow, loss, gradients)
        _, *parts = for_each(call, [step, *drawing])
        recent += (float(loss) - recent) / min(optimizer.done, 50)
        progress.advance(note=f"(Dice loss {recent:.3f})")
    for own, *theirs in zip(network.buffers(), *(twin.buffers() for twin in twins), strict=True):
        own.copy_(sum(theirs) / count)
    return network.eval()


def _drawn(draw: Callable[[], Example], count: int, device: torch.device) -> list[Tensor]:
    """Return some examples' images (B, C, H, W) from 0 to 1, their targets, and what is known."""
    parts = zip(*(draw() for _ in range(count)), strict=True)
    images, *rest = (torch.from_numpy(np.stack(part)).to(device) for part in parts)
    return [images.float().mul_(1 / 255).permute(0, 3, 1, 2), *rest]


def _gradients(
    network: UNet, part: list[Tensor], weights: list[nn.Parameter]
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """Return the Dice loss, and the gradient of the whole loss in each of the weights."""
    images, targets, known = part
    with low_precision(images.device):
        torch.set_autocast_cache_enabled(False)  # All threads would share it.
        logits = network(images)
    guess, truth = logits.sigmoid() * known, targets * known
    # This has the gradient of the cross entropy, without its costly logarithms.
    entropy = (logits * (guess.detach() - truth)).mean()
    dice = 1 - 2 * (guess * truth).sum() / (guess.square().sum() + truth.square().sum() + 1)
    return dice.detach(), torch.autograd.grad(4 * entropy + dice, weights)
