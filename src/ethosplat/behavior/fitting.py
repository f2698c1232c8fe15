"""Fitting a behavior model to labels."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax
from sklearn.utils.class_weight import compute_sample_weight

from ethosplat.behavior.model import Model, sticky_transitions
from ethosplat.behavior.offsets import fit_offsets, shrink_offsets
from ethosplat.behavior.regression import Hyperparameters, logits, regress, standardize
from ethosplat.behavior.sample import FEWEST_STEPS, UNLABELED, UNSCORED, Sample
from ethosplat.behavior.unscored import Steps, explain_unscored

_FOLDS = 3  # of animals, for choosing the hyperparameters
_TEMPERATURES = np.geomspace(0.5, 8, 17)  # among which confidence is calibrated
_SETTINGS = [Hyperparameters(*pair) for pair in product((0.03, 0.003), (0.1, 0.4, 1.0, 2.5))]
_LEAST_OTHER = 0.1  # of the unscored time. Less is what any classifier mistakes.
_LEAST_OTHER_IN_RUNNING = 0.3  # A running ethogram's gaps are nearly all other, or not watched.


class Fit(NamedTuple):
    """A classifier, and the targets that its behaviors stand for.

    ``marked`` is the share of each scored target's time that seems to be marked, between each
    recording's first bout and its last.
    """

    model: Model
    classes: np.ndarray
    marked: dict[int, float]


def fit_labels(sample: Sample, other: int = UNSCORED, running: bool = False) -> Fit:
    """Fit a classifier. Unscored steps that show no scored behavior get the target ``other``.

    ``running`` says that all labels are running ethograms.

    Whole animals are left out in turn (blocks of time, if there is one animal) to choose how much
    the classifier may trust posture, and to calibrate its confidence.
    """
    center, scale, standard = standardize(sample.features)
    offsets = fit_offsets(standard, sample.recording)
    least = _LEAST_OTHER_IN_RUNNING if running else _LEAST_OTHER
    target = _complete(sample, offsets.remove(standard, sample.recording), other, least)
    marked = _marked(sample, target, other)
    labeled = target != UNLABELED
    classes, target = np.unique(target[labeled], return_inverse=True)
    offsets = shrink_offsets(offsets, standard[labeled], sample.recording[labeled], target)
    aligned = offsets.remove(standard, sample.recording)[labeled]
    folds = list(_folds(sample.animal[labeled], target))

    def trial(setting: Hyperparameters) -> tuple[float, float]:
        scores = np.full((len(target), len(classes)), -np.inf)
        for train, test in folds:
            known, own = np.unique(target[train], return_inverse=True)
            weights = regress(aligned[train], own, setting)
            scores[np.ix_(test, known)] = logits(aligned[test], weights)
        tested = np.isfinite(scores).any(axis=1)
        return _calibrate(scores[tested], target[tested])

    trials = (
        {setting: trial(setting) for setting in _SETTINGS} if folds else {Hyperparameters(): (0, 1)}
    )
    best = min(trials, key=trials.__getitem__)
    readout, temperature = regress(aligned, target, best), np.array(trials[best][1], float)
    transitions = sticky_transitions(np.ones(len(classes)))
    model = Model(center, scale, offsets, readout, temperature, transitions, np.array(True))
    return Fit(model, classes, marked)


def _complete(sample: Sample, aligned: np.ndarray, other: int, least: float) -> np.ndarray:
    """Give the unscored steps targets. ``other`` must take the share ``least`` of them, or none."""
    unscored, scored = sample.target == UNSCORED, (sample.target >= 0) & (sample.target != other)
    target = np.where(unscored, UNLABELED, sample.target)
    if unscored.sum() < FEWEST_STEPS or not scored.any():
        return target
    kinds, rows = np.unique(sample.target[scored]), scored | unscored
    changes = np.diff([sample.target, sample.recording], prepend=0).any(axis=0)
    own = np.where(scored, np.searchsorted(kinds, sample.target), len(kinds))
    columns = aligned, own, sample.weight, sample.recording, np.cumsum(changes)
    found = explain_unscored(Steps(*(column[rows] for column in columns)))
    target[rows] = np.append(kinds, other)[found]
    rest = unscored & (target == other)
    if rest.sum() < FEWEST_STEPS or rest @ sample.weight < least * unscored @ sample.weight:
        target[rest] = UNLABELED
    return target


def _marked(sample: Sample, target: np.ndarray, other: int) -> dict[int, float]:
    scored, weight = sample.target >= 0, sample.weight.copy()
    for number in np.unique(sample.recording):
        own = sample.recording == number
        weight[own] *= np.maximum.accumulate(scored[own])
        weight[own] *= np.maximum.accumulate(scored[own][::-1])[::-1]
    return {
        int(k): float(weight[sample.target == k].sum() / weight[target == k].sum())
        for k in np.unique(sample.target[scored])
        if k != other
    }


def _folds(animal: np.ndarray, target: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Mark training and test steps, leaving out tests that the training could not pass."""
    animal = np.unique(animal, return_inverse=True)[1]
    group = animal % _FOLDS if animal.any() else np.arange(len(target)) * _FOLDS // len(target)
    for number in np.unique(group):
        train = group != number
        if (test := ~train & np.isin(target, target[train])).any() and np.ptp(target[train]):
            yield train, test


def _calibrate(scores: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Return the balanced log loss of (steps, behaviors) log odds, and its best temperature."""
    weights, rows = compute_sample_weight("balanced", truth), np.arange(len(truth))
    return min(
        (-np.average(log_softmax(scores / t, axis=1)[rows, truth], weights=weights), t)
        for t in _TEMPERATURES
    )
