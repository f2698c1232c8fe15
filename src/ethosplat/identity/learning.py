"""Learning from the recording itself how its animals differ, and what that is worth.

A linear discriminant is learned from stretches that motion links. Each third of the recording is
scored by one that was learned from the other two, and the scores get only the weight that they
earn there. Animals for which they earn none count as one kind, within which only motion tells.
"""

from typing import NamedTuple

import numpy as np

from ethosplat.identity.bouts import Bouts, Worth, comparisons, worth
from ethosplat.identity.looks import MOST_PER_S, Evidence, Looks
from ethosplat.identity.orders import OrderModel, holds, orders, pairs
from ethosplat.identity.windows import linked_span

_FOLDS = 3
_ROUNDS = 2  # of labeling all stretches by the discriminant, and learning it again from them
_LINKED = 0.1  # the probability of a change, up to which the first labels reach
_TRIAL_WEIGHT = 0.25  # of scores that are yet to be judged: half of what a true model would get
_NOISE = 2.0  # squared standard errors, under which a feature's difference is dropped
_LEAST_SHRINKAGE = 0.1  # of the covariance, toward its diagonal
_LEAST_VARIANCE = 0.01  # of a feature within an animal, so that no single one decides alone


class _Scores(NamedTuple):
    """How much each path looks like each animal (W, path, animal), and the usual `_contrast`."""

    likeness: np.ndarray
    means: np.ndarray


def learn(looks: Looks, changes: np.ndarray) -> Evidence:
    """Weigh the looks of W windows, given the probabilities (W, P) of changes before each."""
    count = looks.seconds.shape[1]
    nothing = Evidence(np.zeros_like(changes), np.zeros(count, int))
    bouts = [Bouts.of(looks, pair) for pair in pairs(count)]
    shares = np.column_stack([own.shares for own in bouts])
    total = np.cumsum(shares.sum(1))
    folds = np.minimum(total * _FOLDS // max(total[-1], 1e-9), _FOLDS - 1)
    matched = [
        comparisons(looks, pair, own, changes, folds)
        for pair, own in zip(pairs(count), bouts, strict=True)
    ]
    if not any(matched):
        return nothing
    scores = _held_out(looks, changes, shares, folds)
    # A bout's animals are named from the past alone, so that naming them cannot favor agreement.
    trial = _of_orders(scores, shares * _TRIAL_WEIGHT, looks.seconds)
    animals = np.argsort(orders(count), axis=1)[
        OrderModel(changes, trial, count).forwards().argmax(1)
    ]
    kinds = np.arange(count)
    while len(set(kinds)) > 1:
        alike = kinds[:, None] == kinds
        likeness = scores.likeness @ (alike / alike.sum(0))
        judged = _judged(likeness, matched, shares, animals, kinds)
        weakest = min(judged.values(), key=lambda own: own.mean)
        if weakest.weight:
            means = np.zeros((count, count))
            for pair, own in judged.items():
                means[pair] = means[pair[::-1]] = own.mean
            scores = _Scores(likeness, means[np.ix_(kinds, kinds)])
            return Evidence(_of_orders(scores, shares * weakest.weight, looks.seconds), kinds)
        failed = [pair for pair, own in judged.items() if not own.weight]
        first, second = min(failed, key=lambda pair: scores.means[pair])
        kinds[kinds == second] = first
    return nothing


def _held_out(looks: Looks, changes: np.ndarray, shares: np.ndarray, folds: np.ndarray) -> _Scores:
    """Score each fold by a discriminant that has not seen it, with the animals in one order."""
    count = looks.seconds.shape[1]
    likeness, usual, known = np.zeros((len(folds), count, count)), [], np.empty(0)
    for fold in np.unique(folds):
        means, directions = _self_taught(looks, changes, shares * (folds != fold)[:, None])
        known = known if known.size else means
        order = orders(count)[((known @ directions) * holds(count)).sum((1, 2)).argmax()]
        scores = _scores(looks.features[folds == fold], means[order], directions[:, order])
        likeness[folds == fold] = scores.likeness
        usual.append(scores.means)
    return _Scores(likeness, np.mean(usual, 0))


def _self_taught(
    looks: Looks, changes: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Learn a `_discriminant` from the longest linked stretch, and then from all that it labels."""
    count, doubt = looks.seconds.shape[1], 1 - changes[:, 0]
    weights = shares @ (np.array(pairs(count))[..., None] == np.arange(count)).any(1) / (count - 1)
    risk = np.cumsum(doubt)
    linked = np.abs(risk - risk[linked_span(doubt, weights.sum(1), _LINKED).argmax()]) <= _LINKED
    learned = _discriminant(looks.features, np.eye(count) * (weights * linked[:, None])[:, None])
    for _ in range(_ROUNDS):
        scores = _scores(looks.features, *learned)
        evidence = _of_orders(scores, shares * _TRIAL_WEIGHT, looks.seconds)
        labels = np.tensordot(OrderModel(changes, evidence, count).posterior(), holds(count), 1)
        learned = _discriminant(looks.features, labels * weights[:, None])
    return learned


def _discriminant(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the animals' means (N, F) and directions (F, N), from bouts (W, animal, path)."""
    rows = features.reshape(-1, features.shape[-1])
    labels = labels.transpose(1, 0, 2).reshape(labels.shape[1], -1).astype(np.float32)
    amounts = labels.sum(1, keepdims=True) + 1e-6
    means, total = labels @ rows / amounts, amounts.sum()
    covariance = ((rows.T * labels.sum(0)) @ rows - (means.T * amounts.T) @ means) / total
    variances = np.maximum(covariance.diagonal(), _LEAST_VARIANCE)
    shrinkage = max(len(variances) / (len(variances) + total), _LEAST_SHRINKAGE)
    covariance = (1 - shrinkage) * covariance + shrinkage * np.diag(variances)
    # A mark shows in a few features, and the noise of all the others would drown it.
    means -= means.mean(0)
    signal = (means**2 * amounts).sum(0) / (len(means) - 1) / variances
    means *= 1 - _NOISE / np.maximum(signal, _NOISE)
    return means, np.linalg.solve(covariance, means.T)


def _scores(features: np.ndarray, means: np.ndarray, directions: np.ndarray) -> _Scores:
    products = means @ directions
    own = products.diagonal()
    return _Scores(features @ directions, own[:, None] + own - products - products.T)


def _contrast(likeness: np.ndarray, pair: tuple[int, int]) -> np.ndarray:
    """Return (W, a, b): what speaks for animals a and b on two paths, rather than b and a.

    It compares the paths at one time, so light that changes for both drops out.
    """
    difference = likeness[:, pair[0]] - likeness[:, pair[1]]
    return difference[:, :, None] - difference[:, None]


def _of_orders(scores: _Scores, weights: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return (W, P) log likelihoods, given the weight (W, pairs) of each pair of paths."""
    count = seconds.shape[1]
    animals, total = np.argsort(orders(count), axis=1), np.zeros((len(weights), 1))
    for number, pair in enumerate(pairs(count)):
        fits = _contrast(scores.likeness, pair) - scores.means / 2
        total = total + weights[:, number, None] * fits[:, animals[:, pair[0]], animals[:, pair[1]]]
    total = (total - total.max(1, keepdims=True)) * 2 / count  # Each path is in several pairs.
    return np.maximum(total, -MOST_PER_S * seconds.max(1, keepdims=True))


def _judged(
    likeness: np.ndarray,
    matched: list[list[tuple[slice, slice]]],
    shares: np.ndarray,
    animals: np.ndarray,
    kinds: np.ndarray,
) -> dict[tuple[int, int], Worth]:
    """Judge the scores for each pair of kinds, given the ``animals`` (W, path)."""
    found: dict[tuple[int, int], list[list[float]]] = {
        pair: [] for pair in pairs(len(kinds)) if set(pair) <= set(kinds)
    }
    for number, pair in enumerate(pairs(len(kinds))):
        contrast = _contrast(likeness, pair)
        for both in matched[number]:
            a, b = sorted(kinds[animals[both[0].stop - 1, pair]])
            if a != b:
                means = [
                    np.average(contrast[own, a, b], weights=shares[own, number]) for own in both
                ]
                found[a, b].append(means)
    return {pair: worth(np.reshape(scores, (-1, 2))) for pair, scores in found.items()}
