"""Making a network as sure as it is right, on animals that it has not seen."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from ethosplat.behavior.decoding import calibrating_factors, smoothed
from ethosplat.behavior.network import Network, averaged, drawn_shares, fit_network
from ethosplat.behavior.sample import Sample

_FOLDS = 3  # of animals, or of blocks of time if there is one animal
# What the log odds may be divided by. More is asked for only by folds that lack most of the labels.
_TEMPERATURES = np.geomspace(0.5, 2, 13)
_SPANS_S = np.array([0, 0.25, 0.5, 1, 2, 4])  # that a probability may be averaged over
_FEWEST_BOUTS = 4  # of a behavior, from which that time can be chosen
_NEVER = -30  # the log odds of a behavior that a fold was not taught


def fit_calibrated(sample: Sample) -> tuple[Network, np.ndarray]:
    """Fit a network to labeled steps, and choose how long each behavior's probability is averaged.

    It is the mean of one that saw all steps and of some that each missed a fold. Its temperature
    and those times are the ones that do best on the missed steps, and its mean probabilities are
    the labels' time budget.
    """
    inputs, target, weight = sample.features, sample.target, sample.weight
    count, tested = int(target.max()) + 1, np.zeros(len(target), bool)
    scores, priors = np.zeros((len(target), count)), np.full((len(target), count), float(_NEVER))
    members = [(fit_network(inputs, target, weight), _prior(target, weight))]
    for train, test in _folds(sample.animal, target):
        known, own = np.unique(target[train], return_inverse=True)
        network, prior = fit_network(inputs[train], own, weight[train]), _prior(own, weight[train])
        scores[np.ix_(test, known)], priors[np.ix_(test, known)] = network(inputs[test]), prior
        tested |= test
        members += [(network, prior)] * (len(known) == count)
    temperature, spans_s = 1.0, np.zeros(count)
    if tested.any():
        temperature, spans_s = _best_settings(sample[tested], scores[tested], priors[tested])
    hidden, readout = averaged([network for network, _ in members])
    readout /= temperature
    readout[-1] += np.mean([prior for _, prior in members], axis=0)
    found = softmax(Network(hidden, readout)(inputs), axis=1)
    readout[-1] += np.log(calibrating_factors(found, weight, _shares(target, weight)))
    return Network(hidden, readout), spans_s


def _best_settings(
    sample: Sample, scores: np.ndarray, priors: np.ndarray
) -> tuple[float, np.ndarray]:
    """Choose each span by the squared error, and the temperature by the log loss."""
    count = scores.shape[1]
    truth, clock_s = np.eye(count)[sample.target], sample.clock_s

    def found(temperature: float, spans_s: np.ndarray) -> np.ndarray:
        probabilities = softmax(scores / temperature + priors, axis=1)
        return smoothed(probabilities, clock_s, sample.weight, spans_s)

    def best_temperature(spans_s: np.ndarray) -> float:
        fits = [sample.weight @ (np.log(found(t, spans_s)) * truth).sum(1) for t in _TEMPERATURES]
        return _TEMPERATURES[np.argmax(fits)]

    first = best_temperature(np.zeros(count))
    errors = [sample.weight @ (found(first, np.full(count, s)) - truth) ** 2 for s in _SPANS_S]
    bouts = np.bincount(sample.target[np.diff(sample.target, prepend=-1) != 0], minlength=count)
    spans_s = np.where(bouts >= _FEWEST_BOUTS, _SPANS_S[np.argmin(errors, axis=0)], 0)
    return best_temperature(spans_s), spans_s


def _shares(target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return np.bincount(target, weight) / weight.sum()


def _prior(target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return what turns a network's log odds into those of behaviors as common as in the labels."""
    return np.log(_shares(target, weight) / drawn_shares(target, weight))


def _folds(animal: np.ndarray, target: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Mark training and test steps, leaving out tests that the training could not pass."""
    animal = np.unique(animal, return_inverse=True)[1]
    group = animal % _FOLDS if animal.any() else np.arange(len(target)) * _FOLDS // len(target)
    for number in np.unique(group):
        train = group != number
        if (test := ~train & np.isin(target, target[train])).any() and np.ptp(target[train]):
            yield train, test
