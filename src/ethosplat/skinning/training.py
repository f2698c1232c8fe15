"""Training a skin on points that are known to be inside or outside."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ethosplat.optimizer import Optimizer
from ethosplat.progress import Progress
from ethosplat.skinning.network import SkinNetwork
from ethosplat.skinning.poses import Poses

_POSES = 32  # in a batch
_POINTS = 48  # of each pose in a batch
_RATE = 1e-2  # the peak learning rate


class Examples(NamedTuple):
    """B poses, with (B, N, 3) points in the root's frame, and (B, N) whether each is inside."""

    poses: Poses
    points: Tensor
    inside: Tensor

    def to(self, device: torch.device) -> "Examples":
        """Move to a device."""
        return Examples(self.poses.to(device), self.points.to(device), self.inside.to(device))


def train(network: SkinNetwork, examples: Examples, iterations: int, seed: int) -> None:
    """Minimize the cross-entropy, on the device that holds both."""
    optimizer = Optimizer(network, _RATE, iterations)
    generator, device = torch.Generator().manual_seed(seed), examples.points.device
    count, points = examples.inside.shape
    progress = Progress("Learning the skin", iterations)
    for _ in range(iterations):
        rows = torch.randint(count, (_POSES, 1), generator=generator).to(device)
        picked = rows, torch.randint(points, (_POSES, _POINTS), generator=generator).to(device)
        logits = network(examples.points[picked], examples.poses.pick(rows[:, 0]))
        margins = torch.where(examples.inside[picked], -logits, logits)
        # The gradients of points that are right beyond doubt would be slow denormal numbers.
        optimizer.step(F.softplus(margins.clamp(min=-15)).mean())
        progress.advance()
