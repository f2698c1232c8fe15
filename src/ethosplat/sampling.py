"""Choosing a few steps that stand for a recording."""

from collections.abc import Callable, Sequence

import numpy as np

_BURST_STEPS = 8  # sampled steps that share one jump in the video
_BURST_GAP = 20  # steps between those of a burst, in which the pose changes

# They bound how far beyond its own steps a chunk's job looks, and so which fixes bear on it.
MAX_STRIDE = 8
"""The most steps between two detections in whole frames."""
NEIGHBORS = 2
"""The steps before and after each, which steady its masks."""
TRACKER_WINDOW = 50
"""The steps after which SAM2's video tracker starts afresh."""


def evenly(
    items: Sequence[int] | np.ndarray,
    count: int,
    rounding: Callable[[np.ndarray], np.ndarray] = np.round,
    endpoint: bool = True,
) -> np.ndarray:
    """Pick up to ``count`` evenly spaced items, from the first to the last.

    Without ``endpoint``, they begin ``count`` equal stretches instead. What a model learns depends
    on the ``rounding`` of places between two items, so each caller keeps to its own.
    """
    places = np.linspace(0, len(items) - endpoint, min(count, len(items)), endpoint)
    return np.asarray(items)[rounding(places).astype(int)]


def every_nth(items: Sequence[np.ndarray] | np.ndarray, most: int) -> np.ndarray:
    """Thin out items by the smallest whole stride that leaves at ``most`` so many."""
    return np.asarray(items[:: max(-(-len(items) // most), 1)])


def in_bursts(steps: Sequence[int] | np.ndarray, count: int) -> list[int]:
    """Pick up to ``count`` steps to decode, from end to end.

    In a long recording they come in short bursts, since every jump costs the decoding of a
    whole group of pictures.
    """
    if len(steps) <= count * 2 * _BURST_GAP or count < 4 * _BURST_STEPS:
        return evenly(steps, count).tolist()
    starts = evenly(range(len(steps) - _BURST_STEPS * _BURST_GAP + 1), count // _BURST_STEPS)
    rows = starts[:, None] + np.arange(_BURST_STEPS) * _BURST_GAP
    return np.asarray(steps)[rows.ravel()].tolist()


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
