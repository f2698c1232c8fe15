"""The ways to assign a group's animals to its bodies, and a hidden Markov model over them.

An order gives each animal's path. A change is an order too: it says on which path the body of each
path goes on. Both are numbered as the rows of `orders`, so 0 changes nothing.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, permutations

import numpy as np


@cache
def orders(count: int) -> np.ndarray:
    """Return all (P, count) permutations."""
    return np.array(list(permutations(range(count))))


def pairs(count: int) -> list[tuple[int, int]]:
    """Return all pairs, in the order of every axis of pairs."""
    return list(combinations(range(count), 2))


def numbers(permuted: np.ndarray) -> np.ndarray:
    """Return the rows of `orders` that hold permutations (..., N)."""
    count = permuted.shape[-1]
    digits = count ** np.arange(count)[::-1]
    return np.searchsorted(orders(count) @ digits, permuted @ digits)


def trade(count: int, first: int, second: int) -> int:
    """Return the number of the change in which two paths trade bodies."""
    order = np.arange(count)
    order[[first, second]] = second, first
    return int(numbers(order))


@cache
def composed(count: int) -> np.ndarray:
    """Return (P, P): at [a, b] the number of the permutation ``i -> a[b[i]]``."""
    return numbers(orders(count)[:, orders(count)])


def holds(count: int) -> np.ndarray:
    """Return (P, animal, path): whether an order puts that animal on that path."""
    return orders(count)[..., None] == np.arange(count)


class OrderModel:
    """The orders of W windows, given what may change before each and what is seen in it.

    Parameters
    ----------
    changes
        (W, P) The probability of each change at a window's start.
    evidence
        (W, P) The log likelihood of each order.
    """

    def __init__(self, changes: np.ndarray, evidence: np.ndarray, count: int) -> None:
        self.count, self.changes = count, changes
        self.likelihood = np.exp(evidence - evidence.max(1, keepdims=True))
        self._between = np.argsort(composed(count), axis=0).T  # the change from a row to a column

    def __len__(self) -> int:
        return len(self.changes)

    def step(self, window: int) -> np.ndarray:
        """Return (P, P): the weight of going from an order to one of this window."""
        return self.changes[window][self._between] * self.likelihood[window]

    def forwards(self) -> np.ndarray:
        """Return (W, P): each order's probability, given the evidence up to its window."""
        return np.array(list(self._passed(map(self.step, range(len(self))))))

    def backwards(self) -> np.ndarray:
        """Return (W, P): how well each order explains the evidence after its window."""
        steps = (self.step(window).T for window in range(len(self) - 1, 0, -1))
        return np.array([np.ones(self.changes.shape[1]), *self._passed(steps)])[::-1]

    def posterior(self) -> np.ndarray:
        """Return (W, P): each order's probability, given all the evidence."""
        return normalized(self.forwards() * self.backwards())

    def open_doubt(self) -> np.ndarray:
        """Return (W,): the probability that the likeliest change before each window is wrong."""
        before, after = self.forwards()[:-1], (self.backwards() * self.likelihood)[1:]
        fits = np.column_stack([(before * after[:, to]).sum(1) for to in composed(self.count)])
        return np.append(0, 1 - normalized(fits * self.changes[1:]).max(1))

    def _passed(self, steps: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        belief = np.ones(self.changes.shape[1])
        for step in steps:
            belief = belief @ step
            belief /= belief.sum()
            yield belief


def normalized(weights: np.ndarray) -> np.ndarray:
    """Scale weights to sum to one along their last axis."""
    return weights / weights.sum(-1, keepdims=True)
