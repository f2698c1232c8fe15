"""Identical keypoint detectors, trained for equally long on different examples."""

from collections.abc import Iterator, Sequence

import torch

from ethosplat.keypoints.detector import Detector
from ethosplat.keypoints.source import Target
from ethosplat.keypoints.training import (
    TrainingSet,
    draw_source,
    randomized,
    train_detector,
    translated,
)
from ethosplat.keypoints.translator import Translator

ARMS = ("raw", "appearance", "translate", "masks", "vary")
CPU = torch.device("cpu")


class Arms:
    """The label-free arms for one target. The last three are the values of ``keypoints.method``.

    ``raw`` is the synthetic mice as they are drawn. ``appearance`` repaints them with the
    translator's painter, and leaves out its warp.
    """

    def __init__(self, target: Target, iterations: int) -> None:
        self.target, self.iterations, self.real = target, iterations, target.patches[target.seen]
        self.source = draw_source(target, False, iterations, 0)
        torch.manual_seed(0)
        self.translator = Translator()
        self.translator.fit(self.source.patches, self.real, iterations, CPU)

    def training_set(self, arm: str) -> TrainingSet:
        """Make one arm's examples."""
        if arm == "raw":
            return TrainingSet(self.source, "colors", None, {})
        if arm == "appearance":
            painted = self.translator.translate(self.source, CPU, deform=False)[0]
            return TrainingSet(painted, "hard", None, {})
        if arm == "translate":
            return translated(self.source, self.translator, CPU)
        if arm == "masks":
            return randomized(self.source, None)
        return randomized(draw_source(self.target, True, self.iterations, 0), self.real)

    def detectors(self, arms: Sequence[str]) -> Iterator[tuple[str, Detector]]:
        """Train each arm in turn."""
        for arm in arms:
            yield arm, train_detector(self.training_set(arm), self.iterations, 0, CPU)
