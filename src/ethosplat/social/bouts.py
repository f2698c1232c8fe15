"""Steps at which something holds between two animals, as bouts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from ethosplat.behavior.bouts import durations
from ethosplat.store.arrays import Store

BEHAVIORS = {
    "contact": "contact",
    "nose to nose": "nose_to_nose",
    "nose to rear": "nose_to_rear",
    "approach": "approaching",
    "following": "following",
    "on top": "on_top",
}
"""Each behavior of ``social.csv``, with the variable of ``social.zarr`` that is 1 during it."""

_BRIDGED_S = 0.334  # A break up to this long does not end a bout: 10 frames at 30 a second.
_SHORTEST_S = 0.199  # just under 0.2, so that rounding moves no bout across it


class Runs(NamedTuple):
    """Bouts: each one's (N,) first row, the row after its last, and when it begins and ends."""

    first: np.ndarray
    stop: np.ndarray
    start_s: np.ndarray
    stop_s: np.ndarray

    def where(self, kept: np.ndarray) -> Runs:
        """Choose some."""
        return Runs(*(column[kept] for column in self))

    def mask(self, steps: int) -> np.ndarray:
        """Tell for each of so many steps whether it lies in a bout."""
        begun, ended = (np.bincount(rows, minlength=steps + 1) for rows in (self.first, self.stop))
        return np.cumsum(begun - ended)[:steps] > 0


def find_runs(holds: np.ndarray, time_s: np.ndarray, fps: float) -> Runs:
    """Join the (T,) steps at which something ``holds`` over brief breaks, and drop brief bouts."""
    rows, lasting = np.flatnonzero(holds), durations(time_s, fps)
    ends_s = time_s + lasting
    breaks = time_s[rows[1:]] - ends_s[rows[:-1]] > _BRIDGED_S
    first, last = (rows[own[: len(rows)]] for own in (np.r_[True, breaks], np.r_[breaks, True]))
    held_s = np.cumsum(lasting * holds)
    runs = Runs(first, last + 1, time_s[first], ends_s[last])
    return runs.where(held_s[last] - held_s[first] + lasting[first] >= _SHORTEST_S)


def bout_table(social: Store, time_s: np.ndarray, fps: float) -> pd.DataFrame:
    """Return the rows of an animal's ``social.csv``, in order of time."""
    parts = []
    for behavior, variable in BEHAVIORS.items():
        flags = social.read(variable).T
        for partner, flag in zip(social.attributes["partners"], flags, strict=True):
            runs = find_runs(flag == 1, time_s, fps)
            columns = {"behavior": behavior, "partner": partner}
            columns |= {"start_step": social.steps[runs.first]}
            columns |= {"stop_step": social.steps[runs.stop - 1] + 1}
            columns |= {"start_s": runs.start_s, "stop_s": runs.stop_s}
            parts.append(pd.DataFrame(columns | {"duration_s": runs.stop_s - runs.start_s}))
    return pd.concat(parts).sort_values("start_step", kind="stable", ignore_index=True).round(6)
