"""Each unit's average activity around the onsets of bouts, and around events."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ethosplat.behavior.bouts import find_bouts
from ethosplat.io.signals.activity import Activity
from ethosplat.project.neural import NeuralConfig

COLUMNS = ["unit", "kind", "trigger", "lag_s", "mean", "sem", "count"]
_MOST_BINS = 100  # on either side. Where `bin_s` would give more, they are widened.
_BLOCK = 500_000  # values that are binned at once

Triggers = Mapping[tuple[str, str], np.ndarray]
"""Seconds, by their kind (``bout`` or ``event``) and name."""


def bout_onsets(
    behavior: np.ndarray, names: Sequence[str], time_s: np.ndarray, fps: float
) -> Triggers:
    """Return when each behavior was seen to begin, which it is not after a gap or a pause."""
    bouts = find_bouts(behavior, time_s, fps)
    return {
        ("bout", name): bouts.start_s[bouts.follows & (bouts.behavior == number)]
        for number, name in enumerate(names)
    }


def average(activity: Activity, triggers: Triggers, config: NeuralConfig) -> pd.DataFrame:
    """Return a row for each unit, trigger and bin, with the mean over the trigger's occasions."""
    triggers = {key: times for key, times in triggers.items() if len(times)}
    if not triggers:
        return pd.DataFrame(columns=COLUMNS)
    width = max(config.bin_s, config.window_s / _MOST_BINS)
    reach = max(round(config.window_s / width), 1)
    edges = width * np.arange(-reach, reach + 1)
    times = np.concatenate([*triggers.values()])
    numbers = np.repeat(np.arange(len(triggers)), [len(own) for own in triggers.values()])
    counts, sums, squares = np.zeros((3, len(activity.names), len(triggers), 2 * reach))
    for rows in np.array_split(np.arange(len(times)), len(times) * len(edges) // _BLOCK + 1):
        members = (numbers[rows] == np.arange(len(triggers))[:, None]).astype(float)
        for unit in range(len(activity.names)):
            values = activity.binned(unit, times[rows, None] + edges)
            counts[unit] += members @ np.isfinite(values)
            sums[unit] += members @ (values := np.nan_to_num(values))
            squares[unit] += members @ values**2
    mean = sums / np.where(counts, counts, np.nan)
    variance = (squares - sums * mean).clip(0) / np.where(counts > 1, counts - 1, np.nan)
    units, keys, lags = (own.ravel() for own in np.indices(mean.shape))
    kinds, names = np.array(list(triggers), object)[keys].T
    columns = [np.array(activity.names, object)[units], kinds, names]
    columns += [(edges[lags] + width / 2).round(9), mean.ravel()]
    columns += [np.sqrt(variance / counts.clip(1)).ravel(), counts.ravel().astype(int)]
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
