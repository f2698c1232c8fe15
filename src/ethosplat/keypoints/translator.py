"""Deformation-aware translation (Li et al., CVPR 2020), from unpaired patches.

A warp learns to give synthetic silhouettes the real ones' shapes, and a painter learns to fill a
silhouette as the real animal does. Keypoints follow the warp.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ethosplat.keypoints import warp
from ethosplat.keypoints.patches import INSIDE_ALPHA, SIZE, as_patches, as_tensor
from ethosplat.keypoints.source import LabeledPatches
from ethosplat.optimizer import Guard
from ethosplat.progress import Progress

_BATCH = 8  # patches of each kind
_REPLAYED = 50  # earlier fakes that a discriminator keeps
_SMOOTHNESS = 3.0  # the weight of the local warp's roughness in the loss
_LOCAL_DRIFT = 1e-2  # that of its mean shift
_AFFINE_DRIFT = 1.0  # that of the affine map's mean shift
_REALISM = 1e-5  # that of the painter's adversarial loss, beside 1 for its colors


class Painter(nn.Module):
    """A U-Net from (B, 1, SIZE, SIZE) silhouettes to their RGB."""

    def __init__(self) -> None:
        super().__init__()
        widths = [1, 16, 32, 48, 64, 64]
        self.down = nn.ModuleList(nn.Conv2d(a, b, 4, 2, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(b, max(a, 3), 4, 2, 1) for a, b in pairwise(widths)
        )

    def forward(self, masks: Tensor) -> Tensor:
        """Return premultiplied RGBA."""
        levels = [masks]
        for layer in self.down:
            levels.append(F.leaky_relu(layer(levels[-1]), 0.2))
        hidden = levels.pop()
        for layer in list(self.up)[:0:-1]:
            hidden = F.leaky_relu(layer(hidden), 0.2) + levels.pop()
        return torch.cat([torch.sigmoid(self.up[0](hidden)) * masks, masks], 1)


class Discriminator:
    """A least-squares PatchGAN that also trains on earlier fakes."""

    def __init__(
        self, channels: int, layers: int, rate: float, iterations: int, device: torch.device
    ) -> None:
        widths = pairwise([channels, *(16 * 2**k for k in range(layers))])
        stack = [m for a, b in widths for m in (nn.Conv2d(a, b, 4, 2, 1), nn.LeakyReLU(0.2))]
        self._network = nn.Sequential(*stack, nn.Conv2d(8 * 2**layers, 1, 3, padding=1)).to(device)
        self._optimizer = torch.optim.Adam(self._network.parameters(), rate, (0.5, 0.999))
        self._guard = Guard(self._network, iterations)
        self._earlier = torch.zeros(0, channels, SIZE, SIZE, device=device)

    def learn(self, real: Tensor, fake: Tensor) -> None:
        """Take one step toward telling them apart."""
        pool = torch.cat([fake.detach(), self._earlier])
        pool = pool[pool.flatten(1).isfinite().all(1)]  # A spoiled fake would be replayed for long.
        self._earlier = pool[torch.randperm(len(pool))[:_REPLAYED]]
        mixed = torch.cat([real, fake.detach()[::2], self._earlier[: len(fake) // 2]])
        scores = self._network.requires_grad_()(mixed)
        loss = (scores[: len(real)] - 1).square().mean() + scores[len(real) :].square().mean()
        if self._guard.backward(loss):
            self._optimizer.step()

    def loss(self, fake: Tensor) -> Tensor:
        """Return how far fakes are from passing as real."""
        return (self._network.requires_grad_(False)(fake) - 1).square().mean()


def silhouette(images: Tensor) -> Tensor:
    """Threshold the last channel, and let gradients pass as if it had not been."""
    alpha = images[:, -1:]
    return (alpha > INSIDE_ALPHA).float() + (alpha - alpha.detach())


class Translator(nn.Module):
    """The warp and the painter."""

    def __init__(self) -> None:
        super().__init__()
        self.warp, self.painter = warp.Warp(), Painter()

    def fit(
        self, source: np.ndarray, real: np.ndarray, iterations: int, device: torch.device
    ) -> None:
        """Learn from synthetic and real patches. The painter's loss does not reach the warp."""
        shapes = Discriminator(1, 4, 1e-3, iterations, device)
        looks = Discriminator(4, 1, 2e-4, iterations, device)
        rates = [(self.warp, 2e-4), (self.painter, 2e-3)]
        groups = [{"params": part.parameters(), "lr": rate} for part, rate in rates]
        optimizer = torch.optim.Adam(groups, betas=(0.5, 0.999))
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda k: min(1, 2 - 2 * k / iterations)
        )
        identity = warp.affine_grid(torch.zeros(1, 2, 3, device=device))
        guard, progress = Guard(self, iterations), Progress("Learning to translate", iterations)
        for _ in range(iterations):
            synthetic, filmed = (
                as_tensor(pool[torch.randint(len(pool), (_BATCH,))], device)
                for pool in (source, real)
            )
            changes, local = self.warp(synthetic)
            shape = silhouette(warp.sample(synthetic[:, 3:], warp.compose(changes, local)))
            true, shift = silhouette(filmed), local - identity
            painted, fake = self.painter(torch.cat([true, shape.detach()[:2]])).split([_BATCH, 2])
            loss = (
                shapes.loss(shape)
                + _SMOOTHNESS * (shift.diff(dim=1).abs().mean() + shift.diff(dim=2).abs().mean())
                + _LOCAL_DRIFT * shift.mean(0).square().mean()
                + _AFFINE_DRIFT * (warp.affine_grid(changes).mean(0) - identity).square().mean()
                + (painted - filmed * true)[:, :3].abs().mean()
                + _REALISM * looks.loss(fake)
            )
            if guard.backward(loss):
                optimizer.step()
            schedule.step()
            shapes.learn(true, shape)
            looks.learn((filmed * true)[:2], fake)
            progress.advance()

    @torch.no_grad()
    def translate(
        self, source: LabeledPatches, device: torch.device, deform: bool = True
    ) -> tuple[LabeledPatches, np.ndarray, float]:
        """Return the repainted examples, their patches before repainting, and the folded share."""
        parts, folds = [], []
        for start in range(0, len(source.patches), 64):
            images = as_tensor(source.patches[start : start + 64], device)
            points = torch.from_numpy(source.points[start : start + 64]).to(device)
            if deform:
                grid = warp.compose(*self.warp(images))
                images, points = warp.sample(images, grid), warp.move_points(points, grid)
                folds.append(warp.folded_share(grid))
            painted = self.painter(silhouette(images))
            parts.append((as_patches(painted), as_patches(images), points.cpu().numpy()))
        patches, warped, moved = map(np.concatenate, zip(*parts, strict=True))
        return LabeledPatches(patches, source.axes, moved), warped, float(np.mean(folds or [0]))
