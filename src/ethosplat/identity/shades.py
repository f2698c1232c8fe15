"""Telling a dark animal from a light one, which needs no learning and so no moving about."""

import numpy as np

from ethosplat.identity.looks import MOST_PER_S, Evidence, Looks
from ethosplat.identity.orders import orders, pairs

_PLAINLY = np.log(1.6)  # between two coats' brightness: far more than posture makes of one coat
_MOSTLY = 0.9  # of the time for which all are seen, in which they must differ by that much
_LEAST_S = 1.0  # for which all must have been seen


def plain_shades(looks: Looks) -> Evidence:
    """Number the animals from dark to light, and tell apart those whose coats plainly differ.

    A coat must be lighter both as it is and against its background. A shadow would change only the
    first, and a floor of another color only the second.
    """
    count = looks.seconds.shape[1]
    seconds = looks.seconds.min(1) * np.isfinite(looks.shades).all((1, 2))
    ranked = np.take_along_axis(looks.shades, looks.shades[..., :1].argsort(1), 1)
    differing = seconds @ (np.diff(ranked, axis=1).min(2) > _PLAINLY)
    kinds = np.append(0, np.cumsum(differing > max(_MOSTLY * seconds.sum(), _LEAST_S)))
    on_paths, wrong = kinds[np.argsort(orders(count), axis=1)], np.zeros((len(seconds), 1))
    for first, second in pairs(count):
        for dark, light in ((first, second), (second, first)):
            plain = (looks.shades[:, light] - looks.shades[:, dark]).min(1) > _PLAINLY
            seen = plain * np.minimum(looks.seconds[:, dark], looks.seconds[:, light])
            wrong = np.maximum(wrong, np.outer(seen, on_paths[:, dark] >= on_paths[:, light]))
    return Evidence(-MOST_PER_S * wrong, kinds)
