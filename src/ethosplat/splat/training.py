"""Training through the renderer, with no 3D truth.

A hull always matches the silhouettes that carved it, so they can't show its phantom volume. Each
example is therefore carved without one camera and rendered into it, which teaches the network
to shrink the hull, and into an input view, which teaches it where not to.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ethosplat.carve.hull import Hull, carve
from ethosplat.carve.views import Views
from ethosplat.optimizer import Optimizer
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.rig.pinhole import ANIMAL, BACKGROUND
from ethosplat.splat.network import SplatNetwork

MIN_VIEWS = 2  # the fewest views that carve a hull
# At higher rates the network unlearns true shapes for those of the masks, shadows and all.
FINE_TUNING_RATE = 5e-5

_BATCH = 4  # hulls
_COLOR_WEIGHT = 0.5  # of the color's loss, beside the silhouette's
_MIN_AREA = 0.01  # of a view. One with less of the animal in it would swamp the batch.
_MAX_YAW = 0.4  # radians by which an example is turned
_MAX_LOG_ZOOM = 0.1  # by which it is zoomed
_MAX_SHIFT = 2.0  # voxels by which it is shifted


class Sample(NamedTuple):
    """One rig's training steps, with the body center's (B,) height above the floor in mm."""

    views: Views
    floor_height: Tensor
    voxel_mm: float

    def rows_with(self, views: int) -> np.ndarray:
        """Return the rows that have a floor height, and the animal in at least so many views."""
        shown = [int((masks == ANIMAL).flatten(1).any(1).sum()) for masks in self.views.masks]
        return np.flatnonzero((np.array(shown) >= views) & self.floor_height.isfinite().numpy())


class Example(NamedTuple):
    """One hull and the views that its Gaussians should match, with lengths in voxels.

    ``penalty`` is a further loss from the centers (N, 3) and opacities (N,), if more is known.
    """

    hull: Hull
    floor_height: float
    targets: Views
    penalty: Callable[[Tensor, Tensor], Tensor] | None = None


Draw = Callable[[np.random.Generator, torch.device], Example]


def loss(rgb: Tensor, alpha: Tensor, targets: Views) -> Tensor:
    """Return (1 - soft IoU) + 0.5 L1 for each view, (B, C), over the pixels that it sees.

    L1 sums the error of the premultiplied color, and divides by three times the mask's area.
    Target images are black outside their masks. What another animal hides is not seen.
    """
    animal = (targets.masks == ANIMAL).float()
    seen = animal + (targets.masks == BACKGROUND)
    area = animal.sum((2, 3))
    overlap = (alpha * animal).sum((2, 3))
    union = (alpha * seen).sum((2, 3)) + area - overlap
    errors = (rgb - targets.images / 255).abs().flatten(2, 3)
    error = (seen.flatten(2)[:, :, None] @ errors).sum((2, 3))
    least = _MIN_AREA * alpha[0, 0].numel()
    iou_loss = (union - overlap) / union.clamp(min=least)
    return iou_loss + _COLOR_WEIGHT * error / (3 * area.clamp(min=least))


class Trainer:
    """Trains a network in place. An iteration's draws depend only on the seed and its number."""

    def __init__(
        self, network: SplatNetwork, draw: Draw, rate: float, iterations: int, seed: int
    ) -> None:
        self.network, self._draw, self._seed = network.requires_grad_(), draw, seed
        self.optimizer = Optimizer(network, rate, iterations)

    def step(self) -> float:
        """Run the next iteration, and return its loss."""
        device = self.network.stem.weight.device
        rng = np.random.default_rng([self._seed, self.optimizer.done])
        hulls, heights, views, penalties = zip(
            *(self._draw(rng, device) for _ in range(_BATCH)), strict=True
        )
        targets = Views(*map(torch.cat, zip(*views, strict=True)))
        found: Gaussians = self.network(Hull.cat(hulls), torch.tensor(heights, device=device), 1.0)
        height, width = targets.masks.shape[2:]
        total = loss(*render(found, targets.viewmats, targets.intrinsics, width, height), targets)
        total = total.mean()
        for penalty, means, opacities in zip(penalties, found.means, found.opacities, strict=True):
            if penalty is not None:
                total = total + penalty(means, opacities) / _BATCH
        self.optimizer.step(total)
        return total.item()


def leaving_out(samples: Sequence[Sample]) -> Draw:
    """Draw examples from all rigs alike. The first target is the left-out view."""
    usable = [sample.rows_with(MIN_VIEWS + 1) for sample in samples]

    def draw(rng: np.random.Generator, device: torch.device) -> Example:
        rig = int(rng.integers(len(samples)))
        sample, row = samples[rig], rng.choice(usable[rig])
        views = sample.views.pick(slice(row, row + 1))
        order = rng.permutation(np.flatnonzero(views.used[0].numpy())).tolist()
        frame = jittered_frame(rng, sample.voxel_mm)
        views = in_frame(views, frame).to(device)
        hull = carve(views.pick(cameras=order[1:]), 1.0)
        height = (float(sample.floor_height[row]) + frame[2, 3]) / frame[2, 2]
        return Example(hull, float(height), views.pick(cameras=order[:2]))

    return draw


def jittered_frame(
    rng: np.random.Generator, voxel_mm: float, any_heading: bool = False
) -> np.ndarray:
    """Return a (4, 4) map into the body frame, from voxels of a slightly different one.

    That frame is turned, shifted, zoomed and mirrored. Either end may be the head, since a
    sample's heading has an arbitrary sign.
    """
    yaw = rng.uniform(-1, 1) * (math.pi if any_heading else _MAX_YAW)
    matrix = np.eye(4)
    matrix[:2, :2] = [[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]]
    matrix[:2, :2] *= rng.choice([-1, 1], 2)
    matrix[:3, 3] = rng.uniform(-_MAX_SHIFT, _MAX_SHIFT, 3)
    matrix[:3] *= voxel_mm * math.exp(rng.uniform(-_MAX_LOG_ZOOM, _MAX_LOG_ZOOM))
    return matrix


def in_frame(views: Views, frame: np.ndarray) -> Views:
    """Express the views' cameras in a `jittered_frame`, and in its voxels."""
    viewmats = views.viewmats @ torch.from_numpy(frame).float()
    viewmats[..., :3, :] /= frame[2, 2]
    return views._replace(viewmats=viewmats)
