"""A measure within behaviors, so that an animal that rears more does not seem to differ in it.

A recording's median in a behavior is taken as the behavior's usual value plus the recording's own
offset, and both are fitted to the whole cohort. The groups take no part in that.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

_IQR_SD = 1.349  # a normal distribution's interquartile range, in standard deviations
_FEWEST = 5  # steps, under which a behavior says nothing of a recording
_ROUNDS = 50  # of fitting offsets, usual values and weights in turn
_LEAST_VARIANCE = 0.1  # of the typical behavior's, so that none has all the weight


def summarize(values: np.ndarray, behavior: np.ndarray, count: int) -> np.ndarray:
    """Return (3, count, M): each behavior's median, variance and share of the steps.

    ``values`` are (T, M), with NaN where unknown. ``behavior`` is (T,), and -1 where unknown.
    """
    groups, behaviors = pd.DataFrame(values).groupby(behavior), range(count)
    steps = groups.count().reindex(behaviors, fill_value=0).to_numpy()
    if not steps.any():
        return np.zeros((3, *steps.shape))
    low, median, high = (groups.quantile(q).reindex(behaviors) for q in (0.25, 0.5, 0.75))
    cells = np.stack([median, ((high - low) / _IQR_SD) ** 2, steps / len(values)])
    return np.where(steps >= _FEWEST, cells, 0)


def adjusted(summaries: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Return each recording's (spans, M) values, as they would be at the cohort's time budget.

    A behavior counts by its share of the span, and by how steady the measure is in it.

    Parameters
    ----------
    summaries
        For each recording, what `summarize` gives for each span. The first is the whole.
    """
    cells = [np.stack(own, axis=1) for own in summaries]
    if not cells:
        return []
    medians, variances, shares = np.stack([own[:, 0] for own in cells], axis=1)
    usual, weights = np.nan_to_num(_mean(medians, shares, 0)), np.ones(medians.shape[1:])
    for _ in range(_ROUNDS):
        offsets = np.nan_to_num(_mean(medians - usual, shares * weights, 1))[:, None]
        usual = np.nan_to_num(_mean(medians - offsets, shares, 0))
        spread = np.nan_to_num(_mean(variances + (medians - usual - offsets) ** 2, shares, 0))
        typical = np.nan_to_num(_mean(spread, shares.sum(0), 0))
        weights = 1 / (np.maximum(spread, _LEAST_VARIANCE * typical) + 1e-12)
    level = _mean(usual, shares.sum(0), 0)
    return [level + _mean(own[0] - usual, own[2] * weights, 1) for own in cells]


def _mean(values: np.ndarray, weights: np.ndarray, axis: int) -> np.ndarray:
    total = weights.sum(axis)
    return (values * weights).sum(axis) / np.where(total > 0, total, np.nan)
