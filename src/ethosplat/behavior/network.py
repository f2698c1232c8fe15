"""A neural network with one hidden layer: fitted by scikit-learn, and kept as two arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ethosplat.behavior.regression import logits

_HIDDEN = 128  # units
_NOISE = 0.5  # SDs, added to every input, so that no single one is relied on
_STRETCH_STEPS = 250  # sampled steps in a row, which span several bouts
_PENALTY = 0.1  # scikit-learn's ridge penalty per batch
_RATE = 2e-3  # Adam's step size
_BATCHES = 16  # in a round
_ROUND_STEPS = (1024, 4096)  # the fewest and the most that a round draws
_STEPS_PER_ROUND = 250  # of labels, for each of which one more round is run
_FEWEST_ROUNDS = 6
_MOST_ROUNDS = 20  # More learn the labeled animals' quirks.
_EVENING = 0.5  # A behavior is drawn by this power of its time, so that rare ones are learned.


class Network(NamedTuple):
    """(inputs + 1, units) and (units + 1, behaviors) weights, with the intercepts last."""

    hidden: np.ndarray
    readout: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return the (steps, behaviors) log odds of (steps, inputs)."""
        return logits(np.maximum(logits(inputs, self.hidden), 0), self.readout)


def fit_network(inputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> Network:
    """Fit steps in order of time, which each stand for ``weight`` others.

    Every target up to the last must occur. The log odds are those of behaviors that are as common
    as `drawn_shares` says.
    """
    from sklearn.neural_network import MLPClassifier  # Applying a model does not need it.

    rng, count = np.random.default_rng(0), target.max() + 1
    chances = weight * (drawn_shares(target, weight) / np.bincount(target, weight))[target]
    drawn, drifts = (
        np.clip(len(target), *_ROUND_STEPS) // _BATCHES * _BATCHES,
        _drifts(inputs, target),
    )
    noise = _NOISE * rng.standard_normal((drawn, inputs.shape[1]), np.float32)
    noise += rng.standard_normal((drawn, len(drifts)), np.float32) @ drifts / len(drifts) ** 0.5
    learner = MLPClassifier(
        (_HIDDEN,),
        alpha=_PENALTY,
        batch_size=drawn // _BATCHES,
        learning_rate_init=_RATE,
        shuffle=False,
        random_state=0,
    )
    rounds, layers = np.clip(len(target) // _STEPS_PER_ROUND, _FEWEST_ROUNDS, _MOST_ROUNDS), []
    for _ in range(rounds):
        rows = rng.choice(len(target), drawn, p=chances)
        learner.partial_fit(inputs[rows] + noise, target[rows], classes=np.arange(count))
        layers.append([*map(np.vstack, zip(learner.coefs_, learner.intercepts_, strict=True))])
    # The mean of the later rounds is steadier than the last one.
    hidden, readout = (np.mean(own, axis=0) for own in zip(*layers[rounds // 2 :], strict=True))
    # For two behaviors there is one output: the second's odds against the first.
    return Network(hidden, np.pad(readout, ((0, 0), (count - readout.shape[1], 0))))


def averaged(networks: Sequence[Network]) -> Network:
    """Return one wider network, whose log odds are the mean of theirs."""
    hidden, readouts = zip(*networks, strict=True)
    rows = [*(readout[:-1] for readout in readouts), np.sum([r[-1] for r in readouts], axis=0)]
    return Network(np.hstack(hidden), np.vstack(rows) / len(networks))


def _drifts(inputs: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return how far each stretch of time lies from what is typical of its behaviors.

    Noise along these directions teaches the network to ignore what differs between animals.
    """
    typical = np.stack([inputs[target == k].mean(axis=0) for k in range(target.max() + 1)])
    stretches = np.array_split(inputs - typical[target], -(-len(target) // _STRETCH_STEPS))
    return np.stack([own.mean(axis=0) for own in stretches])


def drawn_shares(target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return how often `fit_network` shows each behavior to the network."""
    evened = np.bincount(target, weight) ** _EVENING
    return evened / evened.sum()
