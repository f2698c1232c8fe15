"""The bins of time in which activity is predicted, their held-out blocks and their slow drift."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, sparse
from scipy.interpolate import BSpline

from ethosplat.behavior.bouts import durations
from ethosplat.neural.ridge import BLOCKS

_LEAST_VALID = 0.5  # of a bin's steps
_GUARD_S = 1.0  # left out after each block, so that no event or spike's afterglow is in two
_DRIFT_PIECES = 10  # at least, so that even a short recording's drift leaves many free shifts
_PAUSED = 1.01  # times its steps' own lengths, beyond which a bin spans a pause in filming


@dataclass(frozen=True)
class Bins:
    """Equally many steps each. A bin reaches from halfway before its first step to the next's.

    Attributes
    ----------
    steps
        How many a bin has.
    edges
        (B + 1,) seconds since step 0.
    sound
        (B,) whether most of its steps are valid, and filming went on.
    """

    steps: int
    edges: np.ndarray
    sound: np.ndarray

    @classmethod
    def of(cls, time_s: np.ndarray, valid: np.ndarray, fps: float, bin_s: float) -> "Bins":
        """Divide (T,) steps."""
        steps, lasting = max(round(bin_s * fps), 1), durations(time_s, fps)
        count = len(time_s) // steps
        starts = np.append(time_s - np.roll(lasting, 1) / 2, time_s[-1] + lasting[-1] / 2)
        edges = starts[: count * steps + 1 : steps]
        filmed = lasting[: count * steps].reshape(count, steps).sum(1) + 1 / fps
        share = valid[: count * steps].reshape(count, steps).mean(1)
        return cls(steps, edges, (share >= _LEAST_VALID) & (np.diff(edges) < _PAUSED * filmed))

    @property
    def width_s(self) -> float:
        """A bin's usual length."""
        return float(np.median(np.diff(self.edges)))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average the known ones of (T, K) values into (B, K). A bin with none is NaN."""
        own = values[: len(self.sound) * self.steps].reshape(-1, self.steps, values.shape[1])
        counts = np.isfinite(own).sum(1)
        return np.nansum(own, axis=1) / np.where(counts, counts, np.nan)


@dataclass(frozen=True)
class Sample:
    """The N bins that the models learn from and are scored on.

    Attributes
    ----------
    rows, time_s
        (N,) their numbers among all bins, and their times.
    bounds
        (BLOCKS + 1,) where among them each block begins.
    drift_s
        The period beyond which a change counts as drift.
    """

    rows: np.ndarray
    time_s: np.ndarray
    bounds: np.ndarray
    drift_s: float

    @classmethod
    def of(cls, bins: Bins, usable: np.ndarray, drift_s: float) -> "Sample":
        """Split the (B,) usable bins into equal blocks, with a gap before each but the first."""
        time_s = (bins.edges[:-1] + bins.edges[1:]) / 2
        first, *later = np.array_split(np.flatnonzero(usable), BLOCKS)
        blocks = [first]
        for block in later:
            blocks.append(
                block[time_s[block] > time_s[blocks[-1][-1]] + _GUARD_S + bins.width_s / 2]
            )
        rows, bounds = np.concatenate(blocks), np.cumsum([0, *map(len, blocks)])
        drift_s = min(drift_s, len(rows) * bins.width_s / _DRIFT_PIECES)
        return cls(rows, time_s[rows], bounds, drift_s)

    @cached_property
    def _pieces(self) -> int:
        return max(round(len(self.rows) * np.median(np.diff(self.time_s)) / self.drift_s), 1)

    @cached_property
    def _splines(self) -> sparse.csr_array:
        knots = np.quantile(self.time_s, np.linspace(0, 1, self._pieces + 1))
        return BSpline.design_matrix(self.time_s, np.pad(knots, 3, mode="edge"), 3)

    def without_drift(self, values: np.ndarray) -> np.ndarray:
        """Take what is slower than `drift_s` out of (N, K) values. Unknown values become 0.

        A cubic spline takes the trend, so that the ends meet. What it leaves of slow waves depends
        on their place among its knots, which shifts would change. So those waves are taken whole.
        """
        known = np.isfinite(values)
        rest, whole = np.where(known, values, 0.0), known.all(0)
        for columns in [np.flatnonzero(whole), *np.flatnonzero(~whole)[:, None]]:
            splines = sparse.diags_array(known[:, columns].all(1).astype(float)) @ self._splines
            gram = np.linalg.pinv((splines.T @ splines).toarray(), hermitian=True)
            rest[:, columns] -= splines @ (gram @ (splines.T @ rest[:, columns]))
        waves = fft.rfft(rest, axis=0)
        waves[: self._pieces] = 0
        return known * fft.irfft(waves, len(rest), axis=0)
