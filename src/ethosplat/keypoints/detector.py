"""A small U-Net from a patch to a heatmap of each keypoint, with sub-pixel peaks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ethosplat.compute import low_precision
from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints.patches import INSIDE_ALPHA, SIZE, as_tensor
from ethosplat.keypoints.source import MIRRORED, LabeledPatches
from ethosplat.networks import dump_state, load_state
from ethosplat.optimizer import Optimizer
from ethosplat.progress import Progress
from ethosplat.store.weights import load_weights, naming_damage, save_weights

_STRIDE = 4  # pixels in a heatmap's cell
_SIGMA = 0.65  # cells, the standard deviation of a target heatmap
_NEAR = 1.6  # cells around the peak that place a point: its eight neighbors
_BATCH = 16  # patches
_RATE = 6e-3  # the peak learning rate

Augment = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""Changes a batch of images, and moves its keypoints along."""


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Detector(nn.Module):
    """``reads`` is ``colors``, ``silhouettes`` alone, or colors within ``hard`` silhouettes.

    A ``pooled`` detector's 3D points are fitted to neighboring steps too. That is frozen with the
    weights, so that all of a model's recordings stay comparable.
    """

    cells: Tensor

    def __init__(self, reads: str = "colors", pooled: bool = True) -> None:
        super().__init__()
        self.reads, self.pooled, widths = reads, pooled, (40, 64, 96)
        self.stem = nn.Sequential(
            nn.Conv2d(4, 16, 4, 2, 1), nn.ReLU(inplace=True), _layer(16, 40, 2)
        )
        self.told = nn.Linear(6, sum(widths))  # Reads the `body_axes`.
        self.place = nn.Parameter(torch.zeros(40, SIZE // _STRIDE, SIZE // _STRIDE).flatten())
        self.down = nn.ModuleList([nn.Identity(), _layer(40, 64, 2), _layer(64, 96, 2)])
        self.across = nn.ModuleList(_layer(width, width) for width in widths)
        self.narrow = nn.ModuleList([nn.Conv2d(64, 40, 1), nn.Conv2d(96, 64, 1)])
        self.up = nn.ModuleList(_layer(width, width) for width in widths)
        self.head = nn.Conv2d(40, 3 * len(NAMES), 1)
        ticks = torch.arange(SIZE // _STRIDE) + 0.5
        self.register_buffer("cells", torch.cartesian_prod(ticks, ticks).flip(1), persistent=False)

    def forward(self, images: Tensor, axes: Tensor) -> tuple[Tensor, Tensor]:
        """Return (B, K, cells) log heatmaps, and each cell's (B, K, cells, 2) vote, in cells."""
        if self.reads != "colors":
            inside = (images[:, 3:] > INSIDE_ALPHA).float()
            images = torch.cat([images[:, :3] * inside * (self.reads == "hard"), inside], 1)
        with low_precision(images.device):
            # The root brings out the little contrast that a black coat has.
            hidden = self.stem(images.sqrt().contiguous(memory_format=torch.channels_last))
            hidden, levels = hidden + self.place.view(hidden.shape[1:]), []
            hints = self.told(axes)[..., None, None].split([40, 64, 96], 1)
            for down, across, hint in zip(self.down, self.across, hints, strict=True):
                hidden = across(down(hidden) + hint)
                levels.append(hidden)
            hidden = hidden + self.up[2](hidden)
            for k in (1, 0):
                hidden = F.interpolate(self.narrow[k](hidden), scale_factor=2) + levels[k]
                hidden = hidden + self.up[k](hidden)
            output = self.head(hidden)
        output = output.float().flatten(2).unflatten(1, (-1, 3))
        return output[:, :, 0].log_softmax(-1), self.cells + output[:, :, 1:].mT

    @torch.no_grad()
    def detect(self, patches: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (N, K, 2) pixels, and the (N, K) share of each heatmap that lies around them."""
        device, found = self.cells.device, []
        length = 512 if device.type == "cuda" else 32
        for rows in (slice(k, k + length) for k in range(0, len(patches), length)):
            heat, locations = self(
                as_tensor(patches[rows], device), torch.tensor(axes[rows], device=device)
            )
            near = (self.cells - self.cells[heat.argmax(-1), None]).norm(dim=-1) < _NEAR
            weights = (heat.exp() * near)[..., None]
            points = _STRIDE * (weights * locations).sum(2) / weights.sum(2)
            found.append(torch.cat([points, weights.sum(2)], -1).cpu().numpy())
        values = np.concatenate(found or [np.zeros((0, len(NAMES), 3), np.float32)])
        return values[..., :2], values[..., 2]

    def fit(
        self, examples: LabeledPatches, iterations: int, augment: Augment | None = None
    ) -> None:
        """Train on examples and their mirror images. Points outside the patch are ignored."""
        device, optimizer = self.cells.device, Optimizer(self.train(), _RATE, iterations)
        progress = Progress("Training the keypoint detector", iterations)
        for done in range(iterations):
            rows = torch.randint(len(examples.patches), (_BATCH,)).numpy()
            images = as_tensor(examples.patches[rows], device)
            axes, points = (torch.from_numpy(values[rows]).to(device) for values in examples[1:])
            if augment:
                images, points = augment(images, points)
            if done % 2:
                images, points = images.flip(-1), points[:, MIRRORED]
                points[..., 0], axes[:, ::3] = SIZE - points[..., 0], -axes[:, ::3]
            known = ((points > 0) & (points < SIZE)).all(-1)
            true = points.nan_to_num()[:, :, None] / _STRIDE
            wanted = (-(self.cells - true).square().sum(-1) / (2 * _SIGMA**2)).softmax(-1)
            heat, locations = self(images, axes)
            losses = (wanted * ((locations - true).abs().sum(-1) - heat)).sum(-1)
            optimizer.step((losses * known).sum() / known.sum().clamp(min=1))
            progress.advance()
        self.eval()

    def save(self, path: Path, info: dict[str, Any]) -> None:
        """Write the weights with their provenance."""
        own = {"reads": self.reads, "pooled": self.pooled, "keypoint_names": NAMES}
        save_weights(path, dump_state(self), info | own)


def load_detector(path: Path, device: torch.device) -> Detector:
    """Invert `Detector.save`."""
    arrays, info = load_weights(path)
    with naming_damage(path):
        detector = Detector(info["reads"], info.get("pooled", False))
        return load_state(detector, arrays, path).to(device).eval()
