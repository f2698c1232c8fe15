"""Short runs of steps that share one order, which keep the models small."""

from typing import NamedTuple

import numpy as np

from ethosplat.identity.orders import normalized

_LONGEST_S = 0.5  # in which a body looks much the same
_MOST_ODDS = 0.01  # of a change inside a window, which counts as one at its start
_LEAST_ODDS = 1e-12  # of any change, so that plain looks can overrule a trade that left no sign


class Windows(NamedTuple):
    """The first rows (W,) of windows that cover ``length`` rows."""

    starts: np.ndarray
    length: int

    @classmethod
    def cut(cls, times: np.ndarray, odds: np.ndarray) -> "Windows":
        """Begin a window where a change is likely, given all steps' ``odds`` (T, P)."""
        risk = np.cumsum(np.minimum(odds[:, 1:].sum(1, dtype=float), 1))
        ticks = np.floor([(times - times[0]) / _LONGEST_S, risk / _MOST_ODDS])
        return cls(np.flatnonzero(np.diff(ticks, prepend=-1).any(0)), len(times))

    @property
    def sizes(self) -> np.ndarray:
        """(W,) How many steps each has."""
        return np.diff(self.starts, append=self.length)

    def at(self, rows: np.ndarray | int) -> np.ndarray:
        """Return the windows that hold some rows."""
        return np.asarray(np.searchsorted(self.starts, rows, "right") - 1)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Add up values (T, ...) in each."""
        return np.add.reduceat(values, self.starts, dtype=float)

    def changes(self, odds: np.ndarray) -> np.ndarray:
        """Return (W, P): the probability of each change, from the steps' ``odds``."""
        pooled = np.clip(self.sums(odds), _LEAST_ODDS, 1)
        return normalized(pooled)


def linked_span(doubt: np.ndarray, amounts: np.ndarray, limit: float) -> np.ndarray:
    """Return (W,): for each window, the ``amounts`` in all that lie within so much doubt of it."""
    risk, total = np.cumsum(doubt), np.append(0, np.cumsum(amounts))
    return total[np.searchsorted(risk, risk + limit)] - total[np.searchsorted(risk, risk - limit)]
