"""Independent sights of a pair of paths, and the test of whether a score tells them apart.

Two animals that sit still look the same from step to step, whether or not they look alike. So
a pair's time is counted in bouts, in each of which both have moved on.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import wilcoxon

from ethosplat.identity.looks import Looks
from ethosplat.identity.orders import orders

_MOVED = 2.0  # radii that each body must travel in a bout
_LEAST_S = 0.75  # for which both must be seen well in it
_LINKED = 0.1  # the probability of a trade, up to which two bouts count as the same two animals
_LEAST_LAG = 2  # bouts between two that are compared, since neighbors share a posture
_CHANCE = 0.002  # that like animals pass the test: 9 agreements out of 9 do
_LEAST_SHARE = 0.25  # of a score's variance that must last. A role or a habit can explain less.
_SHARED_ERRORS = 2.0  # neighboring bouts that count as one


class Bouts(NamedTuple):
    """One pair of paths in W windows.

    Attributes
    ----------
    numbers
        (W,) Each window's bout.
    shares
        (W,) How much of a whole bout's evidence each window holds.
    """

    numbers: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, looks: Looks, pair: tuple[int, int]) -> "Bouts":
        """Divide a pair's windows."""
        seconds, places = looks.seconds[:, pair].min(1), looks.places[:, pair]
        ends = np.zeros(len(seconds), bool)
        origin, moved, lasted = None, np.zeros(2, bool), 0.0
        for window in np.flatnonzero(seconds):
            origin = places[window] if origin is None else origin
            moved |= ((places[window] - origin) ** 2).sum(1) > _MOVED**2
            lasted += seconds[window]
            if lasted >= _LEAST_S and moved.all():
                ends[window], origin, moved, lasted = True, places[window], ~moved, 0.0
        numbers = np.cumsum(ends) - ends
        return cls(numbers, seconds / np.maximum(np.bincount(numbers, seconds), _LEAST_S)[numbers])


def comparisons(
    looks: Looks, pair: tuple[int, int], bouts: Bouts, changes: np.ndarray, folds: np.ndarray
) -> list[tuple[slice, slice]]:
    """Match bouts with an earlier one of their fold that motion says shows the same two animals.

    The two must have changed sides in between, so that what belongs to a place disagrees.
    """
    count = looks.seconds.shape[1]
    risks = changes[:, (orders(count)[:, pair] != pair).any(1)].sum(1)
    breaks, risk = np.diff(folds, prepend=-1) != 0, 0.0
    for window, more in enumerate(risks):
        breaks[window] |= risk + more > _LINKED
        risk = 0.0 if breaks[window] else risk + more
    starts = np.flatnonzero(breaks | (np.diff(bouts.numbers, prepend=-1) != 0))
    stops, runs = np.append(starts[1:], len(folds)), np.cumsum(breaks)[starts]
    between = np.nan_to_num(looks.places[:, pair[0]] - looks.places[:, pair[1]])
    sides = np.add.reduceat(between * bouts.shares[:, None], starts)
    sides /= np.linalg.norm(sides, axis=1, keepdims=True) + 1e-9
    matched = []
    for later, first in enumerate(np.searchsorted(runs, runs)):
        turns = sides[first : max(later - _LEAST_LAG + 1, first)] @ sides[later]
        if len(turns) and turns.min() < 0:
            earlier = first + turns.argmin()
            matched.append(
                (slice(starts[earlier], stops[earlier]), slice(starts[later], stops[later]))
            )
    return matched


class Worth(NamedTuple):
    """What a score is worth for two animals: its ``mean``, and the weight that it has earned."""

    mean: float
    weight: float


def worth(scores: np.ndarray) -> Worth:
    """Judge a score by its values (K, 2) in matched bouts, without knowing who is who.

    The part of it that belongs to the animals has one sign in both, and the rest has either. The
    test goes by signed ranks, so that a faint score's sign counts for little.
    """
    products = scores.prod(1)
    if not products.any() or wilcoxon(products, alternative="greater").pvalue > _CHANCE:
        return Worth(0, 0)
    lasting, whole = products.mean() - products.std() / np.sqrt(len(products)), (scores**2).mean()
    if lasting < _LEAST_SHARE * whole:
        return Worth(0, 0)
    mean = float(np.sqrt(lasting))
    return Worth(mean, mean / max(whole - lasting, 1e-6 * whole) / _SHARED_ERRORS)
