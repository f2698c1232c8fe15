"""The moments of a recording that are most likely wrong."""

from typing import NamedTuple

import numpy as np

from ethosplat.store.arrays import Store
from ethosplat.store.schema import EXCLUDED

_MOMENTS, _APART_S = 4, 2.0


class Trouble(NamedTuple):
    """A row of the stores, its step and time, and what is wrong there."""

    row: int
    step: int
    time_s: float
    finding: str


def worst_moments(masks: Store, track: Store, cameras: list[str]) -> list[Trouble]:
    """Return the longest invalid stretches, and then the steps whose views agree least.

    Stretches that the user excluded are no news.
    """
    time_s, reason = track.read("time_s"), track.read("reason")
    agreement, used = np.nan_to_num(masks.read("agreement")), masks.read("view_used")
    edges = np.flatnonzero(np.diff((reason > 0) & (reason != EXCLUDED), prepend=0, append=0))
    found = []
    for first, stop in sorted(edges.reshape(-1, 2), key=lambda run: run[0] - run[1])[:_MOMENTS]:
        row, steps = (first + stop - 1) // 2, track.steps[[first, stop - 1]]
        span = f"steps {steps[0]} to {steps[1]} are" if stop - first > 1 else "it is"
        found.append((row, f"{track.attributes['reasons'][reason[row]]}: {span} invalid"))
    quality = np.where(reason > 0, np.inf, (agreement * used).mean(axis=1))
    while len(found) < _MOMENTS and np.isfinite(quality[row := quality.argmin()]):
        silent = [name for name, votes in zip(cameras, used[row], strict=True) if not votes]
        words = f"the voting views agree at {agreement[row, used[row]].mean():.2f}"
        found.append((row, words + f", without {', '.join(silent)}" * bool(silent)))
        quality[np.abs(time_s - time_s[row]) < _APART_S] = np.inf
    return [Trouble(int(r), int(track.steps[r]), float(time_s[r]), words) for r, words in found]
