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
    """The fit of U responses at S shifts, of which the first is none.

    Attributes
    ----------
    correlation
        (S, U) between each response and its held-out prediction. It is 0 if nothing is predicted.
    predictions
        (N, U) of the unshifted responses, each by the model that did not learn from its block.
    weights, penalty
        (P, U) those models' mean weights, and (U,) their median among `PENALTIES`.
    """

    correlation: np.ndarray
    predictions: np.ndarray
    weights: np.ndarray
    penalty: np.ndarray


class _Training(NamedTuple):
    """A set of training rows: their (P, P) axes, and the (P, L) inverse variances along those."""

    axes: np.ndarray
    inverse: np.ndarray


class NestedRidge:
    """A centered (N, P) design in order of time, and the (BLOCKS + 1,) bounds of its blocks."""

    def __init__(self, design: np.ndarray, bounds: np.ndarray) -> None:
        self._design = design.astype(np.float32)
        self._blocks = [slice(*ends) for ends in pairwise(bounds)]
        grams = np.array([design[rows].T @ design[rows] for rows in self._blocks])
        self._grams, count = grams.astype(np.float32), len(self._blocks)
        self._without: dict[tuple[int, ...], _Training] = {}
        for held in [*combinations(range(count), 1), *combinations(range(count), 2)]:
            variances, axes = np.linalg.eigh(np.delete(grams, held, axis=0).sum(0))
            penalties = PENALTIES * np.delete(np.diff(bounds), held).sum()
            inverse = 1 / (variances.clip(0)[:, None] + penalties)
            self._without[held] = _Training(axes.astype(np.float32), inverse.astype(np.float32))

    def fit(self, responses: np.ndarray, shifts: np.ndarray) -> Fit:
        """Fit centered (N, U) responses, rotated by each of (S,) numbers of rows."""
        twice, count = np.concatenate([responses] * 2, dtype=np.float32), responses.shape[1]
        products = np.array(
            [
                np.hstack([self._design[rows].T @ twice[shift:][rows] for shift in shifts])
                for rows in self._blocks
            ]
        )
        total, chosen = products.sum(0), self._choose(products)
        (cross, power), weights = np.zeros((2, total.shape[1])), []
        for block, own in enumerate(products):
            axes, inverse = self._without[block,]
            fitted = axes @ (axes.T @ (total - own) * inverse[:, chosen[block]])
            cross += _dot(fitted, own)
            power += _dot(fitted, self._grams[block] @ fitted)
            weights.append(fitted[:, :count])
        scale = power.reshape(-1, count) * (responses**2).sum(0)
        return Fit(
            cross.reshape(-1, count) / np.sqrt(np.where(scale > 0, scale, np.inf)),
            np.vstack(
                [self._design[k] @ own for k, own in zip(self._blocks, weights, strict=True)]
            ),
            np.mean(weights, axis=0),
            np.median(PENALTIES[chosen[:, :count]], axis=0),
        )

    def _choose(self, products: np.ndarray) -> np.ndarray:
        """Return each block's (S * U,) penalties, by holding out each of the others in turn too."""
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
