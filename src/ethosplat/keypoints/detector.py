"""A small U-Net from a patch to a heatmap of each keypoint, with sub-pixel peaks."""

from collections.abc import Callable
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ethosplat.compute import in_fixed_point, low_precision
from ethosplat.fixedpoint.images import Map, Program, Runner
from ethosplat.fixedpoint.layers import ONE, whole_lanes
from ethosplat.io.poses.rodent import NAMES
from ethosplat.keypoints.patches import INSIDE_ALPHA, SIZE, as_tensor
from ethosplat.keypoints.source import MIRRORED, LabeledPatches
from ethosplat.networks import dump_state, load_state
from ethosplat.optimizer import Optimizer
from ethosplat.progress import Progress
from ethosplat.side_by_side import for_each
from ethosplat.store.weights import load_weights, naming_damage, save_weights

_WIDTHS = (40, 64, 96)  # channels in cells of 4, 8 and 16 pixels
_FINER = 2  # than other activations in fixed point, so that an image keeps its 256 levels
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
    near: Tensor

    def __init__(self, reads: str = "colors", pooled: bool = True) -> None:
        super().__init__()
        self.reads, self.pooled = reads, pooled
        self.stem = nn.Sequential(
            nn.Conv2d(4, 16, 4, 2, 1), nn.ReLU(inplace=True), _layer(16, 40, 2)
        )
        self.told = nn.Linear(6, sum(_WIDTHS))  # Reads the `body_axes`.
        self.place = nn.Parameter(torch.zeros(40, SIZE // _STRIDE, SIZE // _STRIDE).flatten())
        self.down = nn.ModuleList([nn.Identity(), _layer(40, 64, 2), _layer(64, 96, 2)])
        self.across = nn.ModuleList(_layer(width, width) for width in _WIDTHS)
        self.narrow = nn.ModuleList([nn.Conv2d(64, 40, 1), nn.Conv2d(96, 64, 1)])
        self.up = nn.ModuleList(_layer(width, width) for width in _WIDTHS)
        self.head = nn.Conv2d(40, 3 * len(NAMES), 1)
        ticks = torch.arange(SIZE // _STRIDE) + 0.5
        self.register_buffer("cells", torch.cartesian_prod(ticks, ticks).flip(1), persistent=False)
        near = (self.cells - self.cells[:, None]).norm(dim=-1) < _NEAR
        self.register_buffer("near", near.float(), persistent=False)
        self._program: tuple[Runner, list[Map], Map] | None = None

    def forward(self, images: Tensor, axes: Tensor) -> tuple[Tensor, Tensor]:
        """Return (B, K, cells) log heatmaps, and each cell's (B, K, cells, 2) vote, in cells."""
        self._program = None  # The weights may be about to change.
        return self._heatmaps(self._in_floating_point(images, axes))

    def _in_floating_point(self, images: Tensor, axes: Tensor) -> Tensor:
        """Return the head's output."""
        with low_precision(images.device):
            hidden = self.stem(self._inputs(images).contiguous(memory_format=torch.channels_last))
            hidden, levels = hidden + self.place.view(hidden.shape[1:]), []
            hints = self.told(axes)[..., None, None].split(_WIDTHS, 1)
            for down, across, hint in zip(self.down, self.across, hints, strict=True):
                hidden = across(down(hidden) + hint)
                levels.append(hidden)
            hidden = hidden + self.up[2](hidden)
            for k in (1, 0):
                hidden = F.interpolate(self.narrow[k](hidden), scale_factor=2) + levels[k]
                hidden = hidden + self.up[k](hidden)
            return self.head(hidden)

    def _inputs(self, images: Tensor) -> Tensor:
        if self.reads != "colors":
            inside = (images[:, 3:] > INSIDE_ALPHA).float()
            images = torch.cat([images[:, :3] * inside * (self.reads == "hard"), inside], 1)
        return images.sqrt()  # The root brings out the little contrast that a black coat has.

    def _in_fixed_point(self, images: Tensor, axes: Tensor) -> tuple[Tensor, Tensor]:
        """Return what `forward` does."""
        self._program = run, maps, last = self._program or self._new_program()
        hints = self.told(axes)[:, None, None].split(_WIDTHS, -1)
        place = self.place.view(_WIDTHS[0], SIZE // _STRIDE, -1).movedim(0, -1)
        given = _FINER * self._inputs(images).movedim(1, -1), place + hints[0], *hints[1:]
        memory, outputs = run.new_memory(), self.head.out_channels
        found = np.empty((len(images), outputs, last.height, last.width), np.float32)
        whole = ((values * ONE).round().short().numpy() for values in given)
        for k, inputs in enumerate(zip(*whole, strict=True)):
            for where, values in zip(maps, inputs, strict=True):
                where.within(memory)[..., : values.shape[-1]] = values
            try:
                run(memory)
                found[k] = last.within(memory)[..., :outputs].transpose(2, 0, 1)
            except OverflowError:
                output = self._in_floating_point(images[k, None], axes[k, None])
                found[k] = ONE * output[0].float().numpy()
        return self._heatmaps(torch.from_numpy(found) / ONE)

    def _new_program(self) -> tuple[Runner, list[Map], Map]:
        """Repeat `forward`'s layers. Return too where the image and the hints go, and the head."""
        program, sides = Program({}), (SIZE // _STRIDE, 1, 1)
        image = program.map(SIZE, SIZE, 4)
        hints = [program.map(n, n, whole_lanes(k)) for n, k in zip(sides, _WIDTHS, strict=True)]
        hidden, levels = program.convolve(self.stem[:2], image, gain=1 / _FINER), []
        halving = self.stem[2], *self.down[1:]
        for down, across, hint in zip(halving, self.across, hints, strict=True):
            hidden = program.convolve(across, program.convolve(down, hidden, hint))
            levels.append(hidden)
        hidden = program.convolve(self.up[2], hidden, hidden)
        for k in (1, 0):
            hidden = program.convolve(self.narrow[k], hidden, levels[k], enlarge=2)
            hidden = program.convolve(self.up[k], hidden, hidden)
        head = program.convolve(self.head, hidden)
        return program.finished(), [image, *hints], head

    def _heatmaps(self, output: Tensor) -> tuple[Tensor, Tensor]:
        output = output.float().flatten(2).unflatten(1, (-1, 3))
        return output[:, :, 0].log_softmax(-1), (output[:, :, 1:] + self.cells.T.contiguous()).mT

    @torch.no_grad()
    def detect(self, patches: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (N, K, 2) pixels, and the (N, K) share of each heatmap that lies around them."""
        device, found = self.cells.device, []
        length = 512 if device.type == "cuda" else 32
        network = self._in_fixed_point if in_fixed_point(device) and not self.training else self
        for rows in (slice(k, k + length) for k in range(0, len(patches), length)):
            heat, locations = network(
                as_tensor(patches[rows], device), torch.tensor(axes[rows], device=device)
            )
            weights = heat.exp() * F.embedding(heat.argmax(-1), self.near)
            share = weights.sum(-1, keepdim=True)
            points = _STRIDE * (weights[:, :, None] * locations.mT).sum(-1) / share
            found.append(torch.cat([points, share], -1).cpu().numpy())
        values = np.concatenate(found or [np.zeros((0, len(NAMES), 3), np.float32)])
        return values[..., :2], values[..., 2]

    def fit(
        self, examples: LabeledPatches, iterations: int, augment: Augment | None = None
    ) -> None:
        """Train on examples and their mirror images. Points outside the patch are ignored.

        With two threads, one draws the next batch meanwhile.
        """
        optimizer = Optimizer(self.train(), _RATE, iterations)
        progress = Progress("Training the keypoint detector", iterations)

        def learn(
            images: Tensor, axes: Tensor, true: Tensor, wanted: Tensor, known: Tensor
        ) -> None:
            heat, locations = self(images, axes)
            losses = (wanted * ((locations.mT - true).abs().sum(2) - heat)).sum(-1)
            optimizer.step((losses * known).sum() / known.sum().clamp(min=1))

        batch = self._draw(examples, augment, False)
        for done in range(iterations):
            drawing = partial(self._draw, examples, augment, done % 2 == 0)
            _, batch = for_each(call, [partial(learn, *batch), drawing])
            progress.advance()
        self.eval()

    def _draw(self, examples: LabeledPatches, augment: Augment | None, mirror: bool) -> Any:
        """Return images, axes, (B, K, 2, 1) points in cells, their heatmaps, and the known."""
        device, rows = self.cells.device, torch.randint(len(examples.patches), (_BATCH,)).numpy()
        images = as_tensor(examples.patches[rows], device)
        axes, points = (torch.from_numpy(values[rows]).to(device) for values in examples[1:])
        if augment:
            images, points = augment(images, points)
        if mirror:
            images, points = images.flip(-1), points[:, MIRRORED]
            points[..., 0], axes[:, ::3] = SIZE - points[..., 0], -axes[:, ::3]
        true = points.nan_to_num()[..., None] / _STRIDE
        squares = (self.cells.T.contiguous() - true).square().sum(2)
        wanted = (-squares / (2 * _SIGMA**2)).softmax(-1)
        return images, axes, true, wanted, ((points > 0) & (points < SIZE)).all(-1)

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
