"""Ridge regression with nested cross-validation, for very many responses to one design.

All that depends on the design alone is factorized once. A response then costs one product with
the design, and all penalties and blocks follow from that.
"""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

BLOCKS = 5  # of time, which are held out in turn
PENALTIES = np.logspace(-3, 2.25, 8)  # for each training row, with features of unit mean variance


class Fit(NamedTuple):
    """Sums over all held-out rows for C responses, and the weights that made the predictions.

    Attributes
    ----------
    cross, power
        (C,) the sum of prediction times response, and of the prediction's squares.
    weights
        (P, C) the mean over the blocks.
    penalty
        (C,) the median of the blocks' choices among `PENALTIES`.
    """

    cross: np.ndarray
    power: np.ndarray
    weights: np.ndarray
    penalty: np.ndarray


class _Training(NamedTuple):
    """A set of training rows: their (P, P) axes, and the (P, L) inverse variances along those."""

    axes: np.ndarray
    inverse: np.ndarray


class NestedRidge:
    """A centered (N, P) design whose rows are in order of time."""

    def __init__(self, design: np.ndarray, bounds: np.ndarray) -> None:
        self._design = design.astype(np.float32)
        self._blocks = [slice(*ends) for ends in pairwise(bounds)]
        grams = np.array([design[rows].T @ design[rows].astype(float) for rows in self._blocks])
        self._grams, count = grams.astype(np.float32), len(self._blocks)
        self._without: dict[tuple[int, ...], _Training] = {}
        for held in [*combinations(range(count), 1), *combinations(range(count), 2)]:
            variances, axes = np.linalg.eigh(np.delete(grams, held, axis=0).sum(0))
            penalties = PENALTIES * np.delete(np.diff(bounds), held).sum()
            inverse = 1 / (variances.clip(0)[:, None] + penalties)
            self._without[held] = _Training(axes.astype(np.float32), inverse.astype(np.float32))

    def fit(self, responses: np.ndarray, shifts: np.ndarray) -> Fit:
        """Fit centered (N, U) responses, rotated by each of S numbers of rows. C is S times U."""
        twice = np.concatenate([responses, responses], dtype=np.float32)
        products = np.array(
            [
                np.hstack([self._design[rows].T @ twice[shift:][rows] for shift in shifts])
                for rows in self._blocks
            ]
        )
        total, chosen = products.sum(0), self._choose(products)
        cross, power, weights = np.zeros(total.shape[1]), np.zeros(total.shape[1]), 0 * total
        for block, own in enumerate(products):
            axes, inverse = self._without[block,]
            fitted = axes @ (axes.T @ (total - own) * inverse[:, chosen[block]])
            cross += _dot(fitted, own)
            power += _dot(fitted, self._grams[block] @ fitted)
            weights += fitted / len(products)
        return Fit(cross, power, weights, np.median(PENALTIES[chosen], axis=0))

    def _choose(self, products: np.ndarray) -> np.ndarray:
        """Return each block's (C,) penalties, by holding out each of the others in turn too."""
        count, total = len(products), products.sum(0)
        gains = np.zeros((count, len(PENALTIES), total.shape[1]), np.float32)
        for pair in combinations(range(count), 2):
            axes, inverse = self._without[pair]
            held = axes.T @ products[list(pair)]
            trained = axes.T @ total - held.sum(0)
            for outer, inner, own in zip(pair[::-1], pair, held, strict=True):
                gram = axes.T @ self._grams[inner] @ axes
                gains[outer] += 2 * inverse.T @ (trained * own)
                for level, scale in enumerate(inverse.T):
                    gains[outer, level] -= _dot(trained, (scale[:, None] * gram * scale) @ trained)
        return gains.argmax(1)


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("pc,pc->c", one, other)
