"""What unscored steps show: a scored behavior that was not marked, or none of them.

This is positive-unlabeled learning. A scorer who marks every bout leaves only other behavior
unscored, but one who marks some bouts does not, and no label file says which it was.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import log_softmax, softmax
from sklearn.cluster import KMeans

from ethosplat.behavior.regression import Hyperparameters, leading_axes, logits, regress

_FOLDS = 4  # of bouts, so that none is judged by a classifier that saw it
_BLOCKS = 24  # of unscored time, which the folds share out
_THOROUGH = 0.6  # of the clearest cases. If so many are marked, the rest is the scorer's judgment.
_LEAST_THOROUGH = 0.425  # the same for one recording, if it holds for all together
_TELLING_BOUTS = 8  # Fewer do not show whether a behavior is marked throughout.
_EDGE_S = 0.5  # Unscored time this near a bout is its uncertain edge, and no missed bout.
_GUESSED_SHARE = 0.3  # for a behavior with a single bout
_PRIOR_BOUTS = 2  # unmarked bouts that are assumed beside the marked ones
_OTHER_CLUSTERS = (4, 5, 6)  # Mixtures with each of these numbers are averaged.
_RIDGE = 0.03  # times the mean variance
_DISTINCT = 0.8  # A behavior is a cluster of its own if this share of its marked steps lie in it.
_ROUNDS = 10  # of expectation maximization
_PENALTY = 0.01  # the ridge penalty per step


class Steps(NamedTuple):
    """Sampled steps in order of time. The unscored ones have the last target.

    ``features`` are the plain ones, and ``detailed`` has more. ``weight`` is the number of steps
    that each stands for, and ``bout`` numbers the runs of one target in one recording.
    """

    features: np.ndarray
    detailed: np.ndarray
    clock_s: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    recording: np.ndarray
    bout: np.ndarray


def explain_unscored(steps: Steps, running: bool) -> np.ndarray:
    """Return the targets, with the unscored steps that show a scored behavior moved to it.

    The gaps of ``running`` ethograms may be unwatched, however thoroughly the rest is marked.
    """
    other, unscored = steps.target.max(), steps.target == steps.target.max()
    shares = _marked_shares(steps, running)
    if (shares[steps.recording[unscored]] == 1).all():
        return steps.target
    # How likely each step would be scored as it is, if it showed each behavior.
    unmarked = np.pad(1 - shares[steps.recording], ((0, 0), (0, 1)), constant_values=1)
    allowed = np.where(unscored[:, None], unmarked, np.eye(other + 1)[steps.target])

    points = steps.features @ leading_axes(steps.features, steps.weight)
    fits = np.stack([_mixture(steps, points, allowed, count) for count in _OTHER_CLUSTERS])
    hits = np.bincount(steps.target, fits.mean(axis=0).argmax(axis=1) == steps.target)
    distinct = (hits / np.bincount(steps.target))[:other] >= _DISTINCT
    clustered = softmax(np.log(fits * allowed + 1e-30), axis=2).mean(axis=0).argmax(axis=1)
    # A cluster spans a behavior's variants from a bout or two, which a classifier cannot. But it
    # misleads where behaviors blend into each other, as real ones often do.
    target = np.where(np.append(distinct, False)[clustered], clustered, steps.target)
    if not distinct.all():
        allowed[:, np.flatnonzero(distinct)] *= target[:, None] == np.flatnonzero(distinct)
        target = np.where(target == other, _classified(steps, allowed), target)
    return target


def _marked_shares(steps: Steps, running: bool) -> np.ndarray:
    """Estimate (recordings, behaviors) shares: how many of the clearest cases were marked.

    Clearness is judged by a classifier that has not seen the bout, marked or not. A recording
    leans on the others by the worth of a few bouts, unless it has none of that behavior.
    """
    _, features, clock_s, target, weight, recording, bout = steps
    other, fold = target.max(), np.empty(len(target), int)
    for behavior in range(other):
        fold[target == behavior] = np.unique(bout[target == behavior], return_inverse=True)[1]
    count = (unscored := target == other).sum()
    fold[unscored] = np.arange(count) * _BLOCKS // count
    scores = np.full((len(target), other + 1), -np.inf)
    for number in range(_FOLDS):
        test = fold % _FOLDS == number
        known, own = np.unique(target[~test], return_inverse=True)
        if len(known) > 1:
            weights = regress(features[~test], own, Hyperparameters(penalty=0.03))
            scores[np.ix_(test, known)] = log_softmax(logits(features[test], weights), axis=1)
    shares, pooled = np.zeros((recording.max() + 1, other)), np.zeros(other)
    bouts = np.array([len(np.unique(bout[target == k])) for k in range(other)])
    for behavior, share in enumerate(shares.T):
        own = target == behavior
        clear = scores[:, behavior] >= np.sort(scores[own, behavior])[own.sum() // 2]
        apart = KDTree(clock_s[own, None]).query(clock_s[:, None])[0] > _EDGE_S
        marked, all_ = (
            np.bincount(recording, weight * (clear & rows), len(share))
            for rows in (own, own | (unscored & apart))
        )
        lean, pooled[behavior] = all_.sum() * 4 / bouts[behavior], marked.sum() / all_.sum()
        share[:] = (marked + lean * pooled[behavior]) / (all_ + lean)
    thorough = _thorough(pooled, bouts)
    whole = thorough & ((shares >= _LEAST_THOROUGH) | (bouts < _TELLING_BOUTS))
    # A few bouts may be the clearest by chance, so they cannot show that all are marked.
    most = bouts / (bouts + _PRIOR_BOUTS)
    shares = np.where(bouts > 1, shares, _GUESSED_SHARE).clip(max=most)
    scored = np.array([np.bincount(recording, target == k, len(shares)) for k in range(other)]).T
    return np.where(whole, most if running else 1, shares) * (scored > 0)


def _thorough(shares: np.ndarray, bouts: np.ndarray) -> np.ndarray:
    """Tell which behaviors are marked throughout. One with few bouts goes with the others."""
    telling, thorough = bouts >= _TELLING_BOUTS, shares >= _THOROUGH
    return np.where(telling, thorough, 2 * bouts @ (telling & thorough) > bouts.sum())


def _mixture(steps: Steps, points: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """Fit a Gaussian to each behavior and about ``count`` to the rest, all with one covariance.

    Returns each step's (steps, behaviors + 1) probabilities, from its features alone.
    """
    other, weight = steps.target.max(), steps.weight / steps.weight.sum()
    count = min(count + other, len(np.unique(points.round(3), axis=0)))
    start = KMeans(count, n_init=2, random_state=0).fit_predict(points, sample_weight=weight)
    held = np.array([np.bincount(start[steps.target == k], minlength=count) for k in range(other)])
    least = np.minimum(held.max(axis=1), held.sum(axis=1) / 4)
    free = np.flatnonzero((held < least[:, None]).all(axis=0))
    posterior = np.column_stack([np.eye(other + 1)[steps.target, :other], start[:, None] == free])
    columns = np.minimum(np.arange(posterior.shape[1]), other)
    ridge = (_RIDGE * points.var(axis=0).mean() + 1e-9) * np.eye(points.shape[1])
    for _ in range(_ROUNDS):
        mass = posterior * weight[:, None]
        sizes = mass.sum(axis=0) + 1e-12
        means = mass.T @ points / sizes[:, None]
        scatter = (points.T * mass.sum(axis=1)) @ points - (means.T * sizes) @ means
        coefficients = np.linalg.solve(scatter / sizes.sum() + ridge, means.T)
        scores = points @ coefficients - (means.T * coefficients).sum(axis=0) / 2 + np.log(sizes)
        posterior = softmax(scores + np.log(allowed[:, columns] + 1e-30), axis=1)
    return softmax(scores, axis=1) @ np.eye(other + 1)[columns]


def _classified(steps: Steps, allowed: np.ndarray) -> np.ndarray:
    """Fit the classifier under which the scoring is likeliest, and draw each step's behavior."""
    inputs = np.pad(steps.features, ((0, 0), (0, 1)), constant_values=1)
    weight, shape = steps.weight / steps.weight.sum(), (inputs.shape[1], allowed.shape[1])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape)
        probabilities = softmax(inputs @ weights, axis=1)
        likelihood = (probabilities * allowed).sum(axis=1, keepdims=True) + 1e-12
        gradient = inputs.T @ (weight[:, None] * probabilities * (1 - allowed / likelihood))
        gradient[:-1] += _PENALTY * weights[:-1]
        penalty = _PENALTY / 2 * np.square(weights[:-1]).sum()
        return penalty - weight @ np.log(likelihood[:, 0]), gradient.ravel()

    found = minimize(loss, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", tol=1e-6).x
    running = np.cumsum(softmax(inputs @ found.reshape(shape), axis=1) * allowed, axis=1)
    return (running < np.random.default_rng(0).random((len(running), 1)) * running[:, -1:]).sum(1)
