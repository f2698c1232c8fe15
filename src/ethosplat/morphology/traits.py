"""What the build code has to predict: the parts of the spectrum that poses change least.

A rodent squashes, so its spectrum does change with its pose, and nearly all the rest is its size.
Asked for plain eigenvalues, the build code learns size alone.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from sklearn.covariance import ledoit_wolf


class Traits(NamedTuple):
    """Linear discriminants of the log spectrum between bodies.

    Attributes
    ----------
    values
        (bodies, K) Each body's mean.
    growth
        (K,) What a body's values gain for each unit of the logarithm of its size.
    variance_ratio
        The log eigenvalues' variance between bodies over that within a body. Below 1, the
        spectrum tells more of pose than of build.
    """

    values: np.ndarray
    growth: np.ndarray
    variance_ratio: float


def find_traits(spectra: list[np.ndarray], count: int, resizing: float) -> Traits:
    """Take each body's (poses, eigenvalues) spectra.

    ``resizing`` is the standard deviation of the log size by which training will scale bodies.
    """
    logs = [np.log(own) for own in spectra]
    means = np.array([own.mean(0) for own in logs])
    within = ledoit_wolf(np.concatenate([own - own.mean(0) for own in logs]))[0]
    between = np.cov(means.T)
    # Eigenvalues go as the inverse square of size.
    varied = between + (2 * resizing) ** 2
    axes = eigh(varied, varied + within + 1e-8 * np.eye(len(within)))[1][:, ::-1][:, :count]
    ratio = np.trace(between) / max(np.trace(within), 1e-12)
    return Traits((means - means.mean(0)) @ axes, -2 * axes.sum(0), float(ratio))
