"""Fitting a behavior model to labels."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import log_softmax
from sklearn.utils.class_weight import compute_sample_weight

from ethosplat.behavior.alignment import Setting, find_states, fit_states, regress
from ethosplat.behavior.model import Model, logits, sticky
from ethosplat.behavior.sample import UNLABELED, Sample

_FOLDS, _STATES = 3, 8
_TEMPERATURES = np.geomspace(0.5, 8, 17)
_SETTINGS = [Setting(*pair) for pair in product((0.03, 0.003), (0.1, 0.4, 1.0, 2.5))]


def fit_labels(sample: Sample) -> tuple[Model, np.ndarray]:
    """Fit a model, and return it with the targets that its behaviors stand for.

    Whole animals are left out in turn (blocks of time, if there is one animal) to choose how much
    the classifier may trust posture, and to calibrate its confidence.
    """
    model = fit_states(sample, find_states(sample, _STATES, seed=0))
    aligned = model.standardize(sample.features)
    for number in np.unique(sample.recording):
        aligned[sample.recording == number] -= model.offset(aligned[sample.recording == number])
    labeled = sample.target != UNLABELED
    taught, target = np.unique(sample.target[labeled], return_inverse=True)
    aligned, folds = aligned[labeled], list(_folds(sample.animal[labeled], target))

    def trial(setting: Setting) -> tuple[float, float]:
        scores = np.full((len(target), len(taught)), -np.inf)
        for train, test in folds:
            known, own = np.unique(target[train], return_inverse=True)
            weights = regress(aligned[train], own, setting)
            scores[np.ix_(test, known)] = logits(aligned[test], weights)
        tested = np.isfinite(scores).any(axis=1)
        return _judge(scores[tested], target[tested])

    trials = {setting: trial(setting) for setting in _SETTINGS} if folds else {Setting(): (0, 1)}
    best = min(trials, key=trials.__getitem__)
    readout, temperature = regress(aligned, target, best), np.array(trials[best][1], float)
    model = replace(model, readout=readout, temperature=temperature, balanced=np.array(True))
    return replace(model, transitions=sticky(np.ones(len(taught)))), taught


def _folds(animal: np.ndarray, target: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Mark training and test steps, leaving out tests that the training could not pass."""
    animal = np.unique(animal, return_inverse=True)[1]
    group = animal % _FOLDS if animal.any() else np.arange(len(target)) * _FOLDS // len(target)
    for number in np.unique(group):
        train = group != number
        if (test := ~train & np.isin(target, target[train])).any() and np.ptp(target[train]):
            yield train, test


def _judge(scores: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Return the balanced log loss of (steps, behaviors) log odds, and its best temperature."""
    weights, rows = compute_sample_weight("balanced", truth), np.arange(len(truth))
    return min(
        (-np.average(log_softmax(scores / t, axis=1)[rows, truth], weights=weights), t)
        for t in _TEMPERATURES
    )
