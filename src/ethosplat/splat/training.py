"""Training through the renderer, with no 3D truth.

A hull always matches the silhouettes that carved it, so they can't show its phantom volume. Most
examples are therefore carved without one camera and rendered into it, which teaches the network
to shrink the hull, and into input views, which teach it where not to.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ethosplat.carve.hull import Hull, carve
from ethosplat.carve.views import Views
from ethosplat.render.renderer import render
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.splat.network import SplatNetwork

MIN_VIEWS = 2  # the fewest views that carve a hull

_BATCH = 2
_LEARNING_RATE, _WARMUP, _MAX_GRADIENT = 3e-3, 30, 0.5
_COLOR_WEIGHT = 0.5
_LEAVE_OUT = 0.85  # the share of examples that are carved without one camera
_LEFT_OUT_WEIGHT = 0.5  # that camera's share of such an example's loss
_MAX_YAW, _MAX_LOG_ZOOM, _MAX_SHIFT = 0.4, 0.1, 2.0  # radians, -, voxels


class Sample(NamedTuple):
    """One rig's training steps, with the body center's (B,) height above the floor in mm."""

    views: Views
    floor_height: Tensor
    voxel_mm: float

    @property
    def usable(self) -> np.ndarray:
        """The rows that have a floor height, and the animal in enough views to carve."""
        shown = [int((masks == ANIMAL).flatten(1).any(1).sum()) for masks in self.views.masks]
        return np.flatnonzero((np.array(shown) >= MIN_VIEWS) & self.floor_height.isfinite().numpy())


def loss(rgb: Tensor, alpha: Tensor, targets: Views) -> Tensor:
    """Return (1 - soft IoU) + 0.5 L1 for each view, (B, C), over the pixels that it sees.

    L1 sums the error of the premultiplied color, and divides by three times the mask's area.
    """
    seen, animal = targets.masks != UNSEEN, targets.masks == ANIMAL
    area = animal.sum((2, 3))
    overlap = (alpha * animal).sum((2, 3))
    union = (alpha * seen).sum((2, 3)) + area - overlap
    error = ((rgb - targets.images * (animal / 255)[..., None]).abs().sum(-1) * seen).sum((2, 3))
    # A view with little of the animal in it would otherwise swamp the batch.
    least = 0.01 * alpha[0, 0].numel()
    iou_loss = (union - overlap) / union.clamp(min=least)
    return iou_loss + _COLOR_WEIGHT * error / (3 * area.clamp(min=least))


class Trainer:
    """Trains a new network. An iteration's draws depend only on the seed and on its number."""

    def __init__(
        self, samples: Sequence[Sample], iterations: int, seed: int, device: torch.device
    ) -> None:
        self.iterations, self.done = iterations, 0
        self._samples = [(sample, sample.usable) for sample in samples]
        self._seed, self._device = seed, device
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network = SplatNetwork().to(device)
        self._optimizer = torch.optim.Adam(self.network.parameters(), betas=(0.9, 0.99), fused=True)

    def step(self) -> float:
        """Run the next iteration, on the next rig in turn, and return its loss."""
        rng = np.random.default_rng([self._seed, self.done])
        sample, rows = self._samples[self.done % len(self._samples)]
        voxel_mm = sample.voxel_mm * math.exp(rng.uniform(-_MAX_LOG_ZOOM, _MAX_LOG_ZOOM))
        examples = [
            _draw(sample, row, voxel_mm, rng, self._device) for row in rng.choice(rows, _BATCH)
        ]
        hulls, heights, views = zip(*examples, strict=True)
        targets = Views(*map(torch.cat, zip(*views, strict=True)))
        gaussians = self.network(Hull.cat(hulls), torch.cat(heights), voxel_mm)
        height, width = targets.masks.shape[2:]
        rgb, alpha = render(gaussians, targets.viewmats, targets.intrinsics, width, height)
        first, second = loss(rgb, alpha, targets).mean(0)
        total = _LEFT_OUT_WEIGHT * first + (1 - _LEFT_OUT_WEIGHT) * second

        self._optimizer.zero_grad()
        total.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT, foreach=True)
        rate = min((self.done + 1) / _WARMUP, 1) * (1 - self.done / self.iterations)
        self._optimizer.param_groups[0]["lr"] = _LEARNING_RATE * rate
        self._optimizer.step()
        self.done += 1
        return total.item()

    def state(self) -> dict[str, np.ndarray]:
        """Return everything that `restore` needs to go on exactly from here."""
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for index, moments in self._optimizer.state_dict()["state"].items():
            tensors |= {f"adam/{index}/{name}": value for name, value in moments.items()}
        arrays = {name: value.cpu().numpy().copy() for name, value in tensors.items()}
        return arrays | {"done": np.array(self.done)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Invert `state`."""
        self.done = int(state["done"])
        names = self.network.state_dict()
        self.network.load_state_dict({n: torch.tensor(state[f"network/{n}"]) for n in names})
        saved = self._optimizer.state_dict()
        for key in state:
            if key.startswith("adam/"):
                _, index, name = key.split("/")
                saved["state"].setdefault(int(index), {})[name] = torch.tensor(state[key])
        self._optimizer.load_state_dict(saved)


def _draw(
    sample: Sample, row: int, voxel_mm: float, rng: np.random.Generator, device: torch.device
) -> tuple[Hull, Tensor, Views]:
    """Return a step's hull, its floor height, and two targets: first the left-out view, if any."""
    views = sample.views.pick(slice(row, row + 1))
    order = rng.permutation(np.flatnonzero(views.used[0].numpy())).tolist()
    leave_out = rng.random() < _LEAVE_OUT and len(order) > MIN_VIEWS
    jitter = _jitter(rng, voxel_mm)
    views = views._replace(viewmats=views.viewmats @ jitter).to(device)
    hull = carve(views.pick(cameras=order[1:] if leave_out else order), voxel_mm)
    height = sample.floor_height[row : row + 1] + jitter[2, 3]
    return hull, height.float().to(device), views.pick(cameras=order[:2])


def _jitter(rng: np.random.Generator, voxel_mm: float) -> Tensor:
    """Return a (4, 4) map into the body frame from one that is turned, shifted and mirrored.

    Either end may be the head, since a sample's heading has an arbitrary sign.
    """
    yaw = rng.uniform(-_MAX_YAW, _MAX_YAW)
    matrix = np.eye(4)
    matrix[:2, :2] = [[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]]
    matrix[:2, :2] *= rng.choice([-1, 1], 2)
    matrix[:3, 3] = rng.uniform(-_MAX_SHIFT, _MAX_SHIFT, 3) * voxel_mm
    return torch.from_numpy(matrix).float()
