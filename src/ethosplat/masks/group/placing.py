"""Placing chains on animals that have none, and mending chains that have gone astray.

Each remedy is a new start for the fit, which is kept if it then explains the outlines better.
"""

import warnings
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.optimize import linear_sum_assignment

from ethosplat.carve.agreement import GRID
from ethosplat.carve.scale import Scale
from ethosplat.masks.group import chains as geometry
from ethosplat.masks.group.fitting import Fit, fit_chains
from ethosplat.masks.group.outlines import Outlines

_COVERED = 0.4  # radii from a chain, within which a voxel is its animal's
_TOUCHING = 0.5  # radii between two chains, under which they may have split two bodies wrongly
_LEAST_SHARE = 0.4  # of the rig's animal's volume, for each of several chains in one hull
_CHAIN_COST = 4.0  # for each view, which a further chain must save
_BETTER = 1.5  # for each view, which a new start must save, so that like fits do not take turns
_TRIES = 3  # of k-means, for each number of bodies
_FEW = 10  # voxels, which give no axis
# Along the axes of two bodies' voxels, from the longest: the ways in which they are cut in two.
_CUTS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1]])


class Placer:
    """Tries new starts for one step's chains, whose usual ``shapes`` are (N, BALLS + 1).

    ``voxels`` (P, 3) are the hull of all the animals. They only suggest starts.
    """

    def __init__(
        self, outlines: Outlines, voxels: np.ndarray, shapes: np.ndarray, scale: Scale
    ) -> None:
        self._outlines, self._voxels, self._shapes, self._scale = outlines, voxels, shapes, scale
        self._views = outlines.matrices.shape[1]

    def improved(self, fit: Fit, troubled: np.ndarray) -> Fit:
        """Return the best fit that is found. The ``troubled`` (N,) chains may go elsewhere."""
        best = first = fit._replace(cost=self._fit(fit.chains).cost)
        lost = np.isnan(fit.chains[:, 0, 0])
        near = geometry.gaps_between(fit.chains) < _TOUCHING * self._scale.radius_mm
        choices = [lost, troubled | lost | near[troubled].any(0), lost | lost.any()]
        for free in np.unique(choices, axis=0):
            best = self._better(best, self._shared_out(fit.chains, free))
        for pair in combinations(range(len(lost)), 2):
            touch = geometry.gaps_between(best.chains)[pair] < _TOUCHING * self._scale.radius_mm
            if touch and (best is not first or troubled[[*pair]].any()):
                best = self._better(best, self._cut_anew(best.chains, [*pair]))
        if best is first:
            return fit
        # Each new chain goes to the slot whose old one is nearest.
        before, after = geometry.center_of(fit.chains), geometry.center_of(best.chains)
        moves = np.fmin(np.linalg.norm(before[:, None] - after, axis=2), self._scale.extent_mm)
        order = linear_sum_assignment(moves**2)[1]
        return Fit(best.chains[order], best.cost, best.misfit[order], best.outside[order])

    def _fit(self, start: np.ndarray) -> Fit:
        freedom = np.full(len(start), np.inf)
        return fit_chains(self._outlines, start, self._shapes, self._scale.radius_mm, freedom)

    def _better(self, fit: Fit, starts: Iterator[np.ndarray]) -> Fit:
        def cost(one: Fit) -> float:
            return one.cost + _CHAIN_COST * self._views * np.isfinite(one.chains[:, 0, 0]).sum()

        best = min(map(self._fit, starts), key=cost, default=fit)
        return best if cost(best) < cost(fit) - _BETTER * self._views else fit

    def _shared_out(self, chains: np.ndarray, free: np.ndarray) -> Iterator[np.ndarray]:
        """Yield starts in which any number of the ``free`` slots share what the others leave."""
        kept = np.where(free[:, None, None], np.nan, chains)
        left = geometry.distances_to(kept, self._voxels).min(0) > _COVERED * self._scale.radius_mm
        voxels, slots = self._voxels[left], np.flatnonzero(free)
        bodies = len(voxels) * (self._scale.extent_mm / GRID) ** 3 / self._scale.volume_mm3
        slots = slots[np.argsort(np.isnan(chains[slots, 0, 0]), kind="stable")]
        if len(slots):
            yield kept
        for count in range(1, min(len(slots), int(bodies / _LEAST_SHARE + 0.5)) + 1):
            tried = set[tuple[int, ...]]()
            for seed in range(_TRIES):
                with warnings.catch_warnings(action="ignore"):  # of a cluster that is left empty
                    labels = kmeans2(voxels, count, minit="++", rng=seed)[1]
                sizes = tuple(sorted(np.bincount(labels, minlength=count)))
                if sizes not in tried and sizes[0] > _FEW:
                    yield self._laid(kept, slots, [voxels[labels == k] for k in range(count)])
                tried.add(sizes)

    def _cut_anew(self, chains: np.ndarray, pair: list[int]) -> Iterator[np.ndarray]:
        """Yield starts in which two touching chains split their voxels in other ways."""
        distances = geometry.distances_to(chains, self._voxels)
        own = np.isin(distances.argmin(0), pair) & (distances.min(0) < 2 * self._scale.radius_mm)
        if len(voxels := self._voxels[own]) > 2 * _FEW:
            offsets = voxels - voxels.mean(0)
            offsets = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, ::-1]
            for way in _CUTS:
                halves = np.array_split(voxels[np.argsort(offsets @ way)], 2)
                yield self._laid(chains, np.array(pair), halves)

    def _laid(self, chains: np.ndarray, slots: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
        start = chains.copy()
        for slot, part in zip(slots, parts, strict=False):
            start[slot] = geometry.laid_through(part, self._shapes[slot])
        return start
