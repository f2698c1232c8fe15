"""Two groups, compared in many measures at once by permuting animals.

An animal in both groups keeps its two values and may only swap them. The others trade groups.
The statistic is Welch's t, less the covariance of the pairs, so it is the paired t if every animal
is in both. Westfall and Young's step-down maximum corrects for the measures, however correlated.
"""

import math
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import nctdtrinc, stdtrit

RESAMPLES = 20_000  # With fewer possible splits than this, all are tried.
_BATCH_VALUES = 100_000  # in memory at a time


class Contrast(NamedTuple):
    """The second group against the first: (measures,) each, NaN where one has under two animals.

    ``difference`` is that of the means and ``g`` is Hedges' g. Their 95% intervals are not
    corrected for the number of measures. ``t`` is NaN too if the difference has no error.
    """

    n_first: np.ndarray
    n_second: np.ndarray
    mean_first: np.ndarray
    mean_second: np.ndarray
    difference: np.ndarray
    difference_low: np.ndarray
    difference_high: np.ndarray
    g: np.ndarray
    g_low: np.ndarray
    g_high: np.ndarray
    t: np.ndarray
    p: np.ndarray
    p_corrected: np.ndarray


class _Moments(NamedTuple):
    counts: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    error: np.ndarray
    pairs: np.ndarray


def least_p(first: int, second: int, pairs: int) -> float:
    """Return the smallest p that groups of these sizes, which share ``pairs`` animals, can give."""
    ways = 2**pairs * math.comb(first + second - 2 * pairs, first - pairs)
    return (1 + (first == second)) / ways if ways <= RESAMPLES else 1 / (RESAMPLES + 1)


@np.errstate(invalid="ignore", divide="ignore")
def contrast(first: np.ndarray, second: np.ndarray, pairs: int = 0, seed: int = 0) -> Contrast:
    """Compare (animals, measures) values, whose first ``pairs`` rows are the same animals'."""
    values = np.concatenate([first[:pairs], second[:pairs], first[pairs:], second[pairs:]])
    center = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)
    values = values - center
    splits = _splits(len(first) - pairs, len(second) - pairs, pairs, seed)
    seen = _moments(values, splits[:1], pairs)
    (observed,) = _statistic(seen)
    order, reached = np.argsort(observed, kind="stable"), np.zeros((2, len(observed)))
    bar = observed[order] - 1e-6
    for batch in np.array_split(splits, min(-(-splits.size * len(bar) // _BATCH_VALUES), 200)):
        statistic = _statistic(_moments(values[:, order], batch, pairs))
        reached[0] += (statistic >= bar).sum(axis=0)
        reached[1] += (np.maximum.accumulate(statistic, axis=1) >= bar).sum(axis=0)
    reached[1] = np.maximum.accumulate(reached[1, ::-1])[::-1]
    p, corrected = reached[:, np.argsort(order)] / len(splits)

    counts, means, variances = seen.counts[:, 0], seen.means[:, 0] + center, seen.variances[:, 0]
    difference, error, total = means[1] - means[0], seen.error[0], counts.sum(axis=0)
    shares = variances / counts + 1e-30
    welch = shares.sum(axis=0) ** 2 / (shares**2 / (counts - 1)).sum(axis=0)
    freedom = seen.pairs - 1 + (welch - seen.pairs + 1) * (total - 2 * seen.pairs) / total
    results = effect_sizes(difference, error, freedom, np.sqrt(variances.mean(axis=0)), total)
    tested = counts.min(axis=0) >= 2
    return Contrast(
        *counts.astype(int),
        *means,
        *(np.where(tested, column, np.nan) for column in (*results, p, corrected)),
    )


@np.errstate(invalid="ignore", divide="ignore")
def effect_sizes(
    difference: np.ndarray,
    error: np.ndarray,
    freedom: np.ndarray,
    deviation: np.ndarray,
    animals: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Return the fields of a `Contrast` from ``difference`` to ``t``. All are (measures,)."""
    reach, unit = stdtrit(freedom, 0.975) * error, deviation / (1 - 3 / (4 * animals - 9))
    unit = np.where(deviation > 1e-6 * np.abs(difference), unit, np.nan)
    # The interval of g holds the noncentralities that the observed t would not reject.
    t = difference / np.where(error > 1e-3 * np.abs(difference), error, np.nan)
    g_low, g_high = nctdtrinc(freedom, [[0.975], [0.025]], t) * error / unit
    return difference, difference - reach, difference + reach, difference / unit, g_low, g_high, t


@np.errstate(invalid="ignore", divide="ignore")
def equal_spread_error(first: np.ndarray, second: np.ndarray, pairs: int) -> np.ndarray:
    """Return the (measures,) standard error of the difference by Student's test, or the paired."""
    values = np.concatenate([first[:pairs], second[:pairs], first[pairs:], second[pairs:]])
    true = np.repeat([0.0, 1, 0, 1], [pairs, pairs, len(first) - pairs, len(second) - pairs])
    seen = _moments(values, true[None], pairs)
    pooled = ((seen.counts - 1) * seen.variances).sum(axis=0) / (seen.counts - 1).sum(axis=0)
    return np.where(seen.pairs > 1, seen.error, np.sqrt(pooled * (1 / seen.counts).sum(axis=0)))[0]


def _splits(first: int, second: int, pairs: int, seed: int) -> np.ndarray:
    """Return (splits, rows) ones for the second group: every split if few, and the true first."""
    single, rng = np.arange(first + second) >= first, np.random.default_rng(seed)
    if 2**pairs * math.comb(first + second, first) <= RESAMPLES:
        firsts = np.array(list(combinations(range(first + second), first)), int)
        trades = np.ones((len(firsts), len(single)), bool)
        trades[np.arange(len(firsts))[:, None], firsts] = False
        swaps = np.array(list(product([False, True], repeat=pairs)), bool)
        trades, swaps = trades.repeat(len(swaps), axis=0), np.tile(swaps, (len(trades), 1))
    else:
        trades = rng.permuted(np.tile(single, (RESAMPLES + 1, 1)), axis=1)
        swaps = rng.random((RESAMPLES + 1, pairs)) < 0.5
        trades[0], swaps[0] = single, False
    return np.hstack([swaps, ~swaps, trades]).astype(float)


def _moments(values: np.ndarray, splits: np.ndarray, pairs: int) -> _Moments:
    """Return (2, splits, measures) moments of the groups, and the error of their difference."""
    members = np.stack([1 - splits, splits])

    def describe(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own, plain = members[..., : len(values)], np.nan_to_num(values)
        counts = own @ np.isfinite(values).astype(float)
        means = own @ plain / counts
        return counts, means, np.maximum(own @ plain**2 - counts * means**2, 0) / (counts - 1)

    counts, means, variances = describe(values)
    products = values[:pairs] * values[pairs : 2 * pairs]
    complete, squared = np.isfinite(products).sum(axis=0), (variances / counts).sum(axis=0)
    if pairs:
        _, middles, spreads = describe(values[: 2 * pairs] + 0 * np.tile(products, (2, 1)))
        shared = (np.nansum(products, axis=0) - complete * middles.prod(axis=0)) / (complete - 1)
        correlation = np.nan_to_num(shared / np.sqrt(spreads.prod(axis=0)), posinf=0, neginf=0)
        covariance = correlation.clip(-1, 1) * np.sqrt(variances.prod(axis=0))
        squared = np.maximum(squared - 2 * complete * covariance / counts.prod(axis=0), 0)
    return _Moments(counts, means, variances, np.sqrt(squared), complete)


def _statistic(moments: _Moments) -> np.ndarray:
    """Return t on about the scale of z², so that a measure with few animals drowns out no other."""
    gap = np.square(moments.means[1] - moments.means[0])
    freedom = moments.counts.sum(axis=0) - 2 - np.maximum(moments.pairs - 1, 0)
    statistic = (freedom - 0.5) * np.log1p(gap / (moments.error**2 + 1e-3 * gap + 1e-18) / freedom)
    return np.where(moments.counts.min(axis=0) >= 2, statistic, 0)
