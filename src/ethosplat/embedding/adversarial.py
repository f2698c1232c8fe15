"""Adversarial PCA, in closed form."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import eigh

_MAX_RANK = 300  # principal components to choose from. Later ones hold only the sample's noise.


def adversarial_pca(
    features: np.ndarray, nuisances: Iterable[tuple[np.ndarray, float]], scores: int
) -> tuple[np.ndarray, np.ndarray]:
    """Reduce features by PCA, and then to the ``scores`` that best rebuild them but not nuisances.

    The scores minimize the share of the features' variance that they fail to rebuild, plus each
    nuisance's weight times the share of its variance that they explain.

    Parameters
    ----------
    features
        (steps, F).
    nuisances
        Pairs of (steps, K) values, such as the heading's cosine and sine, and their weight.

    Returns
    -------
    mean, weights
        (F,) and (F, scores), in order of falling variance.
    """
    mean = features.mean(0, dtype=np.float64)
    centered, count = features - mean, features.shape[1]
    leading = max(count - _MAX_RANK, 0), count - 1
    variances, axes = eigh(centered.T @ centered, subset_by_index=leading)
    variances = variances.clip(0)

    # The floor keeps directions in which a still animal never varied from being blown up.
    floor = 1e-6 * variances.sum() + 1e-12
    whiten = 1 / np.sqrt(variances + floor)
    gain = np.diag(variances**2) / (variances.sum() + floor)
    for values, weight in nuisances:
        leak = axes.T @ (centered.T @ values)
        gain -= weight * leak @ leak.T / (len(values) * values.var(0).sum() + 1e-12)
    encoder = whiten[:, None] * np.linalg.eigh(whiten[:, None] * gain * whiten)[1][:, -scores:]
    # Give the scores the lengths of what they rebuild, and turn them onto their principal axes.
    rotation, lengths, _ = np.linalg.svd(encoder.T * variances, full_matrices=False)
    encoder = encoder @ rotation * lengths
    encoder = encoder @ np.linalg.eigh(encoder.T * variances @ encoder)[1][:, ::-1]
    return mean.astype(np.float32), (axes @ encoder).astype(np.float32)
