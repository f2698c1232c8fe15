"""Fitting the part of a model that finds a recording's offset. No label goes into it.

Labels could not do this job: they may leave out half of what the animal does, and that half
would then be taken for an offset.
"""

from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from ethosplat.behavior.features import POSTURE
from ethosplat.behavior.model import OFFSET_ROUNDS, Model, sticky
from ethosplat.behavior.sample import Sample

_STEPS_PER_STATE = 10


class Setting(NamedTuple):
    """A classifier's ridge penalty per step, and the weight of posture beside motion."""

    penalty: float = 0.003
    posture: float = 1.0


def find_states(sample: Sample, count: int, seed: int) -> np.ndarray:
    """Cluster the steps into at most ``count`` states.

    The first clusters come from motion alone. They reveal each recording's offset, without which
    clusters of posture would be animals and not behaviors.
    """
    standard = standardize(sample.features)[2]
    distinct = len(np.unique(standard[:, :POSTURE].round(3), axis=0))
    count = max(1, min(count, len(sample) // _STEPS_PER_STATE, distinct))

    def cluster(points: np.ndarray) -> np.ndarray:
        found = KMeans(count, n_init=4, random_state=seed).fit_predict(points)
        return np.unique(found, return_inverse=True)[1]

    state = cluster(standard[:, :POSTURE])
    for _ in range(2):
        state = cluster(remove_offsets(standard, state, sample.recording)[0])
    return state


def fit_states(sample: Sample, state: np.ndarray) -> Model:
    """Fit a model that finds offsets by these states, and whose behaviors are the states."""
    center, scale, standard = standardize(sample.features)
    aligned, typical = remove_offsets(standard, state, sample.recording)
    rough, fine = regress(standard, state, Setting(posture=0.1)), regress(aligned, state, Setting())
    transitions = sticky(np.ones(len(typical)))
    return Model(
        center,
        scale,
        typical,
        rough,
        fine,
        fine,
        np.array(1.0),
        transitions,
        np.array(False),
    )


def standardize(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the center, the scale and the standardized features.

    Posture's columns share one scale, which gives them together the variance of the others and
    keeps the embedding's faint components faint.
    """
    features = np.where(np.isnan(features).all(axis=0), 0.0, features).astype(float)
    scaler = StandardScaler().fit(features)
    scale = scaler.scale_
    scale[POSTURE:] = np.sqrt(scaler.var_[POSTURE:].sum() / POSTURE) or 1
    return scaler.mean_, scale, np.nan_to_num((features - scaler.mean_) / scale)


def remove_offsets(
    standard: np.ndarray, target: np.ndarray, recording: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Explain steps as state plus recording. Return them without the latter, and the former."""
    aligned = standard.copy()
    for _ in range(OFFSET_ROUNDS):
        typical = np.stack([aligned[target == k].mean(axis=0) for k in range(target.max() + 1)])
        for number in np.unique(recording):
            rows = recording == number
            aligned[rows] -= np.median(aligned[rows] - typical[target[rows]], axis=0)
    return aligned, typical


def regress(standard: np.ndarray, target: np.ndarray, setting: Setting) -> np.ndarray:
    """Return (columns + 1, behaviors) logistic weights.

    Behaviors weigh equally, so that the training animals' time budget is not imposed on others.
    """
    columns, count = standard.shape[1], target.max() + 1
    weights = np.zeros((columns + 1, count))
    if count > 1:
        gain = np.where(np.arange(columns) < POSTURE, 1, setting.posture)
        regression = LogisticRegression(
            C=1 / (setting.penalty * len(target)), class_weight="balanced", max_iter=1000, tol=1e-3
        ).fit(standard * gain, target)
        # For two behaviors there is one row of weights: the second's odds against the first.
        rows = np.column_stack([regression.coef_ * gain, regression.intercept_])
        weights[:, -len(rows) :] = rows.T
    return weights
