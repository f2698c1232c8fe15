"""The shifted null, the test of one model against another, and the correction across units."""

import numpy as np
from scipy.stats import false_discovery_control, wilcoxon

MOST_SHIFTS = 99
LEAST_SHIFTS = 19  # with which a p-value can reach 0.05
SHIFT_S = 3.0  # at least, between two, so that a true response is gone after one
LEVEL = 0.05
STRETCHES = 20  # of time, in which two models are compared


def even_shifts(rows: int, bin_s: float) -> np.ndarray:
    """Return 0, and then shifts that divide the circle of ``rows`` bins evenly.

    None is left out for being near 0. An unrelated unit then ranks anywhere among its shifts with
    equal chance, however slowly it changes. A recording that is too short gets 0 alone.
    """
    count = min(int(rows * bin_s / SHIFT_S), MOST_SHIFTS + 1)
    return np.arange(count) * rows // count if count > LEAST_SHIFTS else np.zeros(1, int)


def significance(statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (U,) p and q of the first of (S, U) statistics among the others.

    The p-value is the rank among a unit's own shifts. That is too coarse to correct across
    hundreds of units. So each unit's statistics are standardized, its rank among all units' shifts
    is corrected by Benjamini and Hochberg's method, and q is that or p, whichever is larger.
    """
    p, q = np.full((2, statistics.shape[1]), np.nan)
    tested = np.isfinite(statistics).all(0)
    if len(statistics) > 1 and tested.any():
        own = statistics[:, tested]
        p[tested] = (own >= own[0]).mean(0)
        spread = own.std(0)
        scores = (own - own.mean(0)) / np.where(spread > 0, spread, 1)
        pooled = np.sort(scores[1:], axis=None)
        above = len(pooled) - np.searchsorted(pooled, scores[0])
        q[tested] = np.maximum(corrected((above + 1) / (len(pooled) + 1)), p[tested])
    return p, q


def gain_p(gains: np.ndarray) -> np.ndarray:
    """Return the (U,) p that a model predicts better, from its (N, U) gains on held-out rows.

    Shifts cannot test that, since they also undo what the other model predicts.
    """
    sums = np.array([own.sum(0) for own in np.array_split(gains, STRETCHES)])
    return wilcoxon(sums, zero_method="zsplit", alternative="greater", method="exact").pvalue


def corrected(p: np.ndarray) -> np.ndarray:
    """Return Benjamini and Hochberg's q for (U,) p-values. Unknown ones stay so."""
    q, known = p.copy(), np.isfinite(p)
    q[known] = false_discovery_control(p[known])
    return q
