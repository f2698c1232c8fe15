"""A fitted behavior model, and how it reads a recording of an animal that it has never seen.

Build and coat shift an animal's features by an offset of its own. Subtracting the recording's
mean would remove that, but would also make an animal that only grooms look average. So the model
guesses each step's behavior first, takes as the offset how far the steps lie from what is typical
of *those* behaviors, and classifies again without it.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from ethosplat.behavior.features import Features
from ethosplat.behavior.sample import spread
from ethosplat.behavior.windows import window_mean
from ethosplat.store.weights import load_weights, save_weights

_OFFSET_STEPS = 5000
OFFSET_ROUNDS = 4


@dataclass(frozen=True)
class Model:
    """Two linear classifiers over standardized features.

    Attributes
    ----------
    center, scale
        (columns,) What standardizes the features.
    typical
        (behaviors, columns) Each behavior's mean, free of offsets.
    rough, fine
        (columns + 1, behaviors) Weights, with the intercepts last. The rough ones are for
        features that still hold their offset.
    temperature
        () What the log odds are divided by, so that confidence holds on unseen animals.
    """

    center: np.ndarray
    scale: np.ndarray
    typical: np.ndarray
    rough: np.ndarray
    fine: np.ndarray
    temperature: np.ndarray

    def standardize(self, features: np.ndarray) -> np.ndarray:
        """Scale (steps, columns) features. An unknown one becomes average."""
        return np.nan_to_num((features[:, : len(self.center)] - self.center) / self.scale)

    def offset(self, standard: np.ndarray) -> np.ndarray:
        """Estimate the (columns,) offset of one recording from its standardized features."""
        scores = logits(standard, self.rough)
        for _ in range(OFFSET_ROUNDS):
            offset = np.median(standard - softmax(scores, axis=1) @ self.typical, axis=0)
            scores = logits(standard - offset, self.fine)
        return offset

    def predict(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Return each step's behavior and its probability: -1 and NaN on invalid steps."""
        valid = features.valid
        if not valid.any():
            return np.full(len(valid), -1), np.full(len(valid), np.nan)
        rows = spread(np.flatnonzero(valid), _OFFSET_STEPS)
        offset = self.offset(self.standardize(features.at(rows)))
        chances = np.empty((len(valid), len(self.typical)), np.float32)
        for block, values in features.blocks():
            scores = logits(self.standardize(values) - offset, self.fine)
            chances[block] = softmax(scores / self.temperature, axis=1)
        chances[~valid] = np.nan
        for column in chances.T:
            column[:] = window_mean(column[:, None], features.time_s, features.window_s / 2)[:, 0]
        behavior, confidence = chances.argmax(axis=1), chances.max(axis=1)
        return np.where(valid, behavior, -1), np.where(valid, confidence, np.nan)

    def save(self, path: Path, info: dict[str, Any]) -> None:
        """Write the model with its provenance."""
        save_weights(path, vars(self), info)

    @classmethod
    def load(cls, path: Path) -> tuple[Model, dict[str, Any]]:
        """Invert `save`."""
        arrays, info = load_weights(path)
        return cls(**arrays), info


def logits(standard: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Apply one of a model's classifiers, giving (steps, behaviors) log odds."""
    return standard @ weights[:-1] + weights[-1]
