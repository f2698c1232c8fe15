"""A test of means that holds when two groups differ in spread.

Permuting animals assumes equal spread. Without it, a small, wide group whose few values happen to
lie close together passes for a finding, and among dozens of measures one does. Given the ratio of
the groups' standard deviations, Student's test is exact. So its p is averaged over the ratios that
the data allow, as in the Behrens-Fisher test. What the other measures say of the ratio counts too,
which saves most of the power where the spreads are alike.
"""

import numpy as np
from scipy.special import softmax, stdtr

# All are natural logarithms of the second group's standard deviation over the first's.
_RATIOS = np.linspace(-5, 5, 101)
_USUAL_RATIOS = np.linspace(-2.5, 2.5, 51)
_SCATTERS = np.array([0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5])  # of the measures' ratios about that
_ODD_SHARE = 0.15  # of measures, whose ratio has nothing to do with the others'
_LEAST_VARIANCE = 0.01  # of the other group's. A group of equal values is not taken to be certain.


def behrens_fisher_p(counts: np.ndarray, variances: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Return each measure's two-sided p, from both groups' (2, measures) moments and Welch's t.

    A measure without a t has no spread that could mislead, and gets 0.
    """
    p, known = np.zeros(len(t)), np.isfinite(t) & variances.any(axis=0)
    counts, variances = counts[:, known], variances[:, known]
    difference = np.abs(t[known]) * np.sqrt((variances / counts).sum(axis=0))
    variances = np.maximum(variances, _LEAST_VARIANCE * variances[::-1])
    (first, second), freedom = (counts - 1) * variances, counts.sum(axis=0) - 2
    squared = np.exp(2 * _RATIOS[:, None])
    pooled = (first + second / squared) / freedom
    student = difference / np.sqrt(pooled * (1 / counts[0] + squared / counts[1]))
    likelihood = softmax(-(counts[1] - 1) * _RATIOS[:, None] - freedom / 2 * np.log(pooled), axis=0)
    weights = likelihood * _prior(likelihood)
    p[known] = (weights * 2 * stdtr(freedom, -student)).sum(axis=0) / weights.sum(axis=0)
    return p


def _prior(likelihood: np.ndarray) -> np.ndarray:
    """Return (ratios, measures): what each measure's ratio may be, to judge by the others."""
    distances = (_RATIOS - _USUAL_RATIOS[:, None]) / _SCATTERS[:, None, None]
    priors = softmax(-(distances**2) / 2, axis=-1).reshape(-1, len(_RATIOS))
    priors = (1 - _ODD_SHARE) * priors + _ODD_SHARE / len(_RATIOS)
    fits = np.log(priors @ likelihood)
    return priors.T @ softmax(fits.sum(axis=1, keepdims=True) - fits, axis=0)


def holm(p: np.ndarray) -> np.ndarray:
    """Correct p values for their number by Holm's step-down method."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)
