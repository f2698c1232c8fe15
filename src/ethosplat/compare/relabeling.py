"""The ways in which a design lets two groups' labels be shuffled.

A cage, litter or animal that lies in one group changes groups whole. Within one that holds both
groups, labels are shuffled and none leaves it. So an animal that is in both swaps its two values.
"""

import math
from collections import defaultdict
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.sparse.csgraph import connected_components

from ethosplat.compare.dots import Dots, indicators
from ethosplat.compare.permutation import RESAMPLES

_EXACT = 1e-9  # below which a number of about unit size is rounding error
_BATCH_VALUES = 1_000_000  # in memory at a time


class _Blocks(NamedTuple):
    """What changes groups whole: (dots, blocks) members, and each block's group and stratum."""

    members: np.ndarray
    second: np.ndarray
    strata: list[list[int]]

    @property
    def ways(self) -> int:
        return math.prod(math.comb(len(own), self.second[own].sum()) for own in self.strata)

    def labels(self, seed: int) -> np.ndarray:
        """Return (relabelings, blocks) ones for the second group: all if few, the true first."""
        if self.ways > RESAMPLES:
            labels, rng = np.tile(self.second, (RESAMPLES + 1, 1)), np.random.default_rng(seed)
            for own in self.strata:
                labels[1:, own] = rng.permuted(labels[1:, own], axis=1)
            return labels.astype(float)
        choices = (
            combinations(sorted(own, key=lambda k: ~self.second[k]), self.second[own].sum())
            for own in self.strata
        )
        chosen = np.array([sum(choice, ()) for choice in product(*choices)], int)
        labels = np.zeros((len(chosen), len(self.second)))
        np.put_along_axis(labels, chosen, 1, axis=1)
        return labels


class Relabeling(NamedTuple):
    """Two groups of a comparison, for a permutation test of other values than the measures.

    A ``table`` has a row for each recording, by name, and no unknown value. Recordings that it
    lacks are left out.
    """

    first: str
    second: str
    dots: Dots
    seed: int

    @property
    def recordings(self) -> list[str]:
        """Those of both groups."""
        return [name for dot in self.dots.recordings for animal in dot for name in animal]

    @property
    def least_p(self) -> float:
        """The smallest two-sided p that the relabelings allow."""
        blocks = self._blocks(self.dots)
        kinds = [(blocks.second[own].sum(), len(own)) for own in blocks.strata]
        mirrored = all(2 * count == size for count, size in kinds if 0 < count < size)
        return min(max((1 + mirrored) / blocks.ways, 1 / (RESAMPLES + 1)), 1)

    def means(self, table: pd.DataFrame) -> np.ndarray:
        """Return the groups' (2, features) means, adjusted, or NaN if a group has no recording."""
        dots, values = self._pooled(table)
        second = dots.groups == self.second
        if second.all() or not second.any():
            return np.full((2, table.shape[1]), np.nan)
        blocks = self._blocks(dots)
        reduce = self._reduction(dots, blocks)
        own = reduce @ second
        difference = own @ reduce @ values / max(own @ own, _EXACT)
        base = (values - np.outer(second, difference)).mean(axis=0)
        return np.stack([base, base + difference])

    def resample(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, float] | None:
        """Return the (features,) difference, (relabelings, features) t and its degrees of freedom.

        The first t is that of the true labels. Its error allows for unequal spread (HC2), so in
        the simplest designs it is Welch's t, or the paired one. None says that too few are left.
        """
        dots, values = self._pooled(table)
        if min((dots.groups == group).sum() for group in (self.first, self.second)) < 2:
            return None
        blocks = self._blocks(dots)
        reduce = self._reduction(dots, blocks)
        labels, values = blocks.labels(self.seed) @ (reduce @ blocks.members).T, reduce @ values
        room = np.square(reduce).sum(axis=1)
        if (freedom := room.sum() - 1) < 1 - _EXACT or labels[0] @ labels[0] < _EXACT:
            return None
        batches = -(-len(labels) * values.shape[1] // _BATCH_VALUES)
        t = np.concatenate([_t(own, values, room) for own in np.array_split(labels, batches)])
        return labels[0] @ values / (labels[0] @ labels[0]), t, float(freedom)

    def _pooled(self, table: pd.DataFrame) -> tuple[Dots, np.ndarray]:
        places, shares = {name: k for k, name in enumerate(table.index)}, []
        for dot in self.dots.recordings:
            animals = [rows for own in dot if (rows := [places[n] for n in own if n in places])]
            shares.append(np.zeros(len(table)))
            for rows in animals:
                shares[-1][rows] = 1 / len(rows) / len(animals)
        kept = np.any(shares, axis=1)
        return self.dots.take(kept), np.array(shares)[kept] @ table.to_numpy(float)

    def _blocks(self, dots: Dots) -> _Blocks:
        second = dots.groups == self.second
        own = indicators(list(zip(dots.units, dots.groups, strict=True)))
        clusters = np.hstack([own, *dots.random.values()]) > 0
        mixed = clusters[second].any(axis=0) & clusters[~second].any(axis=0)
        ties = clusters[:, ~mixed].astype(float)
        members = indicators(connected_components(ties @ ties.T)[1])
        strata = defaultdict[bytes, list[int]](list)
        for block, within in enumerate(members.T @ clusters[:, mixed] > 0):
            strata[within.tobytes()].append(block)
        return _Blocks(members, second @ members > 0, list(strata.values()))

    def _reduction(self, dots: Dots, blocks: _Blocks) -> np.ndarray:
        """Return (blocks, dots) weights that take out strata and covariates, and pool blocks."""
        strata = np.column_stack([blocks.members[:, own].sum(axis=1) for own in blocks.strata])
        basis = orth(np.hstack([strata, dots.nuisance()]), _EXACT)
        pooling = (blocks.members / np.sqrt(blocks.members.sum(axis=0))).T
        return pooling - pooling @ basis @ basis.T


def _t(labels: np.ndarray, values: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Regress (blocks, features) values on each row of labels. ``room`` is 1 less the leverage."""
    size = np.maximum(np.square(labels).sum(axis=1, keepdims=True), _EXACT)
    slope = labels @ values / size
    weights = labels**2 / np.maximum(room - labels**2 / size, 1e-3) / size**2
    variance = weights @ values**2 - 2 * slope * ((weights * labels) @ values)
    variance += slope**2 * (weights * labels**2).sum(axis=1, keepdims=True)
    return slope / np.sqrt(np.maximum(variance, 1e-6 * slope**2) + 1e-18) * (size > _EXACT)
