"""Linear classifiers over standardized features."""

from typing import NamedTuple

import numpy as np

from ethosplat.behavior.features import POSTURE

_COMPONENTS = 12  # Enough for clusters, and few enough for their covariance.


class Hyperparameters(NamedTuple):
    """A classifier's ridge penalty per step, and the weight of posture beside motion."""

    penalty: float = 0.003
    posture: float = 1.0


def standardize(
    features: np.ndarray, plain: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the center, the scale and the standardized features.

    Posture's columns share one scale, which gives them together the variance of the others and
    keeps the embedding's faint components faint. Columns from ``plain`` on are not the posture's.
    """
    from sklearn.preprocessing import StandardScaler  # Applying a model does not need it.

    features = np.where(np.isnan(features).all(axis=0), 0.0, features).astype(float)
    scaler = StandardScaler().fit(features)
    scale = scaler.scale_
    scale[POSTURE:plain] = np.sqrt(scaler.var_[POSTURE:plain].sum() / POSTURE) or 1
    return scaler.mean_, scale, np.nan_to_num((features - scaler.mean_) / scale)


def leading_axes(standard: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """Return the (columns, components) principal axes in which steps are clustered."""
    return np.linalg.eigh(np.cov(standard.T, aweights=weight))[1][:, -_COMPONENTS:]


def regress(standard: np.ndarray, target: np.ndarray, setting: Hyperparameters) -> np.ndarray:
    """Return (columns + 1, behaviors) logistic weights.

    Behaviors weigh equally, so that the training animals' time budget is not imposed on others.
    """
    from sklearn.linear_model import LogisticRegression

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


def logits(standard: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Apply such weights, giving (steps, behaviors) log odds."""
    return standard @ weights[:-1] + weights[-1]
