"""Fitting a behavior model to labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, softmax
from threadpoolctl import threadpool_limits

from ethosplat.behavior.calibration import fit_calibrated
from ethosplat.behavior.classifier import Classifier, network_inputs
from ethosplat.behavior.decoding import fair_favor, smoothed
from ethosplat.behavior.features import POSTURE
from ethosplat.behavior.offsets import centered, fit_offsets, shrink_offsets
from ethosplat.behavior.partner import PARTNER_MEASURES
from ethosplat.behavior.regression import standardize
from ethosplat.behavior.sample import FEWEST_STEPS, UNLABELED, UNSCORED, Sample
from ethosplat.behavior.timescales import plain_columns, posture_columns
from ethosplat.behavior.unscored import Steps, explain_unscored

_POSTURE_COLUMNS = 7  # A posture with more columns weighs as much in all as this many would.
_ENOUGH_BOUTS = 200  # for the details to count in full
_LEVEL = 0.001  # the chance that any detail seems to tell behaviors apart, but does not
_BRIEF = 0.05  # of the labeled time lies in the bouts that count as brief
_SWITCH_PER_S = 0.3  # of their length. With it, about as many bouts are found as are scored.
_DEAREST_SWITCH = 1.0  # so that a brief bout which is clear still shows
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


def fit_labels(
    sample: Sample, other: int = UNSCORED, running: bool = False, partner: int = 0
) -> Fit | None:
    """Fit a classifier. Unscored steps that show no scored behavior get the target ``other``.

    ``running`` says that all labels are running ethograms, and ``partner`` how many of the last
    columns describe a partner. Returns None without two behaviors.
    """
    own = sample.features.shape[1] - partner
    with threadpool_limits(1):  # or the result would depend on the number of cores
        center, scale, standard = standardize(sample.features, plain_columns(own))
        plain, recording = standard[:, : plain_columns(own)], sample.recording
        offsets = fit_offsets(plain, recording)
        social = standard[:, own : own + PARTNER_MEASURES]
        aligned = np.hstack([offsets.remove(plain, recording), social])
        motion = standard[:, :own][:, ~posture_columns(own)][:, POSTURE:]
        target = _complete(sample, aligned, np.hstack([aligned, motion]), other, running)
        marked, labeled = _marked(sample, target, other), target != UNLABELED
        classes, target = np.unique(target[labeled], return_inverse=True)
        if len(classes) < 2:
            return None
        offsets = shrink_offsets(offsets, plain[labeled], recording[labeled], target)
        plain[:] = offsets.remove(plain, recording)
        spread = standard.std(axis=0).clip(min=_LEAST_SPREAD)
        inputs = network_inputs(standard, spread)
        gain = _gain(inputs[labeled, :own], target, spread[:own])
        gain = np.pad(gain, (0, partner), constant_values=1)
        taught = replace(sample, features=inputs * gain)[labeled]
        network, spans_s = fit_calibrated(replace(taught, target=target))
        network.hidden[:-1] *= gain[:, None]
        found = smoothed(softmax(network(inputs), axis=1), sample.clock_s, sample.weight, spans_s)
        shares, favor = np.average(found, 0, sample.weight), fair_favor(found, sample.weight)
    model = Classifier(
        center, scale, offsets, spread, network, spans_s, shares, favor, _switch(taught)
    )
    return Fit(model, classes, marked)


def _switch(taught: Sample) -> np.ndarray:
    """Make changes of behavior cost more, the fewer brief bouts the scorer marks."""
    brief_s = np.quantile(taught.bout_s, _BRIEF, weights=taught.weight, method="inverted_cdf")
    return np.array(min(_SWITCH_PER_S * brief_s, _DEAREST_SWITCH))


def _gain(inputs: np.ndarray, target: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Weigh the labeled steps' inputs, whose standardized features had this ``spread``.

    A few bouts would be told apart by chance details. So the fewer there are, the less count the
    other times, the rhythms and the posture's faint columns, unless they plainly tell them apart.
    """
    starts = np.flatnonzero(np.diff(target, prepend=-1))
    means = np.add.reduceat(inputs, starts, dtype=float) / np.diff([*starts, len(target)])[:, None]
    plain, detail = plain_columns(len(spread)), min(1, len(starts) / _ENOUGH_BOUTS) ** 0.75
    posture = min(1, np.sqrt(_POSTURE_COLUMNS / (plain - POSTURE)))
    gain, own = np.where(posture_columns(len(spread)), posture, 1.0), spread[POSTURE:plain]
    gain[POSTURE:plain] *= (own / np.sqrt(np.mean(own**2))) ** (1 - detail)
    gain[plain:] *= np.where(_telling(means[:, plain:], target[starts]), 1, detail)
    return gain.astype(np.float32)


def _telling(means: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Tell which columns of (bouts, columns) differ between behaviors beyond doubt, by F-tests."""
    count, within = target.max() + 1, centered(means, target).var(axis=0) + 1e-9
    ratio = (means.var(axis=0) / within - 1) * (len(target) - count) / (count - 1)
    return fdtrc(count - 1, len(target) - count, ratio) < _LEVEL / means.shape[1]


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
        sample.clock_s,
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
