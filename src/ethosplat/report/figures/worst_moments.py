"""The moments of a recording that are most likely wrong."""

from typing import NamedTuple

import numpy as np

from ethosplat.store.arrays import Store
from ethosplat.store.schema import EXCLUDED, TOO_FEW_VIEWS, VIEWS_DISAGREE
from ethosplat.wording import listed

_MOMENTS = 4  # that are shown
_APART_S = 2.0  # so that one fault is not shown twice
_STANDING_OUT = 0.05  # in agreement, from the median view


class WorstStep(NamedTuple):
    """A row of the stores, its step and time, and what is wrong there."""

    row: int
    step: int
    time_s: float
    finding: str


def worst_moments(masks: Store, track: Store, cameras: list[str]) -> list[WorstStep]:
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
        words = f"{track.attributes['reasons'][reason[row]]}: {span} invalid."
        if reason[row] in (TOO_FEW_VIEWS, VIEWS_DISAGREE):
            words += _cameras_at_fault(cameras, used[row], agreement[row])
        found.append((row, words))
    quality = np.where(reason > 0, np.inf, (agreement * used).mean(axis=1))
    while len(found) < _MOMENTS and np.isfinite(quality[row := quality.argmin()]):
        words = f"the voting views agree at {agreement[row, used[row]].mean():.2f}."
        found.append((row, words + _cameras_at_fault(cameras, used[row], agreement[row])))
        quality[np.abs(time_s - time_s[row]) < _APART_S] = np.inf
    return [WorstStep(int(r), int(track.steps[r]), float(time_s[r]), words) for r, words in found]


def _cameras_at_fault(cameras: list[str], used: np.ndarray, agreement: np.ndarray) -> str:
    """Name the cameras that are at fault in one step.

    A voting view's agreement is the share of its mask that the hull explains. So one that takes
    in too much is low alone, and one that misses a part makes all the others low.
    """
    names, sentences = np.array(cameras), []
    if len(blind := names[~used & (agreement == 0)]):
        sentences.append(f"There is no usable mask from {listed(blind)}.")
    if len(outvoted := names[~used & (agreement > 0)]):
        sentences.append(f"The others outvoted {listed(outvoted)}, for missing part of the body.")
    if used.sum() > 2:
        apart = agreement[used] - np.median(agreement[used])
        odd = np.abs(apart).argmax()
        if apart[odd] < -_STANDING_OUT:
            sentences.append(f"The mask of {names[used][odd]} holds more than the others see.")
        elif apart[odd] > _STANDING_OUT:
            sentences.append(f"The mask of {names[used][odd]} seems to miss what the others see.")
    return " " + " ".join(sentences or ["No one camera stands out."])
