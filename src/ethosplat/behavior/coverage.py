"""Whether a recording's steps are like any that the motifs were fitted to.

Every valid step gets a motif, however unlike all of them it is. So the motifs keep how far their
own steps lay from them, and a recording with many steps beyond that fits badly.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

POOR_FIT = 0.3  # of a recording's valid steps. With more unfamiliar ones, the user is told.
_FAMILIAR = 0.95  # of the steps that the motifs were fitted to
_RIDGE = 0.3  # times the mean variance within a motif, so that faint columns decide nothing


@dataclass(frozen=True)
class Coverage:
    """The region of standardized features that the motifs cover.

    Attributes
    ----------
    motif_means, whitening
        (motifs, columns) and (columns, columns). The latter evens out the spread within a motif.
    familiar_within
        () The whitened distance from the nearest motif, beyond which a step is unfamiliar.
    """

    motif_means: np.ndarray
    whitening: np.ndarray
    familiar_within: np.ndarray

    def unfamiliar(self, aligned: np.ndarray) -> float:
        """Return the share of some steps that are like no motif."""
        distances = _distances(aligned, self.motif_means, self.whitening)
        return float(np.mean(distances > self.familiar_within))


def fit_coverage(aligned: np.ndarray, motif: np.ndarray) -> Coverage:
    """Learn it from (steps, columns) features without their offsets, and their motifs."""
    motifs, own = np.unique(motif, return_inverse=True)
    means = np.stack([aligned[motif == number].mean(axis=0) for number in motifs])
    variances, axes = np.linalg.eigh(np.cov((aligned - means[own]).T, bias=True))
    whitening = axes / np.sqrt(variances + _RIDGE * variances.mean() + 1e-9)
    limit = np.quantile(_distances(aligned, means, whitening), _FAMILIAR)
    return Coverage(means, whitening, np.array(limit))


def _distances(aligned: np.ndarray, means: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    return cdist(aligned @ whitening, means @ whitening).min(axis=1)
