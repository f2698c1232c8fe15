"""The clips most worth scoring next."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ethosplat.io.labels import Bout
from ethosplat.store.arrays import Store

CLIP_S = 3.0  # long enough to tell a behavior by
_LEAST_USABLE = 0.9  # of a clip's steps, which must be valid and unscored
_DISCOUNTS = (0.8, 0.6)  # for each earlier pick of the same recording, and of the same guess


class Clip(NamedTuple):
    """An unscored stretch, its commonest behavior or motif, and the mean confidence in it."""

    recording: str
    start_s: float
    stop_s: float
    start_step: int
    guess: str
    confidence: float


def candidates(name: str, track: Store, behavior: Store, scored: Sequence[Bout]) -> Iterator[Clip]:
    """Cut a recording into clips, and yield those that are unscored and nearly all valid."""
    time_s = track.read("time_s")
    found = behavior.read("behavior")
    sure = behavior.read("confidence")
    usable = found >= 0
    for first, stop in np.searchsorted(time_s, np.reshape([b[:2] for b in scored], (-1, 2))):
        usable[first:stop] = False
    starts = np.unique((time_s - time_s[0] + 1e-6) // CLIP_S, return_index=True)[1]
    for first, stop in pairwise([*starts, len(time_s)]):
        whole = time_s[stop - 1] - time_s[first] > CLIP_S / 2
        if (rows := usable[first:stop]).mean() >= _LEAST_USABLE and whole:
            guess = behavior.attributes["behaviors"][np.bincount(found[first:stop][rows]).argmax()]
            edges = time_s[[first, stop - 1]].round(2).tolist()
            confidence = round(float(sure[first:stop][rows].mean()), 3)
            yield Clip(name, edges[0], edges[1], int(track.steps[first]), guess, confidence)


def suggest(clips: Iterable[Clip], supervised: bool, count: int = 20) -> list[Clip]:
    """Pick the clips that the classifier doubts most, or without one the motifs' clearest.

    A clip counts for less with each earlier pick of its guess and of its recording.
    """
    pool = list(clips)
    worth = np.array([1 - c.confidence if supervised else c.confidence for c in pool]) + 1e-3
    keys = [np.unique([c[field] for c in pool], return_inverse=True)[1] for field in (0, 4)]
    chosen = []
    for _ in range(min(count, len(pool))):
        chosen.append(best := int(worth.argmax()))
        for key, discount in zip(keys, _DISCOUNTS, strict=True):
            worth[key == key[best]] *= discount
        worth[best] = -np.inf
    return [pool[number] for number in chosen]
