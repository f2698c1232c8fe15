"""Layers whose weights are rounded to 16 bits, and the tables that tell them their rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.fixedpoint.kernel import LANES, LEAST, MOST, TILE

ONE = 256  # steps to an activation of 1. They saturate at 128, and normalized ones stay under 20.
_MAX_SHIFT = 13  # bits of a weight's fraction. A 32-bit sum then holds outputs up to 1,024.


def aligned_zeros(size: int) -> np.ndarray:
    """Return int16 that start on a cache line, since a vector across two loads half as fast."""
    spare = np.zeros(size + 32, np.int16)
    return spare[-spare.ctypes.data % 64 // 2 :][:size]


def whole_lanes(channels: int) -> int:
    """Return the room that a row of so many outputs takes."""
    return channels + -channels % LANES


def tiled(inputs: np.ndarray, added: np.ndarray | int, outputs: np.ndarray) -> np.ndarray:
    """Return `multiply`'s places from (rows, T) and (rows,) ones. The last row fills its tile."""
    rows = np.column_stack([inputs, np.broadcast_to(added, outputs.shape), outputs])
    rows = rows[np.arange(len(rows) + -len(rows) % TILE).clip(max=len(rows) - 1)]
    return np.ascontiguousarray(rows.reshape(-1, TILE, rows.shape[1]).swapaxes(1, 2), np.int32)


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
        floor = 0 if relu else LEAST
        return cls(weights.astype(np.int16, "C"), biases.astype(np.int32), shift, floor)


def packed(steps: Sequence[tuple[Layer, np.ndarray]]) -> tuple[np.ndarray, ...]:
    """Join layers and their `tiled` places into `multiply`'s arguments after the memory."""
    sizes = [(len(own), *layer.weights.shape[:3], layer.shift, layer.floor) for layer, own in steps]
    weights = aligned_zeros(sum(layer.weights.size for layer, _ in steps))
    np.concatenate([layer.weights for layer, _ in steps], None, out=weights)
    places = np.concatenate([own for _, own in steps], None)
    return np.array(sizes), places, weights, np.concatenate([layer.biases for layer, _ in steps])
