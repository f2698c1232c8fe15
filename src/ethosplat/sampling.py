"""Choosing a few steps that stand for a recording."""

from collections.abc import Sequence

import numpy as np

_BURST, _BURST_GAP = 8, 20

# They bound how far beyond its own steps a chunk's job looks, and so which fixes bear on it.
MAX_STRIDE = 8
"""The most steps between two looks at whole frames."""
TRACKER_WINDOW = 50
"""The steps after which SAM2's video tracker starts afresh."""


def spread(steps: Sequence[int] | np.ndarray, count: int) -> list[int]:
    """Pick up to ``count`` steps from end to end.

    In a long recording they come in short bursts, since every jump costs the decoding of a
    whole group of pictures.
    """
    if len(steps) <= count * 2 * _BURST_GAP or count < 4 * _BURST:
        rows = np.linspace(0, len(steps) - 1, min(count, len(steps))).round()
    else:
        starts = np.linspace(0, len(steps) - _BURST * _BURST_GAP, count // _BURST).round()
        rows = (starts[:, None] + np.arange(_BURST) * _BURST_GAP).ravel()
    return [int(steps[int(row)]) for row in rows]


def most_varied(features: np.ndarray, count: int) -> list[int]:
    """Pick up to ``count`` rows, each as unlike those before it as possible."""
    centered = features - features.mean(0)
    products = centered @ centered.T
    squares = np.diag(products)
    distances = squares[:, None] + squares - 2 * products
    chosen = [int(squares.argmin())]
    while len(chosen) < min(count, len(features)):
        gaps = distances[chosen].min(0)
        gaps[chosen] = -np.inf
        chosen.append(int(gaps.argmax()))
    return chosen
