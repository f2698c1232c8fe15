"""The frozen linear map from features to the embedding."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ethosplat.store.weights import load_weights, naming_damage, save_weights

COMPONENTS = 50
MIN_STEPS = 256  # A quarter of it leaves the adversary some directions to give up.
SHIPPED = Path(__file__).with_name("basis.safetensors")


@dataclass(frozen=True)
class Basis:
    """``(features - mean) @ weights``, for features of views of ``view_size`` pixels.

    Components come in order of falling variance, and distances between embeddings approximate
    those between features, less the nuisances. ``distilled`` holds the weights of the network
    that learned to stand in for the features, if one did. Without ``color``, splats are gray.
    """

    mean: np.ndarray
    weights: np.ndarray
    view_size: int
    distilled: Mapping[str, np.ndarray] = field(default_factory=dict)
    color: bool = True

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Embed features (..., 5120) as (..., 50). NaN stays NaN."""
        return (features - self.mean) @ self.weights

    def save(self, path: Path, info: Mapping[str, Any], dtype: type = np.float32) -> None:
        """Write the basis with its provenance."""
        arrays = {"mean": self.mean, "weights": self.weights.astype(dtype), **self.distilled}
        save_weights(path, arrays, {**info, "view_size": self.view_size, "color": self.color})

    @classmethod
    def load(cls, path: Path) -> Basis:
        """Invert `save`."""
        arrays, info = load_weights(path)
        with naming_damage(path):
            mean, weights = arrays.pop("mean"), arrays.pop("weights").astype(np.float32)
            return cls(mean, weights, info["view_size"], arrays, info["color"])
