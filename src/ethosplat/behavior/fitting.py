"""Fitting a behavior model to labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from ethosplat.behavior.features import POSTURE
from ethosplat.behavior.model import OFFSET_ROUNDS, Model, logits
from ethosplat.behavior.sample import Sample

_FOLDS = 3
_TEMPERATURES = np.geomspace(0.25, 16, 25)
_STAYING = 0.8  # The chance that a behavior lasts another tick.


class Setting(NamedTuple):
    """A classifier's ridge penalty per step, and the weight of posture beside motion."""

    penalty: float = 0.003
    posture: float = 1.0


_SETTINGS = [Setting(*pair) for pair in product((0.03, 0.003), (0.1, 0.4, 1.0, 2.5))]


def fit_labels(sample: Sample) -> tuple[Model, dict[str, Any] | None]:
    """Fit a model to targets that run from 0 without a gap.

    Whole animals are left out in turn (blocks of time, if there is one animal) to choose how much
    each classifier may trust posture, and to temper the confidence.

    Returns
    -------
    model, settings
        The latter are those chosen, or None if the sample is too small or too uneven to split.
    """
    if not (folds := _folds(sample)):
        return fit_model(sample, Setting(), Setting()), None
    truth = np.concatenate([test.target for _, test in folds])
    count = sample.target.max() + 1
    fitted = {s: [fit_model(train, s, s) for train, _ in folds] for s in _SETTINGS}

    def validate(models: list[Model], classify: _Classify) -> _Trial:
        scores = []
        for model, (train, test) in zip(models, folds, strict=True):
            standard, known = model.standardize(test.features), np.unique(train.target)
            scores.append(np.full((len(test), count), -np.inf))
            for recording in np.unique(test.recording):
                rows = np.flatnonzero(test.recording == recording)
                scores[-1][np.ix_(rows, known)] = classify(model, standard[rows])
        return _judge(np.concatenate(scores), truth)

    rough = min(_SETTINGS, key=lambda s: validate(fitted[s], _classify_roughly).loss)
    trials = {
        setting: validate(
            [replace(m, rough=r.rough) for m, r in zip(models, fitted[rough], strict=True)],
            _classify_finely,
        )
        for setting, models in fitted.items()
    }
    fine = min(trials, key=lambda setting: trials[setting].loss)
    model, best = fit_model(sample, rough, fine), trials[fine]
    settings = {"rough": rough._asdict(), "fine": fine._asdict(), "temperature": best.temperature}
    return replace(model, temperature=np.array(best.temperature)), settings


def fit_model(sample: Sample, rough: Setting, fine: Setting) -> Model:
    """Fit a model whose behaviors are the sample's distinct targets, in order."""
    center, scale, standard = standardize(sample.features)
    target = np.unique(sample.target, return_inverse=True)[1]
    aligned, typical = remove_offsets(standard, target, sample.recording)
    classifiers = _regress(standard, target, rough), _regress(aligned, target, fine)
    leaving = (1 - _STAYING) / max(len(typical) - 1, 1)
    transitions = np.log(np.where(np.eye(len(typical)), _STAYING, leaving))
    return Model(center, scale, typical, *classifiers, np.array(1.0), transitions)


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
    """Explain steps as behavior plus recording. Return them without the latter, and the former."""
    aligned = standard.copy()
    for _ in range(OFFSET_ROUNDS):
        typical = np.stack([aligned[target == k].mean(axis=0) for k in range(target.max() + 1)])
        for number in np.unique(recording):
            rows = recording == number
            aligned[rows] -= np.median(aligned[rows] - typical[target[rows]], axis=0)
    return aligned, typical


def _regress(standard: np.ndarray, target: np.ndarray, setting: Setting) -> np.ndarray:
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


def _folds(sample: Sample) -> list[tuple[Sample, Sample]]:
    """Split into training and test steps, leaving out tests that the training could not pass."""
    animals, animal = np.unique(sample.animal, return_inverse=True)
    by_animal = len(animals) > 1
    group = animal % _FOLDS if by_animal else np.arange(len(sample)) * _FOLDS // len(sample)
    folds = []
    for number in np.unique(group):
        train = sample[group != number]
        test = sample[(group == number) & np.isin(sample.target, train.target)]
        if len(test) and len(np.unique(train.target)) > 1:
            folds.append((train, test))
    return folds


_Classify = Callable[[Model, np.ndarray], np.ndarray]


def _classify_roughly(model: Model, standard: np.ndarray) -> np.ndarray:
    return logits(standard, model.rough)


def _classify_finely(model: Model, standard: np.ndarray) -> np.ndarray:
    return logits(standard - model.offset(standard), model.fine)


class _Trial(NamedTuple):
    loss: float
    temperature: float


def _judge(scores: np.ndarray, truth: np.ndarray) -> _Trial:
    """Score (steps, behaviors) log odds by their balanced log loss at the best temperature."""
    weights = compute_sample_weight("balanced", truth)
    rows = np.arange(len(truth))
    loss, temperature = min(
        (-np.average(log_softmax(scores / t, axis=1)[rows, truth], weights=weights), t)
        for t in _TEMPERATURES
    )
    return _Trial(float(loss), float(temperature))
