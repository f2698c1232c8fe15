"""The ways to make labeled examples that pass for the real animal, and a detector from them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ethosplat.keypoints import warp
from ethosplat.keypoints.detector import Augment, Detector
from ethosplat.keypoints.flaws import repainted
from ethosplat.keypoints.patches import as_patches, as_tensor
from ethosplat.keypoints.source import LabeledPatches, Target, render_source, tailed_share
from ethosplat.keypoints.translator import Translator

_SHOWN = 8  # examples in the report's picture
_EXAMPLES_PER_ITERATION = 5  # so that each is trained on about three times
_MOST_EXAMPLES = 40_000  # which take 650 MB


class TrainingSet(NamedTuple):
    """What a detector trains on, with a few examples after each stage, by the stage's name."""

    examples: LabeledPatches
    reads: str
    augment: Augment | None
    stages: dict[str, LabeledPatches]
    folded_share: float | None = None


def draw_source(target: Target, varied: bool, iterations: int, seed: int) -> LabeledPatches:
    """Draw enough synthetic examples for so many iterations of the detector."""
    count = np.clip(_EXAMPLES_PER_ITERATION * iterations, _SHOWN, _MOST_EXAMPLES)
    return render_source(target, tailed_share(target, varied), count, varied, seed)


def translated(source: LabeledPatches, translator: Translator, device: torch.device) -> TrainingSet:
    """Deform and repaint as the translator has learned to."""
    examples, warped, folded = translator.translate(source, device)
    stages = {
        "synthetic": source,
        "warped": examples._replace(patches=warped),
        "repainted": examples,
    }
    return TrainingSet(examples, "hard", None, {k: _first(v) for k, v in stages.items()}, folded)


def randomized(source: LabeledPatches, real: np.ndarray | None) -> TrainingSet:
    """Deform at random, and repaint at random in the colors of ``real`` patches, or not at all."""
    shown, device = _first(source), torch.device("cpu")
    deform = partial(_deformed, strength=0.8 if real is None else 0.5)
    images, points = deform(as_tensor(shown.patches, device), torch.from_numpy(shown.points))
    stages = {
        "synthetic": shown,
        "warped": LabeledPatches(as_patches(images), shown.axes, points.numpy()),
    }
    if real is None:
        return TrainingSet(source, "silhouettes", deform, stages)
    colors = torch.from_numpy(real[..., :3].sum((1, 2)) / real[..., 3:].sum((1, 2))).float()
    painted = as_patches(repainted(images, points, colors))
    stages["repainted"] = stages["warped"]._replace(patches=painted)

    def augment(images: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        images, points = deform(images, points)
        return repainted(images, points, colors), points

    return TrainingSet(source, "colors", augment, stages)


def make_training_set(
    target: Target, method: str, iterations: int, seed: int, device: torch.device
) -> TrainingSet:
    """Make the training set of one ``keypoints.method``."""
    source = draw_source(target, method == "vary", iterations, seed)
    real = target.patches[target.seen]
    torch.manual_seed(seed)
    if method == "translate":
        translator = Translator().to(device)
        translator.fit(source.patches, real, iterations, device)
        return translated(source, translator, device)
    return randomized(source, real if method == "vary" else None)


def train_detector(
    training_set: TrainingSet, iterations: int, seed: int, device: torch.device
) -> Detector:
    """Train a detector."""
    torch.manual_seed(seed)
    detector = Detector(training_set.reads).to(device)
    detector.fit(training_set.examples, iterations, training_set.augment)
    return detector


def _first(examples: LabeledPatches) -> LabeledPatches:
    """Take one view each of the first poses."""
    stride = max(len(examples.patches) // _SHOWN, 1)
    return LabeledPatches(*(values[::stride][:_SHOWN].copy() for values in examples))


def _deformed(images: Tensor, points: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    grid = warp.random_grid(len(images), strength, images.device)
    return warp.sample(images, grid), warp.move_points(points, grid)
