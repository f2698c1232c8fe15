"""Choosing the embedding's 50 components from the scores of a wider adversarial PCA.

A late principal component mixes the whole body, and differs more between animals than between
behaviors. So most components each describe one region of the body instead, such as the snout.
"""

import numpy as np
from sklearn.cluster import KMeans

from ethosplat.embedding.basis import COMPONENTS, LEADING
from ethosplat.embedding.distances import PROBES, mirrored, to_radii

SCORES = 100  # that the components are mixed from
_SIDES = 12  # further principal components, of those whose sign a mirror changes
_REGIONS = COMPONENTS - LEADING - _SIDES - 1  # The last component is the size.
_FALLOFF = 1 / 3  # radii from the body, over which a probe's weight in its region falls by e


def choose_components(features: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the (SCORES, COMPONENTS) mix, for a sample that is its own mirror image.

    In order, the components are the leading scores, the regions, the sides and the size.
    """
    mean = features.mean(0)
    patterns = np.linalg.lstsq(scores, features - mean)[0]
    mirrors, each = mirrored(patterns), np.eye(len(patterns))
    symmetric = (patterns * mirrors).sum(1) >= 0
    sides = LEADING + np.argsort(symmetric[LEADING:], kind="stable")[:_SIDES]

    # A region is a set of probes whose distances rise and fall together, on both sides alike.
    even = (patterns + mirrors)[:, :PROBES] / 2
    courses = even.T * scores.std(0)
    courses /= np.linalg.norm(courses, axis=1, keepdims=True) + 1e-12
    nearness = np.exp(-to_radii(mean[:PROBES]) / _FALLOFF)
    region = KMeans(_REGIONS, n_init=2, random_state=0).fit_predict(courses, sample_weight=nearness)
    members = nearness[:, None] * (region[:, None] == np.arange(_REGIONS))
    members /= np.linalg.norm(members, axis=0) + 1e-12
    return np.hstack([each[:, :LEADING], even @ members, each[:, sides], patterns[:, PROBES:]])
