"""From single steps' probabilities to bouts, and to time budgets that do not lean."""

import numpy as np

from ethosplat.behavior.features import Features
from ethosplat.behavior.windows import window_mean

_LEAST_SHARE = 0.002  # of the time, so that no behavior is ruled out
# A behavior's share varies by these ratios with how an animal looks and who scores it. One that
# seems rare mostly looks unusual, and would lose its last steps if it were taken for rare.
_USUAL_RATIOS = (1 / 3, 1.6)
_LEAST = 1e-12  # probability or weight, so that logarithms and ratios are finite
_ROUNDS = 20  # of each fixed-point iteration here
_MOST_FAVOR = 3  # times a behavior's probability


def decode(log_likelihood: np.ndarray, transitions: np.ndarray, features: Features) -> np.ndarray:
    """Find the likeliest behavior of each step, by Viterbi's method.

    Staying costs by the tick and a switch costs once, so bouts do not depend on the frame rate.
    """
    ticks = np.diff(features.time_s, append=np.inf).clip(max=features.tick_s) / features.tick_s
    staying = np.diag(transitions)
    switching = transitions - staying[:, None]
    came_from, score = np.empty(log_likelihood.shape, np.int16), np.zeros(len(staying))
    for row, (seen, lasting) in enumerate(zip(log_likelihood, ticks, strict=True)):
        ways = score[:, None] + switching
        came_from[row], score = ways.argmax(axis=0), ways.max(axis=0) + lasting * (seen + staying)
    path = np.full(len(log_likelihood), score.argmax())
    for row in range(len(path) - 1, 0, -1):
        path[row - 1] = came_from[row, path[row]]
    return path


def smoothed(
    probabilities: np.ndarray, time_s: np.ndarray, weight: np.ndarray, spans_s: np.ndarray
) -> np.ndarray:
    """Average each behavior's probability over a time of its own. Steps count by ``weight``."""
    means = probabilities.copy()
    for span_s in np.unique(spans_s[spans_s > 0]):
        own = spans_s == span_s
        terms = np.column_stack([probabilities[:, own] * weight[:, None], weight])
        # Twice, so that the nearest steps count most.
        totals = window_mean(window_mean(terms, time_s, span_s), time_s, span_s)
        means[:, own] = totals[:, :-1] / totals[:, -1:].clip(min=_LEAST)
    return reweighted(means.clip(min=_LEAST), np.ones(len(spans_s)))


def reweighted(probabilities: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return (steps, behaviors) probabilities if each behavior were so many times as common."""
    weighted = probabilities * factors
    return weighted / weighted.sum(axis=1, keepdims=True)


def budget_factors(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Estimate how many times as common each behavior is in one recording as ``shares`` says.

    This is expectation maximization. It would magnify whatever makes an animal look different, so
    a ratio counts only as far as it goes beyond the usual ones, and then by its root.
    """
    factors = np.ones(len(shares))
    for _ in range(_ROUNDS):
        own = reweighted(probabilities, factors).mean(axis=0)
        ratios = (own + _LEAST_SHARE) / (shares + _LEAST_SHARE)
        factors = np.sqrt(ratios / ratios.clip(*_USUAL_RATIOS))
    return factors


def calibrating_factors(
    probabilities: np.ndarray, weight: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return the factors under which some weighted steps' probabilities add up to ``shares``."""
    factors = np.ones(len(shares))
    for _ in range(_ROUNDS):
        factors *= shares / np.average(reweighted(probabilities, factors), 0, weight)
    return factors


def fair_favor(probabilities: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the factors under which each behavior wins as many steps as it is expected to fill.

    Without them, a behavior that is seldom certain would lose its time to the common ones.
    """
    expected, favor = np.average(probabilities, 0, weight), np.ones(probabilities.shape[1])
    for _ in range(_ROUNDS):
        won = np.bincount((probabilities * favor).argmax(axis=1), weight, len(favor)) / weight.sum()
        # The root damps it, since the steps that are won change in jumps.
        favor *= ((expected + _LEAST_SHARE) / (won + _LEAST_SHARE)) ** 0.3
        favor = favor.clip(1 / _MOST_FAVOR, _MOST_FAVOR)
    return favor
