"""Layers whose weights are rounded to 16 bits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.fixedpoint.kernel import LANES, LEAST, MOST, multiply, tiled

ONE = 256  # steps to an activation of 1. They overflow at 128, and a U-Net's reach about 25.
_MAX_SHIFT = 13  # bits of a weight's fraction. A 32-bit sum then holds outputs up to 1,024.


def aligned(size: int) -> np.ndarray:
    """Return empty int16 that start on a cache line. A vector across two is slow to load."""
    spare = np.empty(size + 32, np.int16)
    return spare[-spare.ctypes.data % 64 // 2 :][:size]


def whole_lanes(channels: int) -> int:
    """Return the room that a row of so many outputs takes."""
    return channels + -channels % LANES


class Layer(NamedTuple):
    """One matrix and its biases, in the form that `multiply` takes."""

    weights: np.ndarray
    biases: np.ndarray
    shift: int
    floor: int

    @classmethod
    def rounded(cls, weights: np.ndarray, biases: np.ndarray, relu: bool) -> Layer:
        """Convert (outputs, T, run) weights, with runs of even length, and (outputs,) biases."""
        outputs, taps, run = weights.shape
        spare = whole_lanes(outputs) - outputs
        shift = int(np.log2(MOST / max(np.abs(weights).max(), MOST / 2**_MAX_SHIFT)))
        weights = np.pad(np.rint(weights * 2.0**shift), [(0, spare), (0, 0), (0, 0)])
        weights = weights.reshape(-1, LANES, taps, run // 2, 2).transpose(0, 2, 3, 1, 4)
        # The half makes the shift round to the nearest.
        biases = np.rint((np.pad(biases.astype(float), (0, spare)) * ONE + 0.5) * 2.0**shift)
        own = aligned(weights.size).reshape(weights.shape)
        own[...] = weights
        return cls(own, biases.astype(np.int32), shift, 0 if relu else LEAST)

    def sizes(self, places: np.ndarray) -> tuple[int, ...]:
        """Return its row of `multiply`'s ``layers``."""
        return len(places), *self.weights.shape[:3], self.shift, self.floor

    def __call__(
        self, source: np.ndarray, gather: np.ndarray | None = None, add: np.ndarray | None = None
    ) -> np.ndarray:
        """Map (M, run) int16 rows to as many, or the (N, T) that ``gather`` names to N rows.

        A row has room for `whole_lanes` of outputs, and so have those of ``add``.
        """
        rows, width = np.arange(len(source if gather is None else gather)), len(self.biases)
        inputs = (rows[:, None] if gather is None else gather) * source.shape[1]
        starts, result = rows * width, aligned(len(rows) * width)
        places = tiled(inputs, starts * (add is not None), starts)
        added = np.zeros(width, np.int16) if add is None else add.ravel()
        fixed = np.array([self.sizes(places)]), places.ravel(), self.weights.ravel(), self.biases
        multiply(source.ravel(), added, result, *fixed)
        return result.reshape(len(rows), width)


def packed(steps: Sequence[tuple[Layer, np.ndarray]]) -> tuple[np.ndarray, ...]:
    """Join layers and their `tiled` places into `multiply`'s last four arguments."""
    sizes = [layer.sizes(own) for layer, own in steps]
    weights = aligned(sum(layer.weights.size for layer, _ in steps))
    np.concatenate([layer.weights for layer, _ in steps], None, out=weights)
    places = np.concatenate([own for _, own in steps], None)
    return np.array(sizes), places, weights, np.concatenate([layer.biases for layer, _ in steps])
