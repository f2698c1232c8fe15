"""The frozen map from features to the embedding."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ethosplat.store.weights import load_weights, naming_damage, save_weights

COMPONENTS = 50
LEADING = 6  # of them, which are the leading principal components
MIN_STEPS = 256  # that leave the adversary some directions to give up
SHIPPED = Path(__file__).with_name("basis.safetensors")


class ProbeDistances(NamedTuple):
    """Features from every ``stride``-th Gaussian, turned forward by the weights ``facing``."""

    facing: np.ndarray
    stride: int


class RenderedViews(NamedTuple):
    """An older basis's features, from views of ``size`` pixels, which are gray without ``color``.

    ``distilled`` holds the weights of a network that stands in for ResNet-18, if one does.
    """

    size: int
    color: bool
    distilled: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Basis:
    """``(features - mean) @ weights``, and which ``features`` those are.

    Distances between embeddings follow those between features, less the nuisances.
    """

    mean: np.ndarray
    weights: np.ndarray
    features: ProbeDistances | RenderedViews

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Embed features (..., F) as (..., 50). NaN stays NaN."""
        return (features - self.mean) @ self.weights

    @property
    def method(self) -> str:
        """Which `embedding.method` it follows."""
        own = self.features
        fast = own.stride > 1 if isinstance(own, ProbeDistances) else own.distilled
        return "fast" if fast else "exact"

    def save(self, path: Path, info: Mapping[str, Any]) -> None:
        """Write a basis of probe distances with its provenance."""
        assert isinstance(self.features, ProbeDistances)
        arrays = {"mean": self.mean, "weights": self.weights, "facing": self.features.facing}
        save_weights(path, arrays, {**info, "stride": self.features.stride})

    @classmethod
    def load(cls, path: Path) -> Basis:
        """Invert `save`, or read an older basis."""
        arrays, info = load_weights(path)
        with naming_damage(path):
            mean, weights = arrays.pop("mean"), arrays.pop("weights").astype(np.float32)
            if "facing" in arrays:
                return cls(mean, weights, ProbeDistances(arrays["facing"], info["stride"]))
            return cls(mean, weights, RenderedViews(info["view_size"], info["color"], arrays))


def needs_resnet(path: Path) -> bool:
    """Tell whether a file is an older basis that has no network of its own."""
    if not path.exists():
        return False
    arrays, info = load_weights(path)
    return "view_size" in info and arrays.keys() == {"mean", "weights"}
