"""A recording's offset: how far its animal's build and coat shift its postures.

Subtracting a recording's mean would make an animal that only grooms look average. So steps are
sorted by motion alone, and each kind of motion weighs the same, however much time it fills. It
weighs little along the directions in which posture varies within it, as from resting to grooming.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from ethosplat.behavior.features import MOTION
from ethosplat.behavior.regression import Hyperparameters, logits, regress

OFFSET_STEPS = 5000  # that a recording's offset and time budget are estimated from
_KINDS = 6  # of motion, a few more than a usual ethogram has behaviors
_HALF_WEIGHT_STEPS = 10  # A kind of motion with this many steps has half of the full weight.
_RIDGE = 0.02  # times the posture's variance
_OUTLIER = 1.5  # A kind of motion loses weight beyond this many times the median misfit.
_ROUNDS = 4  # of reweighting
# Each is the variance that an offset may have, over that of the posture.
_REACHES = (1, 0.2, 0.04)
_DOMINANT = 0.9  # of the time
_MOST_RELABELED = 0.03  # of a dominant behavior's steps


@dataclass(frozen=True)
class Offsets:
    """Finds offsets in standardized features, whose columns from `MOTION` on may have one.

    Attributes
    ----------
    motions
        (kinds, MOTION) The center of each kind of motion.
    postures, precisions
        (kinds, columns) and (kinds, columns, columns): the mean and inverse covariance of the
        other columns in each.
    reach
        () The prior variance of an offset in each column.
    """

    motions: np.ndarray
    postures: np.ndarray
    precisions: np.ndarray
    reach: np.ndarray

    def estimate(self, standard: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        """Return the offset of one recording's steps, which may count for more or less than one."""
        members = self.members(standard) * (1 if weight is None else weight)
        steps = members.sum(axis=1)
        seen = steps > 0
        shifts = members[seen] @ standard[:, MOTION:] / steps[seen, None] - self.postures[seen]
        precisions = self.precisions[seen]
        weights = steps[seen] / (steps[seen] + _HALF_WEIGHT_STEPS)
        trust = np.ones(len(weights))
        for _ in range(_ROUNDS):
            pulls = self.reach * (weights * trust)[:, None, None] * precisions
            total = pulls.sum(axis=0) + np.eye(shifts.shape[1])
            offset = np.linalg.solve(total, np.einsum("kij,kj->i", pulls, shifts))
            misfit = np.einsum("ki,kij,kj->k", shifts - offset, precisions, shifts - offset) + 1e-9
            trust = np.minimum(1, _OUTLIER * np.median(misfit) / misfit)
        return np.pad(offset, (MOTION, 0))

    def members(self, standard: np.ndarray) -> np.ndarray:
        """Return (kinds, steps): whether each step shows each kind of motion."""
        nearest = cdist(self.motions, standard[:, :MOTION]).argmin(axis=0)
        return nearest == np.arange(len(self.motions))[:, None]

    def remove(self, standard: np.ndarray, recording: np.ndarray) -> np.ndarray:
        """Return the steps of several recordings, each without its own offset."""
        aligned = standard.copy()
        for number in np.unique(recording):
            aligned[recording == number] -= self.estimate(standard[recording == number])
        return aligned


def fit_offsets(standard: np.ndarray, recording: np.ndarray) -> Offsets:
    """Learn what posture goes with each kind of motion. No label goes into it."""
    kind = cluster(standard[:, :MOTION], _KINDS, seed=0)
    kinds = kind == np.arange(kind.max() + 1)[:, None]
    shares = kinds / kinds.sum(axis=1, keepdims=True)
    variance = centered(standard[:, MOTION:], recording).var(axis=0).mean() or 1
    ridge = _RIDGE * variance * np.eye(standard.shape[1] - MOTION)
    aligned, groups = standard, recording * len(kinds) + kind
    for _ in range(_ROUNDS):
        within = centered(aligned[:, MOTION:], groups)
        covariances = np.stack([within[own].T @ within[own] / own.sum() for own in kinds])
        motions, postures = np.split(shares @ aligned, [MOTION], axis=1)
        reach = np.array(variance)
        offsets = Offsets(motions, postures, np.linalg.inv(covariances + ridge), reach)
        aligned, groups = offsets.remove(standard, recording), kind
    return offsets


def offsets_from_states(typical: np.ndarray) -> Offsets:
    """Make do with the (states, columns) means of some states, as a model of format 1 holds.

    What tells the states' postures apart is taken to vary within every kind of motion.
    """
    motions, postures = np.split(typical, [MOTION], axis=1)
    covariance = np.cov(postures.T, bias=True)
    variance = covariance.diagonal().mean() or 1
    precision = np.linalg.inv(covariance + _RIDGE * variance * np.eye(len(covariance)))
    return Offsets(motions, postures, np.stack([precision] * len(typical)), np.array(variance))


def shrink_offsets(
    offsets: Offsets, standard: np.ndarray, recording: np.ndarray, target: np.ndarray
) -> Offsets:
    """Shrink the offsets until none would relabel a behavior that fills most of a recording.

    Each recording's steps are weighted as if each behavior were dominant in turn. Where motion
    tells the behaviors apart poorly, little or nothing is left of the offsets.
    """
    for share in _REACHES:
        tried = replace(offsets, reach=offsets.reach * share)
        aligned = tried.remove(standard, recording)
        readout, skewed = regress(aligned, target, Hyperparameters()), aligned.copy()
        for number, behavior in np.unique([recording, target], axis=1).T:
            rows = recording == number
            own = target[rows] == behavior
            weight = np.where(
                own, _DOMINANT / own.mean(), (1 - _DOMINANT) / max(1 - own.mean(), 1e-9)
            )
            offset = tried.estimate(standard[rows], weight)
            skewed[rows & (target == behavior)] = standard[rows][own] - offset
        usual, dominant = (logits(x, readout).argmax(axis=1) == target for x in (aligned, skewed))
        lost = np.bincount(target, usual.astype(int) - dominant) / np.bincount(target)
        if lost.max() <= _MOST_RELABELED:
            return tried
    return replace(offsets, reach=np.array(0.0))


def cluster(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Number each point's cluster. There are fewer than ``count`` if points are few or alike."""
    from sklearn.cluster import KMeans  # Applying a model does not need it.

    distinct = len(np.unique(points.round(3), axis=0))
    count = max(1, min(count, len(points) // _HALF_WEIGHT_STEPS, distinct))
    found = KMeans(count, n_init=4, random_state=seed).fit_predict(points)
    return np.unique(found, return_inverse=True)[1]


def centered(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return (steps, columns) values less the mean of each one's group."""
    found = values.copy()
    for group in np.unique(groups):
        found[groups == group] -= values[groups == group].mean(axis=0)
    return found
