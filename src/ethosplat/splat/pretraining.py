"""The recipe of the shipped splat network: ``python -m ethosplat.splat.pretraining``.

Each example is a synthetic animal in a random rig of two to six cameras, mostly with damaged masks
and a slightly wrong calibration. It is scored against its true silhouettes, mostly in cameras
outside that rig, and against its true surface.
"""

import argparse
import logging
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from ethosplat.carve.hull import carve
from ethosplat.carve.scale import Scale
from ethosplat.carve.views import Views
from ethosplat.progress import Progress
from ethosplat.rig.camera import Camera
from ethosplat.rig.pinhole import UNSEEN
from ethosplat.splat.body import DEPTH
from ethosplat.splat.model import PRETRAINED, load_network, run_training, save_network
from ethosplat.splat.network import SplatNetwork
from ethosplat.splat.training import Example, Trainer, in_frame, jittered_frame
from ethosplat.store.weights import load_info
from ethosplat.synthetic.creatures import creatures
from ethosplat.synthetic.faults import damage, with_shadow
from ethosplat.synthetic.specimens import SIZE, Specimen, rodents

_CAMERAS = 10  # around each specimen, from which its rigs are drawn
_RATE = 2e-3  # of learning
_RIG_SIZES = {2: 0.4, 3: 0.15, 4: 0.28, 5: 0.11, 6: 0.06}  # cameras, and how often
_MAX_COSINE = 0.87  # between the lines of sight of a pair, which must be 30 degrees apart
_TRUE_MASKS = 0.25  # of the examples
_SHADOWED = 0.35  # of the others, whose masks take in the floor under the belly
_ANY_HEADING = 0.25  # of the examples, since the track may mistake the body's long axis
_SURFACE_WEIGHT = 0.06  # of the loss for each voxel that Gaussians lie off their depth


class Recipe(NamedTuple):
    """How many posed mice and animals of other body plans to train on, and for how long."""

    rodents: int = 2000
    creatures: int = 3000
    iterations: int = 30000
    seed: int = 1001  # The benchmarks' animals come from seeds under 1000.


class RenderedSpecimen(NamedTuple):
    """A specimen's surface, and its RGBA images (C, S, S, 4) with their cameras."""

    surface: KDTree
    normals: np.ndarray
    images: np.ndarray
    cameras: list[Camera]
    floor_height: float
    voxel_mm: float

    @classmethod
    def of(cls, specimen: Specimen, cameras: list[Camera]) -> "RenderedSpecimen":
        """Draw a specimen in each camera."""
        surface = KDTree(specimen.vertices[::2], balanced_tree=False)
        images = np.stack([specimen.draw(camera) for camera in cameras])
        voxel_mm = Scale(np.nan, specimen.extent_mm).voxel_mm
        normals = specimen.normals[::2].copy()
        return cls(surface, normals, images, cameras, specimen.floor_height, voxel_mm)

    def views(self, chosen: list[int], severity: float | None, rng: np.random.Generator) -> Views:
        """Return some views: true ones, or with faults of a ``severity`` from 0 to 1."""
        images, masks, viewmats, intrinsics = [], [], [], []
        shadowed = severity is not None and rng.random() < _SHADOWED
        for camera, rgba in ((self.cameras[k], self.images[k]) for k in chosen):
            alpha, matrix = np.ascontiguousarray(rgba[..., 3]), camera.matrix.copy()
            matrix[:2, 2] += 0.5
            mask, rgb = (alpha > 127).view(np.uint8), cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
            if severity is not None:
                mask = damage(alpha, severity, rng).view(np.uint8)
                if shadowed and rng.random() < 0.7:
                    mask = with_shadow(mask, int(rng.integers(2, 13)), rng)
                matrix[:2, 2] += rng.normal(0, severity, 2)
                # Exposure differs between cameras, and a mask's excess shows the arena.
                behind = cv2.cvtColor(255 - alpha, cv2.COLOR_GRAY2RGB)
                gain = np.exp(rng.normal(0, 0.3 * severity))
                rgb = cv2.addWeighted(rgb, gain, behind, rng.uniform(0, 0.7), 0)
            images.append(cv2.copyTo(rgb, mask))
            if severity is not None and rng.random() < 0.06:
                mask[rng.integers(SIZE // 2, SIZE * 3 // 4) :] = UNSEEN
            masks.append(mask)
            pose = np.column_stack([camera.rotation, camera.translation])
            viewmats.append(np.vstack([pose, [0, 0, 0, 1]]).astype(np.float32))
            intrinsics.append(matrix.astype(np.float32))
        fields = images, masks, viewmats, intrinsics
        return Views(*(torch.from_numpy(np.stack(field)[None]) for field in fields))

    def distance(self, frame: np.ndarray, first: int, means: Tensor, opacities: Tensor) -> Tensor:
        """Penalize every fourth Gaussian, in the voxels of ``frame``, for lying off the skin."""
        rows = torch.arange(first, int((opacities > 0).sum()), 4, device=means.device)
        matrix = torch.from_numpy(frame).to(means)
        points = means[rows] @ matrix[:3, :3].T + matrix[:3, 3]
        nearest = self.surface.query(points.detach().cpu().numpy(), eps=0.3)[1]
        skin, normals = (points.new_tensor(a[nearest]) for a in (self.surface.data, self.normals))
        depths = ((skin - points) * normals).sum(1) / frame[2, 2]
        return _SURFACE_WEIGHT * (depths - DEPTH).abs().sum() / max(len(rows), 1)


def _draw(bank: list[RenderedSpecimen], rng: np.random.Generator, device: torch.device) -> Example:
    count = rng.choice(list(_RIG_SIZES), p=list(_RIG_SIZES.values()))
    while True:
        rendered, order = bank[rng.integers(len(bank))], rng.permutation(_CAMERAS).tolist()
        first, second = (rendered.cameras[k].rotation[2] for k in order[:2])
        if count > 2 or abs(first @ second) < _MAX_COSINE:
            break
    frame = jittered_frame(rng, rendered.voxel_mm, rng.random() < _ANY_HEADING)
    severity = None if rng.random() < _TRUE_MASKS else rng.random()
    inputs = in_frame(rendered.views(order[:count], severity, rng), frame).to(device)
    targets = in_frame(rendered.views([order[0], *order[-2:]], None, rng), frame).to(device)
    height = (rendered.floor_height + frame[2, 3]) / frame[2, 2] + rng.normal(0, 1.2)
    penalty = partial(rendered.distance, frame, int(rng.integers(4)))
    return Example(carve(inputs, 1.0), float(height), targets, penalty)


def pretrain(network: SplatNetwork, recipe: Recipe, checkpoint: Path) -> SplatNetwork:
    """Train a network on synthetic animals."""
    seed, bank = recipe.seed, []
    rng = np.random.default_rng(seed)
    progress = Progress("filming", recipe.rodents + recipe.creatures)
    for specimen in chain(rodents(recipe.rodents, seed), creatures(recipe.creatures, seed)):
        bank.append(RenderedSpecimen.of(specimen, [specimen.camera(rng) for _ in range(_CAMERAS)]))
        progress.advance()
    trainer = Trainer(network, partial(_draw, bank), _RATE, recipe.iterations, seed)
    return run_training(trainer, f"{recipe} {len(network.unets)}", checkpoint)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in Recipe()._asdict().items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("-o", "--output", type=Path, default=PRETRAINED)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    recipe = Recipe(*(getattr(options, name) for name in Recipe._fields))
    torch.manual_seed(recipe.seed)
    start = load_network(options.start, torch.device("cpu")) if options.start else SplatNetwork()
    info = recipe._asdict() | {"start": options.start and load_info(options.start)}
    draft = options.output.with_suffix(".checkpoint")
    save_network(options.output, pretrain(start, recipe, draft).half(), info)
    draft.unlink(missing_ok=True)
