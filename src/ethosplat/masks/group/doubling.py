"""Telling one large animal that holds two chains from two animals that touch.

Two chains of the usual size fit a large body better than one does. But one chain that may grow to
the body's size fits it about as well. It seldom does so for two bodies, and is then very large.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ethosplat.carve.scale import Scale
from ethosplat.masks.group import chains as geometry
from ethosplat.masks.group.fitting import Fit, fit_chains
from ethosplat.masks.group.outlines import Outlines

_SAVING = 4.0  # of the cost for each view, which a second chain seldom saves on one body
_LARGEST = 2.4  # times the usual chain's volume. A larger body is a huddle, however smooth.
_SURELY_ONE = 0.8  # of the volume of both chains' own shapes, which two animals would fill
_GROWTHS = 4  # fits, before each of which the one chain takes the size that it has reached


class Doubled(NamedTuple):
    """Two ``slots`` whose chains seem to share one body, and the ``fit`` with one chain on it.

    It is ``sure`` if the body is too small to be both of their animals.
    """

    slots: list[int]
    fit: Fit
    sure: bool


def find_doubled(
    outlines: Outlines, chains: np.ndarray, shapes: np.ndarray, scale: Scale
) -> Doubled | None:
    """Return the first two touching chains, of ``shapes`` (N, BALLS + 1), that one can replace."""
    usual, gaps = geometry.usual_shape(scale), geometry.gaps_between(chains)
    volumes, free = _volume(shapes / usual), np.full(len(chains), np.inf)
    for kept, spare in combinations(np.argsort(-volumes, kind="stable").tolist(), 2):
        if gaps[kept, spare] > 0:
            continue
        slots, start, grown = [kept, spare], chains.copy(), shapes.copy()
        start[kept] = geometry.laid_through(chains[slots, :, :3].reshape(-1, 3), shapes[kept])
        start[spare] = np.nan
        for _ in range(_GROWTHS):
            grown[[kept]] = geometry.plain_shape(geometry.shape_of(start[[kept]]), usual)
            one = fit_chains(outlines, start, grown, scale.radius_mm, free)
            start = one.chains
        saving = one.cost - fit_chains(outlines, chains, shapes, scale.radius_mm, free).cost
        volume = _volume(geometry.shape_of(one.chains[kept]) / usual)
        if saving < _SAVING * outlines.matrices.shape[1] and volume < _LARGEST:
            return Doubled(slots, one, bool(volume < _SURELY_ONE * volumes[slots].sum()))
    return None


def _volume(factors: np.ndarray) -> np.ndarray:
    """Return how many times the usual chain's volume follows from factors on its shape."""
    return factors[..., :-1].mean(-1) ** 2 * factors[..., -1]
