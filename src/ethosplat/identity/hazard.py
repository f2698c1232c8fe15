"""How likely two chains are to have traded bodies while the animals were close."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ethosplat.identity.orders import orders, pairs, trade
from ethosplat.identity.paths import Paths, gaps

SIGNS = ("touching", "misfit", "overlap", "hidden", "jump", "afresh", "squeezed")
TOUCH = 0.5  # radii between two chains, under which the bodies may touch
_TOUCH_EDGE = 0.15  # radii, over which the hazard falls by a factor of e beyond that
_DEEP = 0.5  # radii of overlap, from which more says no more
_LEAP = 2.0  # radii of a jump, likewise
_SQUEEZE = 1 / 3  # in the log of a chain's volume, under its usual one, which counts as 1
_LEAST_MISFIT = 0.05  # radii that count as usual, however well the chains fit
_LOST_REACH = 2.0  # radii from where a lost animal was or turns up, within which it may be taken
_LOST_TRADES_PER_S = 2.0  # there, which leaves even odds after a second or two
_LOST_ONSET_S = 0.5  # over which that rate builds up, since a dropped frame hides no trade


class Encounters(NamedTuple):
    """What each pair of paths does at T steps.

    Attributes
    ----------
    gaps
        (T, pairs) Between their chains' surfaces, in radii. NaN while one is lost.
    exposure
        (T, pairs) The seconds since the last step, as far as they touch.
    unseen
        (T, pairs) The odds that they trade because one is lost near the other.
    squeezed
        (T, N) How much smaller than usual each chain is, as when two share one body's room.
    """

    gaps: np.ndarray
    exposure: np.ndarray
    unseen: np.ndarray
    squeezed: np.ndarray


def encounters(chains: np.ndarray, times: np.ndarray) -> Encounters:
    """Measure the paths' chains (T, N, 5, 4), in radii."""
    seen, own = np.isfinite(chains[..., 0, 0]), np.arange(chains.shape[1])
    rows, seconds = np.arange(len(chains))[:, None], np.diff(times, prepend=times[0])[:, None]
    before = np.maximum.accumulate(np.where(seen, rows, 0))
    after = np.minimum.accumulate(np.where(seen, rows, len(chains) - 1)[::-1])[::-1]
    near = np.fmin(gaps(chains[before, own]), gaps(chains[after, own])) < _LOST_REACH
    lost_s = (times[:, None] - times[before])[:, pairs(len(own))].max(-1)
    unseen = near * np.minimum(lost_s / _LOST_ONSET_S, 1) * _LOST_TRADES_PER_S * seconds
    gap = gaps(chains)
    lately = np.fmin(gap, np.vstack([gap[:1], gap[:-1]]))  # A chain may leap out of a contact.
    exposure = np.where(np.isfinite(gap), expit((TOUCH - lately) / _TOUCH_EDGE) * seconds, 0)
    lengths = np.linalg.norm(np.diff(chains[..., :3], axis=2), axis=-1).sum(2)
    volumes = np.log(np.maximum((chains[..., 3] ** 2).sum(2) * lengths, 1e-6))
    usual = [
        np.median(own[known]) if known.any() else 0
        for own, known in zip(volumes.T, seen.T, strict=True)
    ]
    return Encounters(gap, exposure, unseen, np.clip((usual - volumes) / _SQUEEZE, 0, 2))


def signs(fit: np.ndarray, paths: Paths, met: Encounters, pair: tuple[int, int]) -> np.ndarray:
    """Return (T, SIGNS) for two paths, given the ``chain_fit`` in the paths' order.

    The misfit counts from the recording's usual one, so a chain that suits a species badly
    is no sign of a trade.
    """
    misfit, overlap, shown, afresh = np.moveaxis(fit[:, pair], -1, 0)
    known = fit[..., 0][np.isfinite(fit[..., 0])]
    usual = max(np.median(known) if len(known) else 0, _LEAST_MISFIT)
    columns = [
        np.ones(len(fit)),
        np.log(np.maximum(misfit.max(1) / usual, 1)),
        np.clip(overlap.min(1) / _DEEP, 0, 1),
        1 - shown.min(1),
        np.minimum(np.fmax(*paths.jumps[:, pair].T), _LEAP),
        afresh.max(1),
        met.squeezed[:, pair].max(1),
    ]
    return np.nan_to_num(np.column_stack(columns))


def steady(paths: Paths) -> np.ndarray:
    """Return (T, P): whether all chains in a change were followed from the last step."""
    count = paths.slots.shape[1]
    return ~(np.isnan(paths.jumps) @ (orders(count) != np.arange(count)).T)


class Hazard(NamedTuple):
    """The constants that benchmarks/identity.py fits.

    Attributes
    ----------
    weights
        What each of the `SIGNS` adds to the log of the trades in a second.
    sharpness
        The power of the motion's odds where they are `steady`. A chain that was fitted from the
        last step keeps its body far better than its motion alone would say.
    """

    weights: tuple[float, ...] = (-8.2, 3.1, 2.2, 0.8, 0.6, 1.3, 2.5)
    sharpness: float = 3.4

    def odds(self, fit: np.ndarray, paths: Paths, met: Encounters) -> np.ndarray:
        """Return (T, P): the odds of each change before a step, by motion and by the signs."""
        count = fit.shape[1]
        odds = np.where(steady(paths), paths.odds**self.sharpness, paths.odds)
        for number, pair in enumerate(pairs(count)):
            rate = np.exp(signs(fit, paths, met, pair) @ self.weights)
            trades = rate * met.exposure[:, number] + met.unseen[:, number]
            odds[:, trade(count, *pair)] += np.tanh(trades)  # of an odd number, against an even one
        return np.minimum(odds, 1)


FITTED = Hazard()
