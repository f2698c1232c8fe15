"""Fitting a behavior model to labels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from ethosplat.behavior.classifier import Classifier, network_inputs
from ethosplat.behavior.decoding import calibrating_factors, fair_favor
from ethosplat.behavior.features import POSTURE
from ethosplat.behavior.network import Network, drawn_shares, fit_network
from ethosplat.behavior.offsets import fit_offsets, shrink_offsets
from ethosplat.behavior.regression import standardize
from ethosplat.behavior.sample import FEWEST_STEPS, UNLABELED, UNSCORED, Sample
from ethosplat.behavior.timescales import plain_columns, posture_columns
from ethosplat.behavior.unscored import Steps, explain_unscored

_FOLDS = 3  # of animals, for calibrating the confidence
_TEMPERATURES = np.geomspace(0.5, 8, 33)  # among which it is calibrated
_POSTURE_COLUMNS = 7  # A posture with more columns weighs as much in all as this many would.
_ENOUGH_BOUTS = 200  # for the details to count in full
_LEAST_SPREAD = 0.01  # A standardized column that varies less holds only rounding errors.
_LEAST_OTHER = 0.1  # of the unscored time. Less is what any classifier mistakes.
_LEAST_OTHER_IN_RUNNING = 0.3  # A running ethogram's gaps are nearly all other, or not watched.


class Fit(NamedTuple):
    """A classifier, and the targets that its behaviors stand for.

    ``marked`` is the share of each scored target's time that seems to be marked, between each
    recording's first bout and its last.
    """

    model: Classifier
    classes: np.ndarray
    marked: dict[int, float]


def fit_labels(sample: Sample, other: int = UNSCORED, running: bool = False) -> Fit | None:
    """Fit a classifier. Unscored steps that show no scored behavior get the target ``other``.

    ``running`` says that all labels are running ethograms. Returns None without two behaviors.

    Whole animals are left out in turn (blocks of time, if there is one animal) to calibrate its
    confidence.
    """
    with threadpool_limits(1):  # or the result would depend on the number of cores
        center, scale, standard = standardize(
            sample.features, plain_columns(sample.features.shape[1])
        )
        plain, recording = standard[:, : plain_columns(len(center))], sample.recording
        offsets = fit_offsets(plain, recording)
        aligned = offsets.remove(plain, recording)
        motion = standard[:, ~posture_columns(len(center))][:, POSTURE:]
        target = _complete(sample, aligned, np.hstack([aligned, motion]), other, running)
        marked, labeled = _marked(sample, target, other), target != UNLABELED
        classes, target = np.unique(target[labeled], return_inverse=True)
        if len(classes) < 2:
            return None
        offsets = shrink_offsets(offsets, plain[labeled], recording[labeled], target)
        plain[:] = offsets.remove(plain, recording)
        spread = standard.std(axis=0).clip(min=_LEAST_SPREAD)
        inputs = network_inputs(standard, spread)
        gain = _gain(spread, int(np.count_nonzero(np.diff(target))) + 1)
        network = _calibrated(
            inputs[labeled], target, sample.weight[labeled], sample.animal[labeled], gain
        )
        probabilities = softmax(network(inputs), axis=1)
        shares, favor = (
            np.average(probabilities, 0, sample.weight),
            fair_favor(probabilities, sample.weight),
        )
    return Fit(Classifier(center, scale, offsets, spread, network, shares, favor), classes, marked)


def _calibrated(
    inputs: np.ndarray, target: np.ndarray, weight: np.ndarray, animal: np.ndarray, gain: np.ndarray
) -> Network:
    """Fit a network that is as sure as it is right, and expects the labels' own time budget."""
    inputs, losses = inputs * gain, np.zeros(len(_TEMPERATURES))
    for train, test in _folds(animal, target):
        known, own = np.unique(target[train], return_inverse=True)
        scores = fit_network(inputs[train], own, weight[train])(inputs[test])
        prior = np.log(np.bincount(own, weight[train]) / drawn_shares(own, weight[train]))
        right = np.arange(test.sum()), np.searchsorted(known, target[test])
        losses -= [
            weight[test] @ log_softmax(scores / t + prior, axis=1)[right] for t in _TEMPERATURES
        ]
    hidden, readout = fit_network(inputs, target, weight)
    readout = readout / (_TEMPERATURES[losses.argmin()] if losses.any() else 1)
    shares = np.bincount(target, weight) / weight.sum()
    readout[-1] += np.log(shares / drawn_shares(target, weight))
    probabilities = softmax(Network(hidden, readout)(inputs), axis=1)
    readout[-1] += np.log(calibrating_factors(probabilities, weight, shares))
    hidden[:-1] *= gain[:, None]
    return Network(hidden, readout)


def _gain(spread: np.ndarray, bouts: int) -> np.ndarray:
    """Weigh the inputs, whose standardized features had this ``spread``.

    A few bouts would be told apart by chance details. So the fewer there are, the less count the
    other times, the rhythms and the posture's faint columns.
    """
    plain, detail = plain_columns(len(spread)), min(1, bouts / _ENOUGH_BOUTS) ** 0.75
    posture = min(1, np.sqrt(_POSTURE_COLUMNS / (plain - POSTURE)))
    gain, own = np.where(posture_columns(len(spread)), posture, 1.0), spread[POSTURE:plain]
    gain[POSTURE:plain] *= (own / np.sqrt(np.mean(own**2))) ** (1 - detail)
    gain[plain:] *= detail
    return gain.astype(np.float32)


def _complete(
    sample: Sample, aligned: np.ndarray, detailed: np.ndarray, other: int, running: bool
) -> np.ndarray:
    """Give the unscored steps targets. ``other`` must take a fair share of them, or none."""
    unscored, scored = sample.target == UNSCORED, (sample.target >= 0) & (sample.target != other)
    target = np.where(unscored, UNLABELED, sample.target)
    if unscored.sum() < FEWEST_STEPS or not scored.any():
        return target
    kinds, rows = np.unique(sample.target[scored]), scored | unscored
    changes = np.diff([sample.target, sample.recording], prepend=0).any(axis=0)
    own = np.where(scored, np.searchsorted(kinds, sample.target), len(kinds))
    columns = (
        aligned,
        detailed,
        sample.time_s,
        own,
        sample.weight,
        sample.recording,
        np.cumsum(changes),
    )
    found = explain_unscored(Steps(*(column[rows] for column in columns)), running)
    target[rows] = np.append(kinds, other)[found]
    rest = unscored & (target == other)
    least = _LEAST_OTHER_IN_RUNNING if running else _LEAST_OTHER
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
